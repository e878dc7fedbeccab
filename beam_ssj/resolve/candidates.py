"""The pairs worth comparing: each record's nearest among those that share a rare key with it.

A key is a word, a whole value, or two common ones together. Nearness is judged by SimHash
(Charikar 2002), so only 64 bytes of a record travel with each key. Ties go by the node, and so the
result is the same however the keys are partitioned.
"""

import functools

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_strings
from beam_ssj.native.lazy import LazyModule
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import (
    arrays,
    as_column,
    as_matrix,
    first_of_run,
    mixed,
    rank_in_run,
    starts_of_runs,
    values_in,
)
from beam_ssj.resolve.vectors import Vectors

kernels = LazyModule("beam_ssj.resolve.kernels")

NEIGHBOURS = 20
_RAREST = 12  # of a record's words and values, those from which its keys are made
_COMMON = 60  # the records that may have a key by itself
_ALWAYS_ALONE, _PAIRED = 2, 4  # how many common ones are keys all the same, and how many in pairs
_FEW_WORDS, _GRAMS = 4, 4  # a short record may have an error in every word, so it adds 3-grams
_WINDOW = 100  # how far the search goes each way among the records of one key
_SEGMENTS, _SEGMENT_BITS = 4, 128
# Of 512 bits, 294 are equal at a cosine of about 0.23, and 320 at 0.38. In a larger table more
# records are that near by chance, and a match needs more evidence.
_EQUAL_BITS, _AT_RECORDS = (294, 320), (10_000, 4_000_000)
_COPY = 1 << 10  # in place of the equal bits


def key_entries(records: pa.Table, profile: Profile) -> pa.Table:
    """Gives a row for each key of each record: key, node, content and sketch."""
    vectors = profile.vectors(values_in(records))
    nodes, blocks = arrays(records, "node", "block")
    contents, (owners, keys) = profile.contents(records), _keys(vectors, profile)
    filled = np.flatnonzero(np.diff(vectors.of_records.offsets))  # their copies must meet too
    owners, keys = np.append(owners, filled), np.append(keys, contents[filled])
    return pa.table(
        {
            "key": mixed(keys, blocks[owners]),
            "node": nodes[owners],
            "content": contents[owners],
            "sketch": as_column(sketches(vectors, profile.token_weights(vectors))[owners]),
        }
    )


def _keys(vectors: Vectors, profile: Profile) -> tuple[Array, Array]:
    """Gives the record and the hash of each key."""
    lists, counts = vectors.of_records, profile.token_counts(vectors)
    owners, is_word = lists.owners, vectors.is_word[lists.tokens]
    is_short = np.bincount(owners[is_word], minlength=len(vectors.cells)) <= _FEW_WORDS

    def tokens(chosen: Array) -> list[Array]:
        codes = lists.tokens[chosen]
        return [owners[chosen], vectors.token_hashes[codes], counts[codes], lists.weights[chosen]]

    is_phrase = (vectors.word_counts[vectors.cells] > 1) & ~profile.is_serial
    values, value_counts = vectors.cells[is_phrase], profile.value_counts(vectors)[is_phrase]
    phrases = is_phrase.nonzero()[0], vectors.value_hashes[values], value_counts
    both = zip(tokens(is_word), (*phrases, vectors.damping[values]), strict=True)
    grams = _rarest(profile, _GRAMS, *tokens(~is_word & is_short[owners]))
    owners, hashes, counts = _rarest(profile, _RAREST, *map(np.concatenate, both))

    is_alone = (counts <= _COMMON) | (rank_in_run(owners) < _ALWAYS_ALONE)
    found = [grams[:2], (owners[is_alone], hashes[is_alone])]
    common = np.flatnonzero(counts > _COMMON)
    common = common[rank_in_run(owners[common]) < _PAIRED]
    for distance in range(1, _PAIRED):
        ones, others = common[:-distance], common[distance:]
        is_pair = owners[ones] == owners[others]
        found.append((owners[ones[is_pair]], (hashes[ones] + hashes[others])[is_pair]))
    owners, hashes = map(np.concatenate, zip(*found, strict=True))
    return owners, hashes


def _rarest(
    profile: Profile, most: int, owners: Array, hashes: Array, counts: Array, damping: Array
) -> tuple[Array, Array, Array]:
    """Keeps each record's rarest few, in that order."""
    # Only a sample of the whole table shows that no other record has a token.
    rows = np.flatnonzero((counts > 1) | (profile.sampled_share < 1))
    commonness = np.log(counts[rows] / profile.distinct_records) * damping[rows]
    rows = rows[np.lexsort((hashes[rows], commonness, owners[rows]))]
    rows = rows[starts_of_runs(owners[rows], hashes[rows])]
    rows = rows[rank_in_run(owners[rows]) < most]
    return owners[rows], hashes[rows], counts[rows]


@functools.cache
def _signs() -> Array:
    """Gives rows of 1 and -1 that look random, and are the same on every worker."""
    bits = np.unpackbits(hash_strings(pa.array(map(str, range(1 << 13)))).view(np.uint8))
    return (2 * bits.astype(np.int8) - 1).reshape(-1, _SEGMENT_BITS)


def sketches(vectors: Vectors, token_weights: Array) -> Array:
    """Gives 512 bits a record. The share in which two differ estimates their angle over pi."""
    lists = vectors.of_records
    lists = lists._replace(weights=np.ceil(64 * lists.weights * token_weights[lists.tokens]))
    bits = np.empty((len(vectors.cells), _SEGMENTS, _SEGMENT_BITS), bool)
    kernels.sketch(lists, vectors.token_hashes, _signs(), np.empty(bits.shape[1:], np.int32), bits)
    return np.packbits(bits.reshape(len(bits), -1), axis=1).view(np.uint64)


def neighbours(entries: pa.Table, table_size: float) -> pa.Table:
    """Searches all the entries of some keys. Gives the columns node, other and nearness.

    Of records with the same content only the first searches, and the others are linked to it.
    Otherwise a crowd of copies would fill each other's lists, and hide their variants.
    """
    keys, contents = arrays(entries, "key", "content")
    nodes, records = np.unique(entries["node"].to_numpy(), return_inverse=True)
    sketched = as_matrix(entries["sketch"])
    # In the order of their sketches, the records of a common key tend to lie beside their like.
    order = np.lexsort((records, contents, sketched[:, 0], keys))
    is_first = starts_of_runs(keys[order], contents[order])
    originals = np.full(len(nodes), -1)
    originals[records[order[~is_first]]] = records[order[first_of_run(is_first)[~is_first]]]
    copies = np.flatnonzero((originals >= 0) & (originals != np.arange(len(nodes))))

    order, heaps = order[is_first], np.full((len(nodes), NEIGHBOURS), -1)
    least_bits = int(np.interp(np.log(table_size), np.log(_AT_RECORDS), _EQUAL_BITS))
    kernels.find_nearest(keys[order], records[order], sketched[order], _WINDOW, least_bits, heaps)
    found = heaps[heaps >= 0]
    return pa.table(
        {
            "node": nodes[np.append((heaps >= 0).nonzero()[0], copies)],
            "other": nodes[np.append(found & 0xFFFFFFFF, originals[copies])],
            "nearness": np.append(found >> 32, np.full(len(copies), _COPY)).astype(np.int16),
        }
    )


def nearest_pairs(found: pa.Table) -> pa.Table:
    """Keeps the nearest of all that was found for some records, as left, right and is_copy.

    The left node is the smaller. A pair comes twice if each record chose the other.
    """
    nodes, others, nearness = arrays(found, "node", "other", "nearness")
    rows = np.lexsort((~others, -nearness, nodes))
    rows = rows[starts_of_runs(nodes[rows], others[rows])]
    rows = rows[(rank_in_run(nodes[rows]) < NEIGHBOURS) & (nodes[rows] != others[rows])]
    return pairs_of(nodes[rows], others[rows], nearness[rows] == _COPY)


def pairs_of(ones: Array, others: Array, is_copy: Array) -> pa.Table:
    ends = {"left": np.minimum(ones, others), "right": np.maximum(ones, others)}
    return pa.table({**ends, "is_copy": is_copy})


def distinct_pairs(pairs: pa.Table) -> pa.Table:
    """Gives each pair once, in order."""
    lefts, rights, is_copy = arrays(pairs, "left", "right", "is_copy")
    rows = np.lexsort((~is_copy, rights, lefts))
    return pairs.take(rows[starts_of_runs(lefts[rows], rights[rows])])
