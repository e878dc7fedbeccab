"""The sample prefilter: the exact join of long shingles, from a sample of each set.

Each set probes with its smallest token hashes: all that are below a common bound, and more if those
are fewer than its prefix is long.

No match is lost. Order all tokens like this: first those that no possible partner has, then the
others by their keys. The first common token of a match lies in both prefixes, and each set has
probed with it, since a set that went beyond the bound has all its probes in its prefix.
"""

import math
from collections.abc import Iterator

import numpy as np

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity
from beam_ssj.join.probes import SHORT_HASH, SetProbes
from beam_ssj.native.arrays import Array
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.join.kernels.probes")

_SAMPLE_PER_PREFIX = 1.6
_LEAST_SHARE, _MOST_SHARE = 0.05, 0.9
_CLASSES_PER_RATIO, _NARROWEST_CLASS = 4, 0.01


def sample_share(similarity: Similarity) -> float | None:
    """Gives the share of all tokens to sample, or None if the prefixes are too long for that."""
    share = _SAMPLE_PER_PREFIX * (1 - similarity.bound().size_ratio)
    return max(share, _LEAST_SHARE) if share <= _MOST_SHARE else None


def sample_probes(
    similarity: Similarity, share: float, tokens: Tokens, quick: bool = True
) -> Iterator[SetProbes]:
    sets = Hashed.of(tokens, quick, distinct=True)
    sizes = sets.lists.sizes
    prefixes = similarity.probe_prefixes(sizes)
    largest = np.full(len(sizes), share * 2**64, np.uint64)
    sample = _up_to(sets.lists, largest)
    if len(short := np.flatnonzero(sample.sizes < prefixes)):
        offsets, ascending = sets.lists.take(short).sorted()
        largest[short] = ascending[offsets[:-1] + prefixes[short] - 1]
        sample = _up_to(sets.lists, largest)
    width = max(-math.log(similarity.bound().size_ratio) / _CLASSES_PER_RATIO, _NARROWEST_CLASS)
    classes = (np.log(sizes) / width % 64).astype(np.uint8)
    kernels.shorten(sample.hashes, probed := np.empty(len(sample.hashes), SHORT_HASH))
    yield SetProbes(sets, sample._replace(hashes=probed), classes, sample.sizes - prefixes)


def _up_to(lists: HashLists, largest: Array) -> HashLists:
    offsets, drawn = lists.offsets.copy(), np.empty(len(lists.hashes), np.uint64)
    kernels.draw_sample(offsets, lists.hashes, largest, drawn)
    return HashLists(offsets, drawn[: offsets[-1]])
