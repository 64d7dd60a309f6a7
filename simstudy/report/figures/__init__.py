"""The plots. `choose` picks those that suit a design, and each other module draws one kind."""
