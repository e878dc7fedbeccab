"""LinkGraph: the links between hosts, or between registered domains."""

from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_ssj.errors import require_choice
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.transform import Transform
from beam_ssj.web.grouping import reduced
from beam_ssj.web.rows import Edge, InLinks
from beam_ssj.web.transforms.sums import as_sites, counted_batches, number_of, sums, text_of

LEVELS = ("host", "domain")


class LinkGraph(Transform):
    """From links to an `Edge` row for each two hosts or registered domains that they join.

        paths | WatAnchors() | LinkGraph("domain")

    Any row with `source_host` and `target_host`, or `source` and `target`, will do. A row with a
    `weight` stands for that many links, so graphs can be merged.

    Args:
        level: "host" or "domain".
        by_target: give an `InLinks` row for each target, with its number of distinct sources.
        private_domains: as in `WatAnchors`, which should be given the same.
    """

    def __init__(
        self, level: str = "host", *, by_target: bool = False, private_domains: bool = False
    ) -> None:
        super().__init__()
        require_choice("level", level, LEVELS)
        self._level, self._by_target, self._private_domains = level, by_target, private_domains

    def expand(self, links: beam.PCollection) -> beam.PCollection:
        require_global_window(links, "LinkGraph")
        fields = {"source": "source_host", "target": "target_host", "weight": ""}
        batches = counted_batches(links, fields, _edge)
        ends = "source", "target"
        batches = as_sites(batches, links, ends, self._level, self._private_domains)
        if self._by_target:
            return sums(batches, "target", InLinks, _in_links)
        return sums(batches, "source", Edge)


def _edge(row: Any) -> tuple[str, str, int]:
    source, target = (text_of(row, f"{end}_host", end) for end in ("source", "target"))
    return source, target, number_of(row, "weight")


def _in_links(edges: pa.Table) -> pa.Table:
    ones = np.ones(len(edges), np.int64)
    sources = reduced(pa.table({"target": edges["target"], "sources": ones}))
    # Both tables have the targets in the order of their first edges.
    return sources.append_column("weight", reduced(edges.drop_columns("source"))["weight"])
