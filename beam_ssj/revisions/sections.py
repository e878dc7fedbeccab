"""Cuts MediaWiki XML, from any byte on, at the tags of its pages and revisions.

In XML a bare "<" always begins markup, so these tags can be found without parsing what is between.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from beam_ssj.revisions.rows import MAX_TEXT_BYTES

_NAMES = rb"(/?(?:revision|page|mediawiki)|logitem)[\s>/]"
_TAG = re.compile(b"<" + _NAMES)
_MARKUP = re.compile(b"<(?:" + _NAMES + rb"|!--|!\[CDATA\[)")
_LONGEST_TAG = len(b"</mediawiki>")
_MAX_SECTION_BYTES = 6 * MAX_TEXT_BYTES  # an escaped character takes up to six

DAMAGE, END = "damage", "end"

Texts = dict[str, bytes]  # extracted texts, by the placeholder that stands for each in the XML


class Extracted(NamedTuple):
    """The texts that `extract_texts` took out of a chunk, and how that moved its other bytes."""

    texts: Texts
    ends: list[int]  # of the placeholders
    shifts: list[int]  # how much further on the XML lay, before the first of them and after each


class Chunk(NamedTuple):
    """One read of the XML. A range reads its own chunks, and then as many more as it needs."""

    content: bytes
    position: int
    is_own: bool
    is_packed: bool = False  # it was a compressed block, so all of it has the block's position
    damage: str = ""  # why it could not be read
    extracted: Extracted = Extracted({}, [], [0])

    def position_of(self, offset: int) -> int:
        if self.is_packed:
            return self.position
        return self.position + offset + self.extracted.shifts[bisect(self.extracted.ends, offset)]


class Section(NamedTuple):
    """A tag, such as "page" or "/revision", with all that precedes the next such tag.

    If the name is DAMAGE, the content is the cause. `is_own` says that it begins in the range.
    """

    name: str
    position: int
    is_own: bool
    content: bytes | None = None  # None if it is too large
    following: str = END
    texts: Texts = {}  # noqa: RUF012


class AmbiguousMarkup(Exception):
    """A comment or CDATA holds one of the tags, which a reader that starts in it would believe."""


def sections(chunks: Iterable[Chunk], is_whole_file: bool) -> Iterator[Section]:
    """Yields the sections from the first tag in an own chunk, or none if there is no such tag."""
    scanner = _Scanner(is_whole_file)
    for chunk in chunks:
        if chunk.damage:
            yield Section(DAMAGE, chunk.position, chunk.is_own, chunk.damage.encode())
            scanner = _Scanner(is_whole_file)
            continue
        yield from scanner.feed(chunk)
        if scanner.has_nothing_to_own:
            return
    if scanner.is_within_section:
        yield scanner.closed(END, len(scanner.held))


class _Scanner:
    def __init__(self, is_whole_file: bool) -> None:
        self._is_whole_file = is_whole_file
        self.held = bytearray()
        self._chunks: list[tuple[int, Chunk]] = []  # each with its start in `held`
        self._searched = 0
        self._open: tuple[str, int, bool] | tuple[()] = ()  # the open section's first fields
        self._open_at = 0  # negative once the start of an oversized section is dropped
        self._texts: Texts = {}  # of the chunks that the open section lies in
        self._extracted_bytes = 0  # of the same chunks

    @property
    def is_within_section(self) -> bool:
        return bool(self._open)

    @property
    def has_nothing_to_own(self) -> bool:
        return not self._open and not self._chunk_at(self._searched)[1].is_own

    def feed(self, chunk: Chunk) -> Iterator[Section]:
        held = self.held
        self._chunks.append((len(held), chunk._replace(content=b"")))
        held += chunk.content
        texts, extracted_bytes = chunk.extracted.texts, chunk.extracted.shifts[-1]
        self._texts = self._texts | texts if self._open_at >= 0 else {}
        self._extracted_bytes += extracted_bytes
        while found := self._next_markup():
            if found[1] is None:
                if not self._pass_over(found):
                    break
                continue
            name, start = found[1].decode(), found.start()
            self._searched = found.end()
            if self._open:
                yield self.closed(name, start)
            offset, within = self._chunk_at(start)
            self._open = name, within.position_of(start - offset), within.is_own
            self._open_at, self._texts, self._extracted_bytes = start, texts, extracted_bytes
        else:
            self._searched = max(self._searched, len(held) - _LONGEST_TAG)
        self._drop_finished()

    def _next_markup(self) -> re.Match[bytes] | None:
        # Most bytes are text, which `find` passes over many times faster than a pattern does.
        start = self.held.find(b"<", self._searched)
        while start >= 0:
            if found := _MARKUP.search(self.held, start, start + 1024):
                return found
            start = self.held.find(b"<", start + 1024 - _LONGEST_TAG)
        return None

    def _pass_over(self, opening: re.Match[bytes]) -> bool:
        """Moves past a comment or CDATA, unless its end has yet to be read."""
        end = self.held.find(b"-->" if opening[0] == b"<!--" else b"]]>", opening.end())
        if end < 0:
            is_hopeless = len(self.held) - opening.start() > _MAX_SECTION_BYTES
            self._searched = opening.end() if is_hopeless else opening.start()
            return is_hopeless
        if not self._is_whole_file and _TAG.search(self.held, opening.end(), end):
            raise AmbiguousMarkup
        self._searched = end
        return True

    def closed(self, following: str, stop: int) -> Section:
        content = memoryview(self.held)[self._open_at : stop].tobytes()
        kept = content if self._open_at >= 0 else None
        return Section._make((*self._open, kept, following, self._texts))

    def _chunk_at(self, index: int) -> tuple[int, Chunk]:
        if self._chunks[-1][0] <= index:
            return self._chunks[-1]
        return next(each for each in reversed(self._chunks) if each[0] <= index)

    def _drop_finished(self) -> None:
        size = len(self.held) - self._open_at + self._extracted_bytes
        is_kept = self._open and self._open_at >= 0 and size <= _MAX_SECTION_BYTES
        dropped = self._open_at if is_kept else self._searched
        first = self._chunk_at(self._searched)[0]
        self._chunks = [(at - dropped, chunk) for at, chunk in self._chunks if at >= first]
        del self.held[:dropped]
        self._searched -= dropped
        self._open_at -= dropped
