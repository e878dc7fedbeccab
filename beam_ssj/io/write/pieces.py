"""One output file from pieces that workers write side by side.

A piece whose offset is known goes straight into the file. Any other is staged alone, and one worker
copies it in before the commit.
"""

import os
import secrets
import shutil
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import IO, Any, NamedTuple

from beam_ssj.io.storage.files import File, create_file, open_file
from beam_ssj.io.storage.write_behind import WriteBehind
from beam_ssj.io.write.destination import Destination

_GROWING, _JOINED = "growing", "joined"
_COPY_BYTES = 1 << 20


class Slot(NamedTuple):
    """Says where in its file a piece belongs."""

    number: int
    total: int  # the number of pieces
    offset: int | None

    @property
    def is_first(self) -> bool:
        return self.number == 0

    @property
    def is_last(self) -> bool:
        return self.number == self.total - 1


WHOLE = Slot(0, 1, 0)


def slots_for(sizes: Sequence[int | None]) -> Iterator[Slot]:
    """Takes each piece's size in order. After one that is not known, no offset is."""
    offset: int | None = 0
    for number, size in enumerate(sizes):
        yield Slot(number, len(sizes), offset)
        offset = None if offset is None or size is None else offset + size


class Piece(NamedTuple):
    slot: Slot
    # A piece that is in place has an empty file. Should staging be deleted, that is missed too.
    path: str
    placed_bytes: int | None = None


def write_piece(destination: Destination, slot: Slot, write: Callable[[IO[bytes]], None]) -> Piece:
    """Stages what `write` writes. A retry puts the same bytes in the same place."""
    # A network's file system can lose what two machines write into one file.
    is_at_home = socket.gethostname() == destination.launch.host
    with destination.naming_a_full_disk():
        if slot == WHOLE:
            ending = destination.compression
        elif slot.offset is not None and destination.has_offsets and is_at_home:
            with create_file(path := destination.staged(secrets.token_hex(6))):
                pass
            with WriteBehind(destination.staged(_GROWING), slot.offset) as shared:
                write(shared)
                return Piece(slot, path, shared.tell() - slot.offset)
        else:
            ending = ".lz4" if destination.compression else ""  # which spares the disk
        with create_file(path := destination.staged(secrets.token_hex(6) + ending)) as stream:
            write(stream)
    return Piece(slot, path)


def joined_path(destination: Destination, pieces: Sequence[Piece]) -> str:
    """Names the file that `join_pieces` makes. A lone piece is that file already."""
    if len(pieces) == 1:
        return pieces[0].path
    return destination.staged(_JOINED + destination.compression)


def in_order(pieces: Iterable[Any]) -> list[Any]:
    """Sorts things by their `slot`, and fails unless each slot of the file is filled once."""
    pieces = sorted(pieces, key=lambda piece: piece.slot.number)
    if [piece.slot[:2] for piece in pieces] != [(at, len(pieces)) for at in range(len(pieces))]:
        raise RuntimeError("the pieces of the output were planned twice, and differently")
    return pieces


def join_pieces(destination: Destination, pieces: Iterable[Piece]) -> None:
    pieces = in_order(pieces)
    path = joined_path(destination, pieces)
    with destination.naming_a_full_disk():
        if any(piece.placed_bytes is not None for piece in pieces):
            if not os.path.exists(path):  # An earlier attempt may have come this far.
                _fill_in(destination.staged(_GROWING), pieces)
                os.replace(destination.staged(_GROWING), path)
        elif len(pieces) > 1:
            with create_file(path) as stream:
                for piece in pieces:
                    _copy(piece, stream)


def _fill_in(path: str, pieces: Sequence[Piece]) -> None:
    sizes = (piece.placed_bytes or os.path.getsize(piece.path) for piece in pieces)
    with WriteBehind(path, 0) as stream:
        for piece, offset in zip(pieces, accumulate(sizes, initial=0), strict=False):
            if piece.slot.offset not in (None, offset):
                raise RuntimeError("a piece of the output is not as large as was planned")
            stream.seek(offset)
            _copy(piece, stream)


def _copy(piece: Piece, stream: IO[bytes]) -> None:
    with open_file(File(piece.path, piece.path, -1)) as staged:
        shutil.copyfileobj(staged, stream, _COPY_BYTES)
