"""The two papers' networks, on arrays alone. `docs/networks.md` is the guide."""
