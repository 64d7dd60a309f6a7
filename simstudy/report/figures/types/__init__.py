"""The types of plot. Each only draws inside a panel, and says what its two axes are."""
