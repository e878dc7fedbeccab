"""Deduplicates JSON Lines by MinHash, on all cores: rensa|daft INPUT KEPT.

It is the fastest that we could build from these libraries. Shingles are five words, cut at white
space, in their own case. Two documents are linked if one of 16 bands of 8 hashes agrees, and 80% of
all 128. Nothing is verified, chains are followed, and the first document of each cluster stays.
"""

import os
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

import numpy as np

NGRAM, BANDS, HASHES, THRESHOLD = 5, 16, 128, 0.8
BLOCK_BYTES, CORES = 4 << 20, len(os.sched_getaffinity(0))
ODD = np.uint64(0xD6E8FEB86659FD93)


def by_daft(path):
    os.environ |= {"DO_NOT_TRACK": "1", "DAFT_PROGRESS_BAR": "0"}  # The first stops its telemetry.
    import daft

    texts = daft.read_json(path, infer_schema=False, schema={"text": daft.DataType.string()})
    spaced = texts["text"].normalize(white_space=True)  # Its MinHash cuts only at spaces.
    settings = {"num_hashes": HASHES, "ngram_size": NGRAM, "hash_function": "xxhash3_64"}
    (column,) = texts.select(daft.functions.minhash(spaced, **settings)).to_arrow().columns
    return np.asarray(column.combine_chunks().values).reshape(-1, HASHES)


def shingle_hashes(words, bounds):
    """Combines the hashes of words. A text with too few gets one shingle, of all that it has."""
    shingles, rest = words.copy(), len(words) - NGRAM + 1
    for step in range(1, NGRAM) if rest > 0 else ():
        shingles[:rest] *= ODD
        shingles[:rest] += words[step : step + rest]
    sizes, is_shingle = np.diff(bounds), np.ones(len(words), bool)
    for step in range(1, NGRAM):
        is_shingle[bounds[1:][sizes > step] - step] = False
    firsts, short = bounds[:-1][sizes < NGRAM], sizes[sizes < NGRAM]
    shingles[firsts] = 0
    for step in range(NGRAM - 1):
        longer = firsts[short > step]
        shingles[longer] = shingles[longer] * ODD + words[longer + step]
    shingles = shingles[is_shingle]
    shingles ^= shingles >> 32
    return shingles, np.append(0, (sizes - NGRAM + 1).clip(1).cumsum()).astype(np.uint64)


def block_by_rensa(lines):
    import polars as pl
    import pyarrow.compute as pc
    from rensa import RMinHash

    texts = pl.read_ndjson(lines, schema={"text": pl.String}).to_series().fill_null("")
    words = pc.ascii_split_whitespace(texts.to_arrow())
    hashes = pl.from_arrow(words.values).hash().to_numpy()
    shingles, bounds = shingle_hashes(hashes, np.asarray(words.offsets))
    matrix = RMinHash.digest_matrix_from_flat_token_hashes(shingles, bounds, HASHES, 1)
    return np.array(matrix.to_rows(), np.uint32)


def by_rensa(path):
    running, done = deque(), []
    with open(path, "rb") as file, ThreadPoolExecutor(CORES) as threads:
        for block in iter(lambda: file.read(BLOCK_BYTES) + file.readline(), b""):
            running.append(threads.submit(block_by_rensa, block))
            if len(running) > 2 * CORES:
                done.append(running.popleft().result())
    return np.vstack(done + [each.result() for each in running])


def links(signatures):
    """Compares each document of a bucket with the first, and with the one before it."""
    candidates = []
    for band in np.hsplit(signatures, BANDS):
        keys = band.astype(np.uint64) @ np.full(band.shape[1], ODD).cumprod()
        order = keys.argsort(kind="stable")
        keys = keys[order]
        later = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        for earlier in keys.searchsorted(keys[later]), later - 1:
            candidates.append(order[earlier] << 32 | order[later])
    ones, others = np.divmod(np.unique(np.concatenate(candidates)), 1 << 32)
    agree = np.count_nonzero(signatures[ones] == signatures[others], axis=1) >= THRESHOLD * HASHES
    return ones[agree], others[agree]


def firsts_of_clusters(count, ones, others):
    """Hangs the larger root of each link under the smaller, until no link has two roots."""
    roots = np.arange(count)
    while (roots[ones] != roots[others]).any():
        ends = np.sort([roots[ones], roots[others]], axis=0)
        np.minimum.at(roots, ends[1], ends[0])
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots == np.arange(count)


if __name__ == "__main__":
    library, source, target = sys.argv[1:]
    signatures = {"rensa": by_rensa, "daft": by_daft}[library](source)
    stays = firsts_of_clusters(len(signatures), *links(signatures))
    with open(source, "rb", BLOCK_BYTES) as lines, open(target, "wb", BLOCK_BYTES) as kept:
        kept.writelines(compress(lines, stays.tolist()))
    print(f"{np.count_nonzero(~stays):,} of {len(stays):,} removed")
