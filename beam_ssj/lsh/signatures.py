"""MinHash signatures and band keys. Users store the keys, so these values must never change."""

import functools
from collections.abc import Iterable, Iterator

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.lsh.banding import Banding
from beam_ssj.native.arrays import Array, pieces
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.lsh.kernels")

COMPRESSED_KEY_LENGTH = 23
_HASHES_AT_ONCE = 1 << 22


def sign(sets: HashLists, num_hashes: int, seed: int) -> Array:
    out = np.full((len(sets.sizes), num_hashes), 0xFFFFFFFF, np.uint32)
    kernels.sign(*sets, *hash_functions(num_hashes, seed), out)
    return out


def signed_batches(tokens: Tokens, num_hashes: int, seed: int) -> Iterator[tuple[Hashed, Array]]:
    """Yields the sets that are not empty with their signatures, in pieces of bounded size."""
    whole = Hashed.of(tokens)
    for start, stop in pieces(np.arange(len(whole.ids) + 1) * num_hashes, _HASHES_AT_ONCE):
        batch = whole.take(np.arange(start, stop))
        yield batch, sign(batch.lists, num_hashes, seed)


@functools.lru_cache(maxsize=16)
def hash_functions(count: int, seed: int) -> tuple[Array, Array]:
    """Gives odd multipliers and increments. A longer signature begins with the shorter one."""
    drawn = [mmh3.hash64(f"{seed}:{number}", signed=False) for number in range(count)]
    multipliers, increments = np.array(drawn, np.uint64).astype(np.uint32).T
    return multipliers | 1, increments.copy()


def band_hashes(signatures: Array, banding: Banding) -> Array:
    """Gives a 64-bit hash in place of each key, by set and band."""
    starts = banding.starts
    keys = np.empty((len(signatures), len(starts)), np.uint64)
    kernels.hash_bands(signatures, starts, banding.rows_per_band, keys)
    return keys


def band_keys(signatures: Array, banding: Banding) -> pa.Array:
    """Spells out the keys as "band:value-value-...", for one band after another."""
    values = [pa.array(column).cast(pa.string()) for column in signatures.T]
    keys = [
        pc.binary_join_element_wise(
            str(band),
            pc.binary_join_element_wise(*values[start : start + banding.rows_per_band], "-"),
            ":",
        ).cast(pa.large_string())
        for band, start in enumerate(banding.starts)
    ]
    return pa.concat_arrays(keys)


def compressed(keys: Iterable[str]) -> list[str]:
    return [mmh3.hash_bytes(key).hex()[:COMPRESSED_KEY_LENGTH] for key in keys]


def lsh_keys(
    tokens: Iterable[str],
    num_hashes: int,
    rows_per_band: int,
    *,
    seed: int = 0,
    shifted: bool = False,
    compress_keys: bool = False,
) -> list[str]:
    """Gives one set's keys, as `LshBlock` does, with no pipeline and nothing to compile.

        lsh_keys(["to", "be", "or", "not"], num_hashes=40, rows_per_band=5)

    An empty set has none.
    """
    banding = Banding.choose(num_hashes, rows_per_band, shifted)
    if isinstance(tokens, str | bytes):
        raise InputError("lsh_keys takes a list of tokens, not a text")
    hashes = np.array([mmh3.hash64(str(token), signed=False)[0] for token in tokens], np.uint64)
    if len(hashes) == 0:
        return []
    multipliers, increments = hash_functions(num_hashes, seed)
    signature = (hashes.astype(np.uint32)[:, None] * multipliers + increments).min(axis=0).tolist()
    keys = [
        f"{band}:" + "-".join(map(str, signature[start : start + rows_per_band]))
        for band, start in enumerate(banding.starts)
    ]
    return compressed(keys) if compress_keys else keys
