"""The entities of a dirty table, found without labels or settings."""
