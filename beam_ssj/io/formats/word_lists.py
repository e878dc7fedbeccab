"""Reads files of stopwords and of word counts."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.formats.records import BLANK_LINE, Framing, Records, read_all
from beam_ssj.io.storage.files import Location, find_files
from beam_ssj.native.arrays import Array, flags

_BLANK_ROW = r"^[\s,;]*$"
_COMMENT = re.compile(r"\s*#\S*\s+[^#\s]")  # not a line of hashtags
_HEADER = r"^\W*\w+\W+(count|freq)\w*\W*$"
_QUOTED = r'"(?:[^"]|"")+"'
# A word does not hold its own separator, or a third column or "1 200" would pass for a part of it.
# Before a tab it is taken as it is, since a shingle of characters may end in a space.
_COUNTED = (
    r"^(?:(?P<exact>[^\t]+)\t *"
    rf'|\s*(?P<quoted>{_QUOTED})(?:\s*[#,;]\s*|\s+)"?'
    r"|\s*(?:(?P<comma>[^\t,]*[^\s,])\s*,|(?P<semicolon>[^\t;]*[^\s;])\s*;"
    r"|(?P<hash>[^\t]*\S)\s*#|(?P<space>\S+) )\s*"
    r')(?P<count>\d{1,18})"?[\s,;]*$'
)
_GROUPED_COUNT = r"^[^\t]*(\s|\D[#,;])\d+([, ]\d{3})+\s*$"  # "a 1,200" is not the word "a 1"


def _records(location: Location, encoding: str, blank: str) -> Iterator[Records]:
    for file in find_files([location]):
        yield from read_all(file, Framing(checked_encoding(encoding), blank))


def read_word_list(location: Location, encoding: str) -> list[str]:
    """Reads the lines without their comments: "# ...", or all after "|" in Snowball's lists."""
    blocks = _records(location, encoding, BLANK_LINE)
    lines = [line.strip() for block in blocks for line in block.content.to_pylist()]
    if any(line.startswith("| ") for line in lines):
        lines = [line.partition("|")[0].strip() for line in lines]
    return [line for line in lines if line and not _COMMENT.match(line)]


def read_frequencies(
    location: Location, encoding: str = "utf-8"
) -> Iterator[tuple[pa.Array, Array]]:
    """Reads blocks of words and counts from lines of `word count`, with or without a header."""
    for records in _records(location, encoding, _BLANK_ROW):
        parts = pc.extract_regex(records.content, _COUNTED)
        grouped = pc.match_substring_regex(records.content, _GROUPED_COUNT)
        unreadable = flags(pc.or_(parts.is_null(), grouped))
        is_header = (records.rows == 1) & flags(
            pc.match_substring_regex(records.content, _HEADER, ignore_case=True)
        )
        records.reject(
            np.flatnonzero(unreadable & ~is_header),
            "expected 'word count', 'word<TAB>count' or 'word#count', with the count in digits",
        )
        records.checked()
        exact, quoted, *plain, count = parts.filter(~unreadable).flatten()
        unquoted = pc.replace_substring(pc.utf8_slice_codeunits(quoted, 1, -1), '""', '"')
        words = pc.binary_join_element_wise(exact, unquoted, *plain, pa.scalar("", exact.type))
        yield words, np.asarray(count.cast(pa.int64()))


def read_ranked_words(location: Location, encoding: str) -> list[str]:
    """Reads the distinct words of a plain list in order, or of a file of counts by their count."""
    lines = read_word_list(location, encoding)
    if any(re.search(r"\s|.[#,;].", line) for line in lines):
        counted = [
            pair
            for words, counts in read_frequencies(location, encoding)
            for pair in zip(words.to_pylist(), counts.tolist(), strict=True)
        ]
        lines = [word for word, _ in sorted(counted, key=lambda pair: -pair[1])]
    return list(dict.fromkeys(lines))
