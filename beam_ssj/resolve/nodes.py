"""A record is known by its node: a 64-bit hash of its id, which no other record has.

Among a billion ids, two have the same usual hash one time in 37. Such ids are looked for first, and
get another hash.
"""

from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, flags
from beam_ssj.native.hashing import hash_strings
from beam_ssj.native.numbering import Numbering


def colliding_ids(ids: pa.ChunkedArray) -> list[str]:
    """Gives the ids that have the usual hash of another id."""
    codes = Numbering(hash_strings(ids)).codes
    repeats = pc.unique(ids.filter(np.bincount(codes)[codes] > 1))
    codes = Numbering(hash_strings(repeats)).codes  # An id that is only repeated is no collision.
    return list(repeats.filter(np.bincount(codes)[codes] > 1).to_pylist())


def nodes_of(ids: pa.Array | pa.ChunkedArray, colliding: list[str]) -> Array:
    nodes = hash_strings(ids)
    for row in np.flatnonzero(flags(pc.is_in(ids, pa.array(colliding, ids.type)))).tolist():
        nodes[row] = int.from_bytes(sha256(ids[row].as_py().encode()).digest()[:8])
    return nodes
