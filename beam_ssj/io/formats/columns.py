"""The names that say which of a table's fields are text."""

import re

EVERY_FIELD = "*"  # as a text field: all but the id

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")


def is_row_numbers(name: str, position: int) -> bool:
    """Tells whether a column is one that pandas or R added when the table was saved."""
    return bool(_SAVED_INDEX.fullmatch(name)) or not (position or name)
