"""Counts of anchors, and of each page's links."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import can_ada
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.native.arrays import single_chunk
from beam_ssj.steps.batches import Rows, to_batches, user_type_of
from beam_ssj.steps.counters import count
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.transform import Transform
from beam_ssj.web.grouping import reduced
from beam_ssj.web.rows import COUNTED_ROWS, PageLinks
from beam_ssj.web.transforms.sums import (
    as_sites,
    counted_batches,
    field_of,
    number_of,
    sums,
    text_of,
)

MIN_LINKS = 6
# For each level, its own column and then the finer ones from which it can be made.
TARGET_FIELDS = {
    "url": ("target_url",),
    "host": ("target_host", "target_url"),
    "domain": ("target_domain", "target_host", "target_url"),
}
_OF_LINK = {"host": "source_host", "target_domain": "target_host"}


class CountAnchors(Transform):
    """From links to rows of `anchor count`, for each anchor that is not empty.

        paths | WatAnchors() | CountAnchors(count="hosts")

    Any row with an `anchor` will do, and is taken as it is spelled. A row with a `count` stands
    for that many links, so earlier results can be merged. `columns` names the fields that it reads.

    Args:
        count: "links", or "hosts" for the distinct values of `source_host` (or `host`).
        track_hosts: count for each source host, in a first column `host`.
        by_target: count for each target, in a column before `anchor`.
        level: what a target is: "url" (the default), "host" or "domain". The column is
            `target_url`, `target_host` or `target_domain`. A row may have any that is as fine.
        top_k: give only so many anchors of each target. Ties go by the anchor's spelling.
        min_count: the least final count to give.
        private_domains: as in `WatAnchors`, for the level "domain".
    """

    def __init__(
        self,
        *,
        count: str = "links",
        track_hosts: bool = False,
        by_target: bool = False,
        level: str | None = None,
        top_k: int | None = None,
        min_count: int = 1,
        private_domains: bool = False,
    ) -> None:
        super().__init__()
        require_choice("count", count, ("links", "hosts"))
        require_choice("level", level, tuple(TARGET_FIELDS))
        require_positive("top_k", top_k)
        require_positive("min_count", min_count)
        if track_hosts and count == "hosts":
            raise InputError(
                "hosts cannot be both tracked and counted: it would make every count 1"
            )
        if (level or top_k) and not by_target:
            raise InputError(f"{'level' if level else 'top_k'} needs by_target")
        if top_k and track_hosts:
            raise InputError("top_k ranks the anchors from all hosts, so hosts cannot be tracked")
        self._level, self._private_domains = level or "url", private_domains
        self._target = TARGET_FIELDS[self._level][0]
        with_host = track_hosts or count == "hosts"
        self.columns = (*["host"] * with_host, *[self._target] * by_target, "anchor", "count")
        self._counts_hosts, self._min_count, self._top_k = count == "hosts", min_count, top_k

    def expand(self, links: beam.PCollection) -> beam.PCollection:
        require_global_window(links, "CountAnchors")
        fields = {name: _OF_LINK.get(name, name) for name in self.columns}
        spellings = {"host": ("host", "source_host"), self._target: TARGET_FIELDS[self._level]}
        names = [spellings.get(name, (name,)) for name in self.columns[:-1]]
        batches = counted_batches(
            links,
            fields,
            lambda row: (*(text_of(row, *each) for each in names), number_of(row, "count")),
        )
        batches = batches | "DropEmpty" >> map_batches(_with_text)
        if self._level != "url":
            batches = as_sites(batches, links, [self._target], self._level, self._private_domains)
        return sums(
            batches,
            self._target if self._top_k else "anchor",
            COUNTED_ROWS[self.columns[self._counts_hosts :]],
            functools.partial(_final_counts, self._counts_hosts, self._min_count, self._top_k),
        )


def _with_text(rows: Rows) -> Iterator[Rows]:
    table = rows.table.filter(pc.not_equal(rows.table["anchor"], ""))
    count("empty_anchors", len(rows) - len(table))
    yield Rows(table)


def _final_counts(
    counts_hosts: bool, min_count: int, top_k: int | None, totals: pa.Table
) -> pa.Table:
    if counts_hosts:
        keys = totals.drop_columns(["host", "count"])
        totals = reduced(keys.append_column("count", [np.ones(len(keys), np.int64)]))
    totals = totals.filter(pc.greater_equal(totals["count"], min_count))
    return _commonest(totals, top_k) if top_k else totals


def _commonest(totals: pa.Table, top_k: int) -> pa.Table:
    """Keeps the `top_k` commonest anchors of each target, which is the first column."""
    targets = np.asarray(single_chunk(totals[0]).dictionary_encode().indices)
    keys = pa.table({"target": targets, "count": totals["count"], "anchor": totals["anchor"]})
    directions = ("target", "ascending"), ("count", "descending"), ("anchor", "ascending")
    order = np.asarray(pc.sort_indices(keys, directions))
    ranks = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    return totals.take(order[ranks < top_k])


class CountLinks(Transform):
    """From captures to a `PageLinks` row for each URL, with the most links of any of its captures.

        paths | WatPages() | CountLinks(min_links=10)

    A row with `url` and `external_links` is a capture. Any other is one link, and those with the
    same `source_url` (and `date`, if they have one) are a capture.

    Args:
        min_links: the fewest links of a page that is given.
        url_pattern: a regular expression to find in the page's path and query.
    """

    columns = PageLinks._fields

    def __init__(
        self, *, min_links: int = MIN_LINKS, url_pattern: str | re.Pattern[str] | None = None
    ) -> None:
        super().__init__()
        require_positive("min_links", min_links)
        try:
            self._choice = min_links, None if url_pattern is None else re.compile(url_pattern)
        except re.error as error:
            raise InputError(f"{url_pattern!r} is not a regular expression: {error}") from None

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        require_global_window(rows, "CountLinks")
        if user_type_of(rows) is not PageLinks:
            rows = (
                rows
                | "Name" >> beam.Map(_keyed_by_capture).with_input_types(Any)
                | "Captures" >> beam.CombinePerKey(sum)
                | "Pages" >> beam.MapTuple(_capture).with_output_types(PageLinks)
            )
        # A URL's number is the largest of its captures', so pages can be dropped before merging.
        chosen = to_batches(rows, "Pages", PageLinks) | map_batches(_chosen, *self._choice)
        return sums(chosen, "url", PageLinks, function=np.maximum)


def _keyed_by_capture(row: Any) -> tuple[tuple[str, str, int], int]:
    """Keys a link by its capture. A whole capture has its count in the key, to keep two apart."""
    if field_of(row, "external_links") is ...:
        return (text_of(row, "source_url"), str(field_of(row, "date")), 0), 1
    return (text_of(row, "url"), "", number_of(row, "external_links")), 0


def _capture(key: tuple[str, str, int], single_links: int) -> PageLinks:
    return PageLinks(key[0], key[2] + single_links)


def _chosen(rows: Rows, min_links: int, pattern: re.Pattern[str] | None) -> Iterator[Rows]:
    pages = rows.table.filter(pc.greater_equal(rows.table["external_links"], min_links))
    if pattern is not None:
        found = [bool(pattern.search(_path_and_query(url))) for url in pages["url"].to_pylist()]
        pages = pages.filter(pa.array(found, pa.bool_()))
    yield Rows(pages)


def _path_and_query(url: str) -> str:
    try:
        parsed = can_ada.parse(url)
    except ValueError:
        raise InputError(f"a URL pattern needs whole URLs, not {url!r:.200}") from None
    return parsed.pathname + parsed.search
