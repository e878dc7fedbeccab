"""The compiled loops of the join."""
