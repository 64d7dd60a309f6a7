"""The plots. `choose` picks those that suit a layout, and each other module draws one kind."""
