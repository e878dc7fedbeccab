"""The steps that find, split and read input."""
