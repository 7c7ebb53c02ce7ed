"""Measures Weir against its baselines. `make bench` runs it."""
