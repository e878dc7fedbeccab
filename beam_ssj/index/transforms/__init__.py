"""The transforms of the index."""
