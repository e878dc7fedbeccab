"""The compiled loops that read and compare revisions."""
