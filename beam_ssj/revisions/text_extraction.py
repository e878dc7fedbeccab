"""Takes the texts out of a dump's XML, so that lxml parses only the headers between them.

A placeholder takes each text's place. A text with anything unusual stays where it is, for lxml.
docs/developers/miners.md gives the gain.
"""

import secrets
from collections.abc import Generator, Iterable, Iterator
from itertools import count, islice

import numpy as np

from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.revisions.rows import MAX_TEXT_BYTES
from beam_ssj.revisions.sections import Chunk, Extracted

kernels = LazyModule("beam_ssj.revisions.kernels.unescape")

_PLACEHOLDER_DIGITS = 18
_LEAST_TEXT_BYTES = len("<text>x</text>")


def extract_texts(chunks: Iterable[Chunk], unescapes: bool) -> Generator[Chunk, None, None]:
    """Yields the chunks with placeholders for their texts, working nearly all without the GIL.

    Without `unescapes` the texts are only dropped, which is all that a scan needs.
    """
    # They begin at random, so that no text is mistaken for one.
    placeholders = map(str, count(10 ** (_PLACEHOLDER_DIGITS - 1) + secrets.randbits(56)))
    begun: list[Chunk] = []  # of a text that has yet to end
    begun_bytes, is_plain, last_byte = 0, True, b""
    for chunk in chunks:
        begun_bytes += len(chunk.content)
        if begun and chunk.damage:
            yield _joined(begun)
        elif begun and begun_bytes < MAX_TEXT_BYTES and b"<" not in chunk.content:
            begun.append(chunk)
            continue
        elif begun:
            chunk = _joined([*begun, chunk])
        starts_in_text, begun = bool(begun), []
        # Once a chunk ends in a comment or CDATA, there is no telling what is a tag.
        is_plain = is_plain and last_byte + chunk.content[:1] != b"<!"
        if chunk.damage or not is_plain:
            yield chunk
            continue
        xml, last_byte = np.frombuffer(chunk.content, np.uint8), chunk.content[-1:] or last_byte
        texts = np.empty(len(xml) * unescapes + kernels.PADDING, np.uint8)
        spans = np.empty((len(xml) // _LEAST_TEXT_BYTES + 1, 3), np.int64)
        found, cut, is_plain = kernels.find_texts(xml, starts_in_text, unescapes, texts, spans)
        begun_bytes = len(xml) - cut
        if unescapes and 0 < begun_bytes < MAX_TEXT_BYTES:
            position = chunk.position + (0 if chunk.is_packed else cut)
            begun, xml = [chunk._replace(content=chunk.content[cut:], position=position)], xml[:cut]
        yield _with_placeholders(chunk, xml, spans[:found], texts, placeholders)
    if begun:
        yield _joined(begun)


def _joined(chunks: list[Chunk]) -> Chunk:
    """Joins the chunks of one text. Only the last can hold tags, so it decides their range."""
    content, last = b"".join([each.content for each in chunks]), chunks[-1]
    earlier = 0 if last.is_packed else len(content) - len(last.content)
    return last._replace(content=content, position=last.position - earlier)


def _with_placeholders(
    chunk: Chunk, xml: Array, spans: Array, texts: Array, placeholders: Iterator[str]
) -> Chunk:
    (starts, stops, ends), names = spans.T.tolist(), list(islice(placeholders, len(spans)))
    source, unescaped = xml.data, texts.data
    parts: list[bytes | memoryview] = [b""] * (2 * len(spans) + 1)
    parts[::2] = map(source.__getitem__, map(slice, [0, *stops], [*starts, None]))
    parts[1::2] = map(str.encode, names)
    shifts = offsets_of(spans[:, 1] - spans[:, 0] - _PLACEHOLDER_DIGITS)
    bounds = zip(names, [0, *ends], ends, strict=False)
    by_name = {name: unescaped[start:end].tobytes() for name, start, end in bounds if start < end}
    taken = Extracted(by_name, (spans[:, 1] - shifts[1:]).tolist(), shifts.tolist())
    return chunk._replace(content=b"".join(parts), extracted=taken)
