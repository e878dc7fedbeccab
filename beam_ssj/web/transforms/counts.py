"""Counts of anchors, of each page's links, and of the links between sites."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
import can_ada
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.native.arrays import single_chunk, string_array
from beam_ssj.web.domains import registered_domains
from beam_ssj.web.grouping import reduced
from beam_ssj.web.rows import COUNTED_ROWS, Edge, Link, PageLinks
from beam_ssj.web.transforms.sums import counted_batches, field_of, number_of, sums, text_of
from beam_ssj.wiring.batches import Rows, packed_batches, user_type_of
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.shuffle import flat_map, require_global_window
from beam_ssj.wiring.transform import Transform

MIN_LINKS = 6


class CountAnchors(Transform):
    """From links to rows of `anchor count`, for each anchor that is not empty.

        paths | WatAnchors() | CountAnchors(count="hosts")

    Any row with an `anchor` will do, and is taken as it is spelled. A row with a `count` stands
    for that many links, so earlier results can be merged. `columns` names the fields that it reads.

    Args:
        count: "links", or "hosts" for the distinct values of `source_host` (or `host`).
        track_hosts: count for each source host, in a first column `host`.
        by_target: count for each `target_url`, in a column before `anchor`.
        min_count: the least final count to give.
    """

    def __init__(
        self,
        *,
        count: str = "links",
        track_hosts: bool = False,
        by_target: bool = False,
        min_count: int = 1,
    ) -> None:
        super().__init__()
        require_choice("count", count, ("links", "hosts"))
        require_positive("min_count", min_count)
        if track_hosts and count == "hosts":
            raise InputError(
                "hosts cannot be both tracked and counted: it would make every count 1"
            )
        with_host = track_hosts or count == "hosts"
        self.columns = (*["host"] * with_host, *["target_url"] * by_target, "anchor", "count")
        self._counts_hosts, self._min_count = count == "hosts", min_count

    def expand(self, links: beam.PCollection) -> beam.PCollection:
        require_global_window(links, "CountAnchors")
        fields = {name: "source_host" if name == "host" else name for name in self.columns}
        names = [tuple(dict.fromkeys(pair)) for pair in fields.items()][:-1]
        batches = counted_batches(
            links,
            fields,
            lambda row: (*(text_of(row, *each) for each in names), number_of(row, "count")),
        )
        return sums(
            batches | "DropEmpty" >> flat_map(_with_text),
            "anchor",
            COUNTED_ROWS[self.columns[self._counts_hosts :]],
            functools.partial(_final_counts, self._counts_hosts, self._min_count),
        )


def _with_text(rows: Rows) -> Iterator[Rows]:
    table = rows.table.filter(pc.not_equal(rows.table["anchor"], ""))
    count("empty_anchors", len(rows) - len(table))
    yield Rows(table)


def _final_counts(counts_hosts: bool, min_count: int, totals: pa.Table) -> pa.Table:
    if counts_hosts:
        keys = totals.drop_columns(["host", "count"])
        totals = reduced(keys.append_column("count", [np.ones(len(keys), np.int64)]))
    return totals.filter(pc.greater_equal(totals["count"], min_count))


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
        chosen = packed_batches(rows, "Pages", PageLinks) | flat_map(_chosen, *self._choice)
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


class LinkGraph(Transform):
    """From links to an `Edge` row for each two hosts or registered domains that they join.

        paths | WatAnchors() | LinkGraph("domain")

    Any row with `source_host` and `target_host`, or `source` and `target`, will do. A row with a
    `weight` stands for that many links, so graphs can be merged.

    Args:
        level: "host" or "domain".
        private_domains: as in `WatAnchors`, which should be given the same.
    """

    def __init__(self, level: str = "host", *, private_domains: bool = False) -> None:
        super().__init__()
        require_choice("level", level, ("host", "domain"))
        self._level, self._private_domains = level, private_domains

    def expand(self, links: beam.PCollection) -> beam.PCollection:
        require_global_window(links, "LinkGraph")
        fields = {"source": "source_host", "target": "target_host", "weight": ""}
        batches = counted_batches(links, fields, _edge)
        if user_type_of(links) is not Link:
            batches = batches | "Hosts" >> flat_map(_renamed, _hosts)
        if self._level == "domain":
            domain = functools.partial(registered_domains, private_domains=self._private_domains)
            batches = batches | "Domains" >> flat_map(_renamed, domain)
        return sums(batches, "source", Edge)


def _edge(row: Any) -> tuple[str, str, int]:
    source, target = (text_of(row, f"{end}_host", end) for end in ("source", "target"))
    return source, target, number_of(row, "weight")


def _hosts(written: pa.ChunkedArray) -> pa.Array:
    encoded = single_chunk(written).dictionary_encode()
    return string_array(map(_host, encoded.dictionary.to_pylist())).take(encoded.indices)


def _host(written: str) -> str:
    """Spells a host as a `Link` does, since the Public Suffix List would not know "A.CO.UK"."""
    try:
        return can_ada.parse(written if "://" in written else f"http://{written}").hostname
    except ValueError:
        raise InputError(f"{written!r:.200} is not a host") from None


def _renamed(edges: Rows, rename: Callable[[pa.ChunkedArray], pa.Array]) -> Iterator[Rows]:
    *ends, weight = edges.table.columns
    yield Rows(pa.table([*map(rename, ends), weight], names=Edge._fields))
