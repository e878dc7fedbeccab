"""Finding a field by the name that the user gave."""

from collections.abc import Iterator, Sequence

EVERY_FIELD = "*"  # as a text field: all but the id


def find_field(names: Sequence[str], wanted: str) -> int | None:
    """The index of a name, whatever its letter case and the spaces around it; -1 if several."""
    for spelling in str, lambda name: name.strip().casefold():
        found = [index for index, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if found:
            return found[0] if len(found) == 1 else -1
    return None


def field_steps(names: Sequence[str], dotted: str) -> Iterator[tuple[int, str | None]]:
    """Each field that a dotted name may begin with, the longest first, and what is left of it."""
    first, rest = dotted, None
    while first:
        if (index := find_field(names, first)) is not None and index >= 0:
            yield index, rest
        first = first.rpartition(".")[0]
        rest = dotted[len(first) + 1 :]
