"""The name that stands for all of a table's fields."""

EVERY_FIELD = "*"  # as a text field: all but the id
