"""The compiled loops of the index."""
