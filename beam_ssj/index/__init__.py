"""The stored index. docs/index-format.md describes what it writes."""
