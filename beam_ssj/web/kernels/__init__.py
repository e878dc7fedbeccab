"""The feature's compiled loops."""
