"""The compiled loops of reading and comparing revisions."""
