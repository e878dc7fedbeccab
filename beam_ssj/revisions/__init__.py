"""Revision histories: reading them, and making and applying diffs."""
