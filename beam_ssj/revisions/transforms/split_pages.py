"""Settles the diffs of a page that several ranges share.

Only the page's summaries meet on one worker. The positions then go back to each range's drafts.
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
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.shuffle import map_groups, merged, stable_key

_Part = tuple[str, int]  # a page, and the start of a range


class _Drafts(NamedTuple):
    part: _Part
    first: int  # how many of the part's revisions come before these
    rows: Rows


class _Summaries(NamedTuple):
    part: _Part
    summaries: list[tuple]  # plain tuples, which pickle several times faster


class _Positions(NamedTuple):
    part: _Part
    positions: list[tuple]


def to_shuffle(page: str, start: int, drafts: Iterable[Diff]) -> Iterator[TaggedOutput]:
    """Yields one range's share of a page as the outputs "drafts" and "summaries"."""
    part, summaries = (page, start), list[tuple]()
    for rows in in_lists(drafts):
        held = _Drafts(part, len(summaries), batch_of(rows, Diff))
        yield TaggedOutput("drafts", (stable_key(*part), held))
        summaries += [
            tuple(diffs.summary_of(row, at == 0)) for at, row in enumerate(rows, len(summaries))
        ]
    yield TaggedOutput("summaries", (stable_key(page), _Summaries(part, summaries)))


def settle_split_pages(drafts: beam.PCollection, summaries: beam.PCollection) -> beam.PCollection:
    positions = map_groups(summaries, "Position", _positions, keyed=True)
    return map_groups(merged([drafts, positions], "DraftsAndPlaces"), "Settle", _settle)


def _positions(parts: Iterable[_Summaries]) -> Iterator[tuple[int, _Positions]]:
    by_page = defaultdict(list)
    for each in sorted(parts, key=lambda each: each.part):
        by_page[each.part[0]].append(each)
    for page in by_page.values():
        positions = diffs.positions(
            diffs.Summary._make(summary) for each in page for summary in each.summaries
        )
        for part, summaries in page:
            yield (
                stable_key(*part),
                _Positions(part, list(map(tuple, islice(positions, len(summaries))))),
            )


def _settle(values: Iterable[_Drafts | _Positions]) -> Iterator[Rows]:
    values = list(values)
    positions = {each.part: each.positions for each in values if isinstance(each, _Positions)}
    for part, first, drafts in (each for each in values if isinstance(each, _Drafts)):
        table = diffs.settle_all(drafts.table, positions[part][first : first + len(drafts)])
        count("rows", len(table))
        count("reverts", len(table) - table["restores_id"].null_count)
        yield Rows(table)
