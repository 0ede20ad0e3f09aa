"""Detect mentions and compute their attributes. `columns` collects the attributes as arrays."""
