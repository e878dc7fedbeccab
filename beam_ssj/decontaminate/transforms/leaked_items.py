"""Counts the documents that hold each test item, and the leaked share of each test set."""

from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_ssj.decontaminate.report import LeakFindings, leaked_shares
from beam_ssj.decontaminate.transforms.items import numbered
from beam_ssj.native.arrays import groups
from beam_ssj.rows import LeakedShare
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.shuffle import map_groups

_ITEMS_A_GROUP = 1 << 14


def count_by_item(tables: beam.PCollection, hits: beam.PCollection) -> beam.PCollection:
    """Gives one table of all items. It adds `documents`, and the weakest hit's id and coverage."""
    by_item = hits | "ByItem" >> map_batches(_by_item, keyed=True)
    leaked = map_groups(by_item, "CountDocuments", lambda some: [_summed(whole_table(some))])
    return run_once(hits.pipeline, "AllLeaked", _beside_items, SideInput(tables), SideInput(leaked))


def _summed(hits: pa.Table) -> Rows:
    hits = hits.sort_by([(name, "ascending") for name in ("item", "coverage", "id")])
    firsts = np.unique(hits["item"].to_numpy(), return_index=True)[1]
    documents = np.add.reduceat(hits["documents"].to_numpy(), firsts)
    return Rows(hits.drop_columns("documents").take(firsts).append_column("documents", [documents]))


def _by_item(hits: Rows) -> Iterator[tuple[int, Rows]]:
    ones = np.ones(len(hits), np.int64)
    table = hits.table.select(["item", "id", "coverage"]).append_column("documents", [ones])
    items = _summed(table).table
    for group, rows in groups(items["item"].to_numpy() // _ITEMS_A_GROUP):
        yield group, Rows(items.take(rows))


def _beside_items(tables: list[Rows], leaked: Iterable[Rows]) -> Iterator[Rows]:
    items = numbered(each.table for each in tables)
    types = {"item": pa.int64(), "id": pa.large_string(), "coverage": pa.float64()}
    none = pa.schema(types | {"documents": pa.int64()}).empty_table()
    yield Rows(items.join(whole_table([Rows(none), *leaked]), "item").sort_by("item"))


def shares_of(items: Rows) -> Iterator[Rows]:
    yield Rows.from_rows(leaked_shares(items.table), LeakedShare)


def findings_of(items: Rows, settings: list[tuple[str, str]]) -> Iterator[LeakFindings]:
    yield LeakFindings.of(items.table, settings)
