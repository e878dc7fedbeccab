"""Takes in the items of the test sets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.decontaminate.item_grams import VARIANTS, ItemGrams, LeakRule, item_grams
from beam_ssj.decontaminate.variants import ALL_FIELDS, Variant, variants_of
from beam_ssj.errors import InputError
from beam_ssj.fields.access import has_field
from beam_ssj.fields.marked_text import split_texts, viewed
from beam_ssj.ids import id_ranks
from beam_ssj.rows import READY_TOKEN, Document, StoredDocument
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.own_rows import RowFields, to_document_batches
from beam_ssj.text.transforms import TokenizerSettings

_COLUMNS = {"source": pa.large_string(), "record_position": pa.int64(), "variants": VARIANTS}
_QUOTED_CHARACTERS = 2000  # of an item, for a report


class Items(NamedTuple):
    """A batch of test items."""

    table: pa.Table  # item_id, source, record_position, text, hash, words and is_short
    grams: ItemGrams


def read_items(
    rows: beam.PCollection,
    name: str,
    fields: RowFields,
    settings: TokenizerSettings,
    rule: LeakRule,
    with_errors: bool,
) -> tuple[beam.PCollection, beam.PCollection]:
    """Gives packed `Items` for the rows of one test set, and its bad rows."""
    keeps_lists = settings.name == "ready" and not fields.split
    cells = partial(_cells, fields, name, keeps_lists)
    batches, bad = to_document_batches(rows, f"Items{name}", cells, _COLUMNS, with_errors)
    return batches | f"Grams{name}" >> map_batches(_items, settings, rule, threads=True), bad


def _cells(fields: RowFields, name: str, keeps_lists: bool, row: Any) -> tuple[Any, ...]:
    item = fields.as_written(row)
    if keeps_lists and item.text.startswith(READY_TOKEN):
        variants = [Variant(ALL_FIELDS, item.text)]
    else:
        variants = variants_of(_texts_by_field(fields, row, item.text))
    if fields.split:
        own = (fields.with_own_tokens(Document(item.id, each.text)).text for each in variants)
        variants = [each._replace(text=text) for each, text in zip(variants, own, strict=True)]
    file, record_position = (
        (row.file, row.record_position) if isinstance(row, StoredDocument) else (None, None)
    )
    return *item, file or name, record_position, variants


def _texts_by_field(fields: RowFields, row: Any, text: str) -> list[str]:
    if isinstance(fields.text, str) and not has_field(row, fields.text):
        return [replace(fields, text=name).as_written(row).text for name in fields.text.split(",")]
    return split_texts(text, row.text_sizes if isinstance(row, StoredDocument) else ())


def _items(batch: DocumentBatch, settings: TokenizerSettings, rule: LeakRule) -> Iterator[Any]:
    table = batch.table.select(["id", "source", "record_position"]).rename_columns(
        {"id": "item_id"}
    )
    texts = pc.utf8_slice_codeunits(viewed(batch.column("text"), "text"), 0, _QUOTED_CHARACTERS)
    for rows, grams in item_grams(settings.load(), batch.column("variants"), rule):
        count("items", len(rows))
        count("short_items", np.count_nonzero(grams.is_too_short))
        found = table.take(rows).append_column("text", texts.take(rows))
        found = found.append_column("hash", [grams.hashes]).append_column("words", [grams.words])
        yield Items(found.append_column("is_short", [grams.is_too_short]), grams)


def numbered(tables: Iterable[pa.Table]) -> pa.Table:
    """Joins the tables of all `Items`, and adds their numbers as the column "item".

    Every worker gives an item the same number, in whatever order the items arrive, and even if ids
    repeat. Only items that agree in everything may swap theirs.
    """
    if not (listed := list(tables)):
        raise InputError("the test sets have no items")
    table = pa.concat_tables(listed).combine_chunks()
    ids = table["item_id"].chunk(0).dictionary_encode()
    ranks = id_ranks(ids.dictionary)[ids.indices.to_numpy()]
    keys = table.select(["source", "record_position"]).append_column("rank", [ranks])
    keys = keys.append_column("hash", table["hash"])
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return table.append_column("item", [np.argsort(np.asarray(order))])
