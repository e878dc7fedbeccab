"""Deciding which marked pieces of text came before.

A mark stands for `count` windows of a document, or for the bytes of a line, from `start` on. Two
marks are the same text if `anchor` and `hash` agree. `place` orders the documents, and `shelf` is
where one waits.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering, free_table

kernels = LazyModule("beam_ssj.dedup.kernels.runs")

_ALIKE = ("place", "shelf")


def marks_table(
    anchors: Array, hashes: Array, places: Array, shelf: int, starts: Array, counts: Array
) -> pa.Table:
    return pa.table(
        {
            "anchor": anchors,
            "hash": hashes,
            "place": places,
            "shelf": np.full(len(places), shelf, np.int64),
            "start": starts.astype(np.uint32),
            "count": counts.astype(np.uint32),
        }
    )


def compact(marks: pa.Table) -> pa.Table:
    """For the time that they wait: neighbours mostly share a document."""
    return _recoded(marks, pc.run_end_encode)


def expanded(parts: Iterable[pa.Table]) -> pa.Table:
    return _recoded(pa.concat_tables(parts), pc.run_end_decode).combine_chunks()


def _recoded(marks: pa.Table, recode: Callable[[Any], Any]) -> pa.Table:
    columns = zip(marks.column_names, marks.columns, strict=True)
    return pa.table({name: recode(each) if name in _ALIKE else each for name, each in columns})


def verdicts(marks: pa.Table, finds_rivals: bool) -> pa.Table:
    """Of all the marks with some anchors: the copies, and with `finds_rivals` those in doubt.

    Segments with one anchor that differ may still share windows, so they are `in_doubt`. Of such
    a copy every window came before, but perhaps earlier than at `first_place`.
    """
    anchors, hashes, places, starts = (
        marks[name].to_numpy() for name in ("anchor", "hash", "place", "start")
    )
    earliest = np.empty(len(marks), np.int64)
    kernels.find_earliest(anchors, hashes, places, starts, free_table(len(marks)), earliest)
    is_copy, in_doubt = earliest != np.arange(len(marks)), np.zeros(len(marks), bool)
    if finds_rivals:
        numbers = Numbering(anchors).codes
        in_doubt = np.bincount(numbers[~is_copy])[numbers] > 1
    rows = np.flatnonzero(is_copy | in_doubt)
    firsts = earliest[rows]
    return pa.table(
        {
            **{name: marks[name].take(rows) for name in ("place", "shelf", "start", "count")},
            "anchor": anchors[rows] * in_doubt[rows],  # zeros cost a shuffle nothing
            "is_copy": is_copy[rows],
            "in_doubt": in_doubt[rows],
            "first_place": places[firsts] * is_copy[rows],
            "first_shelf": marks["shelf"].to_numpy()[firsts] * is_copy[rows],
        }
    )


def in_text_order(found: pa.Table) -> pa.Table:
    """Of two verdicts on one window, the certain one comes first."""
    within = found["start"].to_numpy().astype(np.int64) << 1 | np.asarray(found["in_doubt"])
    documents = np.unique(found["place"].to_numpy(), return_inverse=True)[1]
    return found.take(np.argsort(documents << 33 | within))


def doubts(found: pa.Table) -> pa.Table:
    """Of verdicts in text order, the windows that have to be compared one by one.

    Of a copy that is just the first, to learn where it first stood, and only if it may open a cut.
    """
    places, starts, counts = (found[name].to_numpy() for name in ("place", "start", "count"))
    is_copy = np.asarray(found["is_copy"])
    goes_on = np.zeros(len(found), bool)
    goes_on[1:] = (
        is_copy[:-1] & (places[1:] == places[:-1]) & (starts[1:] == (starts + counts)[:-1])
    )
    asked = found.select(["place", "start", "anchor"])
    asked = asked.append_column("count", pa.array(np.where(is_copy, 1, counts)))
    return asked.filter(np.asarray(found["in_doubt"]) & ~(is_copy & goes_on))
