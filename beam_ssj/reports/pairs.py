"""What a report shows of many pairs: a histogram of their similarities, and a few side by side."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_strings
from beam_ssj.reports.differences import pair_cells
from beam_ssj.reports.page import Html, section, table

Pair = dict[str, Any]  # left, right and similarity or, for a cluster, size
Texts = Sequence[Mapping[str, str]]  # by side, then by id

_SHOWN, _BINS = 6, 50
_SIDES = "Left", "Right"


class PairDigest(NamedTuple):
    """A histogram and a sample of some pairs. The total is the same for any batching."""

    histogram: Counter[int]
    samples: list[Pair]

    @classmethod
    def of(cls, pairs: pa.Table, are_counts: bool, weights: Array | None = None) -> "PairDigest":
        """Takes the columns left, right and similarity, which is a fraction unless `are_counts`."""
        scores = pairs["similarity"].to_numpy()
        bins = scores if are_counts else np.floor(scores * _BINS + 1e-9)
        levels, level_of = np.unique(bins.astype(np.int64), return_inverse=True)
        counts = np.bincount(level_of, weights).astype(np.int64)
        luck = hash_strings(pairs["left"]) ^ hash_strings(pairs["right"])
        rows = np.union1d(np.lexsort((luck, scores))[:_SHOWN], np.argsort(luck)[: 2 * _SHOWN])
        samples = pairs.append_column("luck", [luck]).take(rows).to_pylist()
        return cls(Counter(dict(zip(levels.tolist(), counts.tolist(), strict=True))), samples)

    @classmethod
    def total(cls, digests: Iterable["PairDigest"]) -> "PairDigest":
        whole = cls(Counter(), [])
        for digest in digests:
            whole.histogram.update(digest.histogram)
            whole.samples.extend(digest.samples)
        whole.samples.sort(key=lambda pair: pair["luck"])
        return whole

    def lowest_and_others(self) -> tuple[list[Pair], list[Pair]]:
        lowest = sorted(self.samples, key=lambda pair: pair["similarity"])[:_SHOWN]
        return lowest, [pair for pair in self.samples if pair not in lowest][:_SHOWN]

    def labelled(self, threshold: Fraction, are_counts: bool) -> list[tuple[str, int]]:
        counts = self.histogram
        lowest = min([int(threshold * (1 if are_counts else _BINS)), *counts])
        if not are_counts:
            levels = range(lowest, _BINS + 1)
            return [(f"from {at / _BINS:.2f}" if at < _BINS else "1", counts[at]) for at in levels]
        width = (max(counts, default=lowest) - lowest) // _BINS + 1
        merged = np.bincount([(level - lowest) // width for level in counts], list(counts.values()))
        return [(f"from {lowest + at * width}", int(count)) for at, count in enumerate(merged)]


def pair_sections(
    heading: str,
    explanation: str,
    pairs: list[Pair],
    texts: Texts,
    figure: str = "similarity",
    sides: tuple[str, str] = _SIDES,
) -> list[Html]:
    """Gives a section with the pairs' texts side by side, or none if there is no pair."""
    rows = []
    for pair in pairs:
        ids = pair["left"], pair["right"]
        rows.append((pair[figure], *pair_cells(ids, texts[0][ids[0]], texts[-1][ids[1]])))
    content = table((figure.title(), *sides), rows, "pairs")
    return [section(heading, explanation, content)] if pairs else []


def sample_sections(
    lowest: list[Pair], others: list[Pair], texts: Texts, sides: tuple[str, str] = _SIDES
) -> list[Html]:
    advice = "If these are not alike, raise the threshold."
    marking = "A sample, with the first differences marked."
    return [
        *pair_sections("Nearest the threshold", advice, lowest, texts, sides=sides),
        *pair_sections("Other matches", marking, others, texts, sides=sides),
    ]


def quoted_ids(pairs: Iterable[Pair], two_sided: bool) -> list[list[str]]:
    listed = list(pairs)
    left, right = ([pair[side] for pair in listed] for side in ("left", "right"))
    return [left, right] if two_sided else [left + right]
