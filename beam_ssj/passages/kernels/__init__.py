"""The compiled loops of the feature."""
