"""Settling the diffs of a page that several ranges share.

Only the page's marks meet on one worker. The places then go back to each range's drafts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.revisions import diffs
from beam_ssj.revisions.rows import Diff
from beam_ssj.revisions.transforms.row_batcher import batch_of, in_lists
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.shuffle import for_each_group, merged, stable_key

_Part = tuple[str, int]  # a page, and the start of a range


class _Drafts(NamedTuple):
    part: _Part
    first: int  # how many of the part's revisions come before these
    rows: Rows


class _Marks(NamedTuple):
    part: _Part
    marks: list[tuple]  # plain tuples, which pickle several times faster


class _Places(NamedTuple):
    part: _Part
    places: list[tuple]


def set_aside(page: str, start: int, drafts: Iterable[Diff]) -> Iterator[TaggedOutput]:
    """One range's share of a page, as the outputs "drafts" and "marks"."""
    part, marks = (page, start), list[tuple]()
    for rows in in_lists(drafts):
        held = _Drafts(part, len(marks), batch_of(rows, Diff))
        yield TaggedOutput("drafts", (stable_key(*part), held))
        marks += [tuple(diffs.mark_of(row, at == 0)) for at, row in enumerate(rows, len(marks))]
    yield TaggedOutput("marks", (stable_key(page), _Marks(part, marks)))


def settle_cut_pages(drafts: beam.PCollection, marks: beam.PCollection) -> beam.PCollection:
    places = for_each_group(marks, "Place", _place, keyed=True)
    return for_each_group(merged([drafts, places], "DraftsAndPlaces"), "Settle", _settle)


def _place(parts: Iterable[_Marks]) -> Iterator[tuple[int, _Places]]:
    by_page = defaultdict(list)
    for each in sorted(parts, key=lambda each: each.part):
        by_page[each.part[0]].append(each)
    for page in by_page.values():
        places = diffs.places(diffs.Mark._make(mark) for each in page for mark in each.marks)
        for part, marks in page:
            yield stable_key(*part), _Places(part, list(map(tuple, islice(places, len(marks)))))


def _settle(values: Iterable[_Drafts | _Places]) -> Iterator[Rows]:
    values = list(values)
    places = {each.part: each.places for each in values if isinstance(each, _Places)}
    for part, first, drafts in (each for each in values if isinstance(each, _Drafts)):
        table = diffs.settle_all(drafts.table, places[part][first : first + len(drafts)])
        count("rows", len(table))
        count("reverts", len(table) - table["restores_id"].null_count)
        yield Rows(table)
