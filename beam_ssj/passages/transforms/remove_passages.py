"""RemovePassages: documents without the text that came before.

Only hashes are shuffled. A document waits on its shelf, which is asked for its text again: once
for the windows that have to be compared singly, and once for where the cuts lie.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.transforms.corpus import Corpus
from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.io.read.cuts import ChangedTexts, cut, with_cuts
from beam_ssj.native.arrays import pieces, string_buffers
from beam_ssj.passages import repeats
from beam_ssj.passages.repeats import Marks
from beam_ssj.passages.transforms.input_order import in_input_order, shelf_number
from beam_ssj.passages.units import (
    UNITS,
    WORD_TOKENIZERS,
    Texts,
    Unit,
    WordRuns,
    require_plain,
    unit_named,
)
from beam_ssj.rows import RemovedPassage
from beam_ssj.text.transforms import BATCH_BYTES, Tokenize
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import Count, count
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.fields import Field
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.own_rows import RowFields, all_errors
from beam_ssj.wiring.partitions import partitions_for, pooled
from beam_ssj.wiring.shelves import by_shelf
from beam_ssj.wiring.shuffle import cogrouped, flat_map, require_global_window, whole_table
from beam_ssj.wiring.threaded import groups_in_threads, in_threads
from beam_ssj.wiring.transform import Outputs, Transform

_BYTES_PER_MARK = 160  # while its partition is decided
_Group = dict[str, list[Any]]
_Visit = tuple[Texts, pa.Table]  # some texts, and the rows that ask about them


class RemovePassages(Transform):
    """Cuts out of each row's text what came earlier, in that row or another.

        documents | RemovePassages(min_words=50)
        rows | RemovePassages("paragraph", id="url", text="body")

    Rows come back whole but for their text, and one with no word left is dropped. Earlier is in
    input order for the rows of `ReadDocuments`, and otherwise by id. With any `with_` argument the
    result is a dict, where they are "kept".

    Args:
        unit: "words" for any run of `min_words` words, or a whole "line" or "paragraph".
        min_words: by default 50 for "words", and otherwise 1.
        tokenizer: "words" or "whitespace".
        fold_accents, id: as for `Tokenize`.
        text: the name of the text's field.
        with_removed: also give "removed", a `RemovedPassage` for each cut.
        with_errors: go on after a bad row, and give it in "errors".
    """

    def __init__(
        self,
        unit: str = "words",
        min_words: int | None = None,
        *,
        tokenizer: str = "words",
        fold_accents: bool = False,
        id: Field | None = None,
        text: str | None = None,
        with_removed: bool = False,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        require_choice("unit", unit, UNITS)
        require_choice("tokenizer", tokenizer, WORD_TOKENIZERS)
        require_positive("min_words", min_words)
        if callable(text):
            raise InputError("text must be a field's name, so that the shorter text can go back")
        self._settings = Tokenize(tokenizer, fold_accents=fold_accents).settings
        self._unit = unit_named(unit, min_words, self._settings.load())
        self._fields = RowFields(id, text)
        self._with_removed, self._with_errors = with_removed, with_errors

    def expand(self, rows: beam.PCollection) -> beam.PCollection | Outputs:
        require_global_window(rows, "RemovePassages")
        corpus = Corpus(rows, "", self._fields, Preference("first"), self._with_errors)
        unit = self._unit
        batches = corpus.shelves.batches
        if not corpus.shelves.have_origins:
            batches = in_input_order(batches)
        held = batches | "Shelve" >> flat_map(_shelved, keyed=True)
        marks = batches | "Pieces" >> flat_map(_pieces) | "Mark" >> in_threads(_marks, unit)
        found = {"found": _verdicts(marks, "Marks", isinstance(unit, WordRuns))}
        if isinstance(unit, WordRuns):
            doubts = cogrouped("Doubts", held=held, **found) | "InDoubt" >> flat_map(_doubts)
            windows = doubts | "MarkWindows" >> in_threads(_window_marks, unit)
            found["windows"] = _verdicts(windows, "Windows", False)
        copies = cogrouped("Copies", held=held, **found) | "WithTexts" >> flat_map(_copies)
        cuts = copies | "FindCuts" >> in_threads(_cuts, unit, keyed=True)
        by_document = cogrouped("Cuts", held=held, cuts=cuts)
        kept = corpus.restored(by_document | "Cut" >> flat_map(_shortened), new_texts=True)
        outputs = Outputs(kept=annotate(kept, ChangedTexts(), self._settings))
        if self._with_removed:
            asked = by_document | "ByFirst" >> flat_map(_by_first, keyed=True)
            named = cogrouped("Firsts", held=held, asked=asked) | "Name" >> flat_map(_named)
            outputs["removed"] = named | "UnpackRemoved" >> beam.ParDo(Unpack(RemovedPassage))
        if self._with_errors:
            outputs["errors"] = all_errors(rows.pipeline, corpus.errors)
        return outputs if len(outputs) > 1 else kept


def _shelved(batch: DocumentBatch) -> Iterator[tuple[int, DocumentBatch]]:
    can_unload = batch.origin and "text" in batch.table.column_names
    yield shelf_number(batch), batch.unloaded() if can_unload else batch


def _pieces(documents: DocumentBatch) -> Iterator[Texts]:
    for batch in documents.loaded():
        texts, places = batch.column("text"), batch.table["place"].to_numpy()
        require_plain(batch.column("id"), texts)
        for start, stop in pieces(string_buffers(texts)[1], BATCH_BYTES):
            yield Texts(texts[start:stop], places[start:stop], shelf_number(batch))


def _marks(some: Texts, unit: Unit) -> Iterator[Any]:
    yield Count("documents", len(some.texts))
    if len(marks := unit.marks(some)):
        yield marks


def _window_marks(visit: _Visit, unit: WordRuns) -> Iterator[Marks]:
    yield unit.window_marks(*visit)


def _verdicts(marks: beam.PCollection, label: str, finds_rivals: bool) -> beam.PCollection:
    """By shelf."""
    partitions = partitions_for(label, marks, weigh=lambda rows: _BYTES_PER_MARK * len(rows))
    by_anchor = marks | f"{label}ByAnchor" >> pooled(_by_anchor, partitions)
    return groups_in_threads(by_anchor, f"Judge{label}", _judged, finds_rivals, keyed=True)


def _by_anchor(parts: list[Marks], partitions: int) -> Iterator[tuple[int, Marks]]:
    return Marks.concatenate(parts).by_anchor(partitions)


def _judged(parts: list[Marks], finds_rivals: bool) -> Iterator[tuple[int, Rows]]:
    found = repeats.verdicts(Marks.concatenate(parts), finds_rivals)
    shelves, found = found["shelf"].to_numpy(), found.drop_columns("shelf")
    for shelf, rows in by_shelf(shelves):
        yield shelf, Rows(found.take(rows))


def _documents(group: _Group) -> DocumentBatch:
    """All of a shelf, in order."""
    if not group["held"]:
        raise InputError("the input changed while the job was reading it")
    table = pa.concat_tables(batch.table for batch in group["held"])
    return DocumentBatch(table.sort_by("place"), group["held"][0].origin)


def _rows_at(documents: DocumentBatch, places: Any) -> Any:
    """Every request must be answered: one that got lost would change the result in silence."""
    known = documents.table["place"].to_numpy()
    rows = np.searchsorted(known, places)
    if not np.array_equal(known.take(rows, mode="clip"), places):
        raise InputError("the input changed while the job was reading it")
    return rows


def _visits(group: _Group, asked: pa.Table) -> Iterator[_Visit]:
    """For rows in text order."""
    if not len(asked):
        return
    documents, places = _documents(group), asked["place"].to_numpy()
    wanted = documents.table.take(_rows_at(documents, places[np.diff(places, prepend=-1) > 0]))
    for some in _pieces(replace(documents, table=wanted)):
        start, stop = np.searchsorted(places, [some.places[0], some.places[-1] + 1])
        yield some, asked[start:stop]


def _doubts(group: _Group) -> Iterator[_Visit]:
    if group["found"]:
        yield from _visits(
            group, repeats.doubts(repeats.in_text_order(whole_table(group["found"])))
        )


def _copies(group: _Group) -> Iterator[_Visit]:
    if found := group["found"] + group.get("windows", []):
        table = pa.concat_tables(batch.table for batch in found)
        yield from _visits(group, repeats.in_text_order(table.filter(table["is_copy"])))


def _cuts(visit: _Visit, unit: Unit) -> Iterator[tuple[int, Rows]]:
    some, copies = visit
    spans = unit.spans(some, copies)
    characters = spans.in_characters(some.texts)
    columns = {
        "place": some.places[spans.rows],
        "is_emptied": spans.is_emptied[spans.rows],
        **{name: copies[name].take(spans.copies) for name in ("first_place", "first_shelf")},
    }
    names = "start", "end", "first_character", "end_character"
    for name, values in zip(names, (spans.starts, spans.ends, *characters), strict=True):
        columns[name] = values.astype(np.uint32)
    yield some.shelf, Rows(pa.table(columns))


def _all_cuts(batches: Iterable[Rows]) -> pa.Table:
    return whole_table(sorted(batches, key=lambda batch: batch.table["place"][0].as_py()))


def _shortened(group: _Group) -> Iterator[DocumentBatch]:
    documents = _documents(group)
    if group["cuts"]:
        cuts = _all_cuts(group["cuts"])
        lengths = pc.subtract(cuts["end_character"], cuts["first_character"])
        emptied = pc.unique(cuts["place"].filter(cuts["is_emptied"]))
        count("passages", len(cuts))
        count("passage_characters", pc.sum(lengths).as_py())
        count("removed", len(emptied))
        count("shortened", pc.count_distinct(cuts["place"]).as_py() - len(emptied))
        table = documents.table.filter(pc.invert(pc.is_in(documents.table["place"], emptied)))
        cuts = cuts.select(["place", "start", "end"]).filter(pc.invert(cuts["is_emptied"]))
        documents = _less(replace(documents, table=table), cuts)
    count("kept", len(documents))
    if len(documents):
        yield documents


def _less(documents: DocumentBatch, cuts: pa.Table) -> DocumentBatch:
    if documents.origin:
        return replace(documents, origin=with_cuts(documents.origin, cuts))
    texts = cut(documents.column("text"), documents.table["place"].to_numpy(), cuts)
    return DocumentBatch(documents.unloaded().table.append_column("text", texts))


def _by_first(group: _Group) -> Iterator[tuple[int, Rows]]:
    if group["cuts"]:
        documents, cuts = _documents(group), _all_cuts(group["cuts"])
        ids = documents.column("id").take(_rows_at(documents, cuts["place"].to_numpy()))
        asked = cuts.select(["first_character", "end_character", "first_place"])
        for shelf, rows in by_shelf(cuts["first_shelf"].to_numpy()):
            own = ids.take(rows).dictionary_encode()
            yield shelf, Rows(asked.take(rows).append_column("id", own))


def _named(group: _Group) -> Iterator[Rows]:
    documents = _documents(group)
    for batch in group["asked"]:
        start, end, first, ids = batch.table.columns
        first_ids = documents.table["id"].take(_rows_at(documents, first.to_numpy()))
        columns = (
            ids.cast(pa.large_string()),
            start.cast(pa.int64()),
            end.cast(pa.int64()),
            first_ids,
        )
        yield Rows(pa.table(columns, RemovedPassage._fields))
