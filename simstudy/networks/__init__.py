"""The two papers' networks, on arrays alone. `docs/papers/networks.md` is the guide."""
