"""Taking the texts out of a dump's XML, so that Python only sees the headers between them.

A mark takes each text's place. A text that needs an XML parser stays where it is.
"""

import secrets
from collections.abc import Generator, Iterable, Iterator
from itertools import count, islice

import numpy as np

from beam_ssj.native.arrays import Array, offsets_of, room_for
from beam_ssj.native.lazy import LazyModule
from beam_ssj.revisions.rows import MAX_TEXT_BYTES
from beam_ssj.revisions.sections import Lifted, Piece

kernels = LazyModule("beam_ssj.revisions.kernels.unescape")

_MARK_DIGITS = 18
_LEAST_TEXT_BYTES = len("<text>x</text>")


def lifted(pieces: Iterable[Piece], unescapes: bool) -> Generator[Piece, None, None]:
    """Without `unescapes` the texts are dropped. Nearly all the work is done without the GIL."""
    # They begin at random, so that no text is mistaken for one.
    marks = map(str, count(10 ** (_MARK_DIGITS - 1) + secrets.randbits(56)))
    begun: list[Piece] = []  # of a text that has yet to end
    begun_bytes, is_plain, last_byte = 0, True, b""
    for piece in pieces:
        begun_bytes += len(piece.content)
        if begun and piece.damage:
            yield _joined(begun)
        elif begun and begun_bytes < MAX_TEXT_BYTES and b"<" not in piece.content:
            begun.append(piece)
            continue
        elif begun:
            piece = _joined([*begun, piece])
        starts_in_text, begun = bool(begun), []
        # Once a piece ends in a comment or CDATA, there is no telling what is a tag.
        is_plain = is_plain and last_byte + piece.content[:1] != b"<!"
        if piece.damage or not is_plain:
            yield piece
            continue
        xml, last_byte = np.frombuffer(piece.content, np.uint8), piece.content[-1:] or last_byte
        texts = room_for(len(xml) * unescapes + kernels.PADDING, np.uint8)
        spans = np.empty((len(xml) // _LEAST_TEXT_BYTES + 1, 3), np.int64)
        found, cut, is_plain = kernels.find_texts(xml, starts_in_text, unescapes, texts, spans)
        begun_bytes = len(xml) - cut
        if unescapes and 0 < begun_bytes < MAX_TEXT_BYTES:
            position = piece.position + (0 if piece.is_packed else cut)
            begun, xml = [piece._replace(content=piece.content[cut:], position=position)], xml[:cut]
        yield _marked(piece, xml, spans[:found], texts, marks)
    if begun:
        yield _joined(begun)


def _joined(pieces: list[Piece]) -> Piece:
    """Only the last can have tags, so it says whose they are."""
    content, last = b"".join([each.content for each in pieces]), pieces[-1]
    earlier = 0 if last.is_packed else len(content) - len(last.content)
    return last._replace(content=content, position=last.position - earlier)


def _marked(piece: Piece, xml: Array, spans: Array, texts: Array, marks: Iterator[str]) -> Piece:
    (starts, stops, ends), names = spans.T.tolist(), list(islice(marks, len(spans)))
    source, unescaped = xml.data, texts.data
    parts: list[bytes | memoryview] = [b""] * (2 * len(spans) + 1)
    parts[::2] = map(source.__getitem__, map(slice, [0, *stops], [*starts, None]))
    parts[1::2] = map(str.encode, names)
    shifts = offsets_of(spans[:, 1] - spans[:, 0] - _MARK_DIGITS)
    bounds = zip(names, [0, *ends], ends, strict=False)
    by_mark = {name: unescaped[start:end] for name, start, end in bounds if start < end}
    taken = Lifted(by_mark, (spans[:, 1] - shifts[1:]).tolist(), shifts.tolist())
    return piece._replace(content=b"".join(parts), lifted=taken)
