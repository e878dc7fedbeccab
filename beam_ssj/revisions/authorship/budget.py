"""The limit on the memory that one page's history may take."""

MAX_HELD_BYTES = 1 << 30


class TooLong(Exception):
    """The page's history is past the limit."""


class Budget:
    """Adds up estimates of what is held, so that a page is refused before memory runs out."""

    def __init__(self, title: str) -> None:
        self._title, self._spent = title, 0

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > MAX_HELD_BYTES:
            raise TooLong(
                f"the history of the page {self._title!r} is past the limit of "
                f"{MAX_HELD_BYTES >> 20:,} MiB of texts and tokens"
            )
