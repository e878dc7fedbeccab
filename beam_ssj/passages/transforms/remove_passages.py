"""RemovePassages: documents without the text that came before.

Only hashes are shuffled. A document's text is looked up again twice: for the windows that have to
be compared one by one, and to find where the cuts lie.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.fields.access import Field
from beam_ssj.fields.groups import GroupBy, Groups
from beam_ssj.fields.marked_text import spaced_marks
from beam_ssj.io.read.corpus import INPUT_ORDER, Corpus
from beam_ssj.io.read.cuts import cut, with_cuts
from beam_ssj.io.read.windowed_corpus import Window, WindowedCorpus
from beam_ssj.native.arrays import pieces, string_buffers
from beam_ssj.passages.fingerprints import (
    Fingerprints,
    decisions,
    in_text_order,
    windows_to_compare,
)
from beam_ssj.passages.transforms.findings import gather_findings
from beam_ssj.passages.transforms.input_order import in_input_order, numbered
from beam_ssj.passages.units import (
    TOKENIZERS,
    UNITS,
    TextBatch,
    Unit,
    WordRuns,
    unit_named,
)
from beam_ssj.rows import RemovedPassage
from beam_ssj.steps.batches import Rows, to_rows, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.groups import salts_of
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.lookup import (
    Group,
    by_source,
    documents_of,
    fetch,
    references,
    rows_at,
    source_key_of_batch,
)
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import attach
from beam_ssj.steps.own_rows import RowFields, all_errors
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Cut, map_groups
from beam_ssj.steps.transform import Outputs, Transform
from beam_ssj.steps.windows import needs_windows, require_whole_windows
from beam_ssj.text.transforms import BATCH_BYTES

_BYTES_PER_FINGERPRINT = 160  # while its partition is decided
_SALT = "salt"  # the column that keeps groups apart
_Request = tuple[TextBatch, pa.Table]  # some texts, and the rows that ask about them


class RemovePassages(Transform):
    """Cuts out of each row's text what came earlier, in that row or another.

        documents | RemovePassages(min_words=50)
        rows | RemovePassages("paragraph", id="url", text="body")

    Rows come back whole but for their text, and one with no token left is dropped. Earlier is in
    input order for the rows of `ReadDocuments`, and otherwise by id. With any `with_` argument the
    result is a dict, where they are "kept". In fixed and session windows, each window is cut by
    itself.

    Args:
        unit: "words" for any run of `min_words` words, or a whole "line" or "paragraph".
        min_words: by default 50 for "words", and otherwise 1.
        tokenizer: "symbols", "words" or "whitespace". With "symbols", lines and paragraphs must
            agree in all but case and spacing.
        fold_accents, id: as for `Tokenize`.
        text: the name of the text's field, which may hold a list of texts.
        group_by: a field, a function of the row, or a list of these. Text is cut only if it came
            earlier in a row that agrees in them.
        with_removed: also give "removed", a `RemovedPassage` for each cut.
        with_findings: also give "findings", for `WriteReport`.
        with_errors: go on after a bad row, and give it in "errors".
    """

    def __init__(
        self,
        unit: str = "words",
        min_words: int | None = None,
        *,
        tokenizer: str = "symbols",
        fold_accents: bool = False,
        id: Field | None = None,
        text: str | None = None,
        group_by: GroupBy = None,
        with_removed: bool = False,
        with_findings: bool = False,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        require_choice("unit", unit, UNITS)
        require_choice("tokenizer", tokenizer, TOKENIZERS)
        require_positive("min_words", min_words)
        if callable(text):
            raise InputError("text must be a field's name, so that the shorter text can go back")
        self._unit = unit_named(unit, min_words, tokenizer, fold_accents)
        self._fields, self._groups = RowFields(id, text), Groups.of(group_by)
        self._with_removed, self._with_errors = with_removed, with_errors
        self._with_findings = with_findings

    def expand(self, rows: beam.PCollection) -> beam.PCollection | Outputs:
        if isinstance(rows, beam.PCollection) and needs_windows(rows):
            return self._in_windows(rows)
        require_global_window(rows, "RemovePassages")
        corpus = Corpus(rows, "", self._fields, INPUT_ORDER, self._with_errors, self._groups)
        unit = self._unit
        batches = corpus.lookup.batches
        if not corpus.lookup.are_from_files:
            batches = in_input_order(batches)
        if self._groups.fields:
            batches |= "Salt" >> map_batches(_salted, self._groups)
        attach(batches, *corpus.checks)
        held = batches | "References" >> map_batches(references, keyed=True)
        fingerprints = (
            batches
            | "Pieces" >> map_batches(_pieces)
            | "Fingerprint" >> map_batches(_fingerprints, unit, threads=True)
        )
        found = {"found": _decisions(fingerprints, "Fingerprints", isinstance(unit, WordRuns))}
        if isinstance(unit, WordRuns):
            asked = fetch("Overlaps", held, **found) | "Undecided" >> map_batches(_undecided)
            windows = asked | "FingerprintWindows" >> map_batches(
                _window_fingerprints, unit, threads=True
            )
            found["windows"] = _decisions(windows, "Windows", False)
        copies = fetch("Copies", held, **found) | "WithTexts" >> map_batches(_copies)
        cuts = copies | "FindCuts" >> map_batches(
            _cuts, unit, self._with_findings, keyed=True, threads=True
        )
        by_document = fetch("Cuts", held, cuts=cuts)
        shortened = by_document | "Cut" >> map_batches(_shortened)
        kept = corpus.restored(shortened, new_texts=True, in_whole_splits=True)
        outputs = Outputs(kept=kept)
        if self._with_removed:
            asked = by_document | "ByFirst" >> map_batches(_by_first, keyed=True)
            named = fetch("Firsts", held, asked=asked) | "Name" >> map_batches(_named)
            outputs["removed"] = named | "UnpackRemoved" >> to_rows(RemovedPassage)
        if self._with_findings:
            outputs["findings"] = gather_findings(by_document | "Tally" >> map_batches(_tallied))
        if self._with_errors:
            outputs["errors"] = all_errors(rows.pipeline, corpus.errors)
        return outputs if len(outputs) > 1 else kept

    def _in_windows(self, rows: beam.PCollection) -> beam.PCollection | Outputs:
        require_whole_windows({"": rows}, "RemovePassages", self._with_findings)
        corpus = WindowedCorpus(
            {"": rows}, self._fields, INPUT_ORDER, self._groups, self._with_errors
        )
        removed = {"removed": RemovedPassage} if self._with_removed else {}
        outputs = corpus.outputs(partial(_cut_window, self._unit), removed, new_texts=True)
        return outputs if len(outputs) > 1 else outputs.kept


def _cut_window(unit: Unit, window: Window) -> Iterator[tuple[str, pa.Table]]:
    """Takes the steps of `expand` one after another, with no shuffle between them."""
    documents, finds_overlaps = numbered(window.documents[""].table), isinstance(unit, WordRuns)
    group: Group = {"held": [documents]}

    def decided(parts: list[Fingerprints], finds_overlaps: bool) -> list[Rows]:
        return [rows for _, rows in _decided(parts, finds_overlaps)] if parts else []

    parts = [part for batch in _pieces(documents) for part in _fingerprints(batch, unit)]
    group["found"] = decided(parts, finds_overlaps)
    if isinstance(unit, WordRuns):
        parts = [unit.window_fingerprints(*request) for request in _undecided(group)]
        group["windows"] = decided(parts, False)
    group["cuts"] = [rows for request in _copies(group) for _, rows in _cuts(request, unit, False)]
    group["asked"] = [rows for _, rows in _by_first(group)]
    yield from (("kept", batch.table) for batch in _shortened(group))
    yield from (("removed", rows.table) for rows in _named(group))


def _salted(batch: DocumentBatch, groups: Groups) -> Iterator[DocumentBatch]:
    yield replace(batch, table=batch.table.append_column(_SALT, [salts_of(batch.table, groups)]))


def _pieces(documents: DocumentBatch) -> Iterator[TextBatch]:
    is_salted = _SALT in documents.table.column_names
    for batch in documents.loaded():
        texts, record_positions = batch.column("text"), batch.table["record_position"].to_numpy()
        for start, stop in pieces(string_buffers(texts)[1], BATCH_BYTES):
            some = texts[start:stop]
            salts = batch.table[_SALT][start:stop].to_numpy() if is_salted else None
            yield TextBatch(
                spaced_marks(some),
                some,
                record_positions[start:stop],
                source_key_of_batch(batch),
                salts,
            )


def _fingerprints(batch: TextBatch, unit: Unit) -> Iterator[Any]:
    count("documents", len(batch.texts))
    if len(fingerprints := unit.fingerprints(batch)):
        yield fingerprints


def _window_fingerprints(request: _Request, unit: WordRuns) -> Iterator[Fingerprints]:
    yield unit.window_fingerprints(*request)


def _decisions(
    fingerprints: beam.PCollection, label: str, finds_overlaps: bool
) -> beam.PCollection:
    """Groups the fingerprints by anchor, and gives the decisions under their source keys."""
    partitions = partitions_for(
        label, fingerprints, weigh=lambda rows: _BYTES_PER_FINGERPRINT * len(rows)
    )
    by_anchor = Cut(fingerprints, _by_anchor, partitions)
    return map_groups(
        by_anchor, f"Decide{label}", _decided, finds_overlaps, keyed=True, threads=True
    )


def _by_anchor(parts: list[Fingerprints], partitions: int) -> Iterator[tuple[int, Fingerprints]]:
    return Fingerprints.concatenate(parts).by_anchor(partitions)


def _decided(parts: list[Fingerprints], finds_overlaps: bool) -> Iterator[tuple[int, Rows]]:
    return by_source(decisions(Fingerprints.concatenate(parts), finds_overlaps))


def _requests(group: Group, asked: pa.Table) -> Iterator[_Request]:
    """Looks up the texts that some rows ask about. The rows must be in text order."""
    if not len(asked):
        return
    documents, record_positions = documents_of(group), asked["record_position"].to_numpy()
    wanted = documents.table.take(
        rows_at(documents, record_positions[np.diff(record_positions, prepend=-1) > 0])
    )
    for batch in _pieces(replace(documents, table=wanted)):
        start, stop = np.searchsorted(
            record_positions, [batch.record_positions[0], batch.record_positions[-1] + 1]
        )
        yield batch, asked[start:stop]


def _undecided(group: Group) -> Iterator[_Request]:
    if group["found"]:
        yield from _requests(group, windows_to_compare(in_text_order(whole_table(group["found"]))))


def _copies(group: Group) -> Iterator[_Request]:
    if found := group["found"] + group.get("windows", []):
        table = pa.concat_tables(batch.table for batch in found)
        yield from _requests(group, in_text_order(table.filter(table["is_copy"])))


def _cuts(request: _Request, unit: Unit, with_hashes: bool) -> Iterator[tuple[int, Rows]]:
    batch, copies = request
    spans = unit.spans(batch, copies)
    if not len(spans.rows):
        return
    characters = spans.in_characters(batch.marked)
    columns = {
        "record_position": batch.record_positions[spans.rows],
        "is_emptied": spans.is_emptied[spans.rows],
        **{
            name: copies[name].take(spans.copies)
            for name in ("first_record_position", "first_source_key")
        },
    }
    names = "start", "end", "first_character", "end_character"
    for name, values in zip(names, (spans.starts, spans.ends, *characters), strict=True):
        columns[name] = values.astype(np.uint32)
    if with_hashes:
        columns["hash"] = spans.hashes(batch.texts)
    yield batch.source_key, Rows(pa.table(columns))


def _all_cuts(batches: Iterable[Rows]) -> pa.Table:
    return whole_table(sorted(batches, key=lambda batch: batch.table["record_position"][0].as_py()))


def _shortened(group: Group) -> Iterator[DocumentBatch]:
    documents = documents_of(group)
    if _SALT in documents.table.column_names:
        documents = replace(documents, table=documents.table.drop_columns(_SALT))
    if group["cuts"]:
        cuts = _all_cuts(group["cuts"])
        lengths = pc.subtract(cuts["end_character"], cuts["first_character"])
        emptied = pc.unique(cuts["record_position"].filter(cuts["is_emptied"]))
        count("passages", len(cuts))
        count("passage_characters", pc.sum(lengths).as_py())
        count("removed", len(emptied))
        count("shortened", pc.count_distinct(cuts["record_position"]).as_py() - len(emptied))
        table = documents.table.filter(
            pc.invert(pc.is_in(documents.table["record_position"], emptied))
        )
        cuts = cuts.select(["record_position", "start", "end"]).filter(
            pc.invert(cuts["is_emptied"])
        )
        documents = _with_cuts_made(replace(documents, table=table), cuts)
    count("kept", len(documents))
    if len(documents):
        yield documents


def _with_cuts_made(documents: DocumentBatch, cuts: pa.Table) -> DocumentBatch:
    if documents.source_split:
        return replace(documents, source_split=with_cuts(documents.source_split, cuts))
    texts = cut(documents.column("text"), documents.table["record_position"].to_numpy(), cuts)
    return DocumentBatch(documents.unloaded().table.append_column("text", texts))


def _tallied(group: Group) -> Iterator[Rows]:
    if group["cuts"]:
        documents, cuts = documents_of(group), _all_cuts(group["cuts"])
        ids = documents.column("id").take(rows_at(documents, cuts["record_position"].to_numpy()))
        starts, ends = (
            cuts[name].cast(pa.int64()) for name in ("first_character", "end_character")
        )
        columns = {
            "hash": cuts["hash"],
            "record_position": cuts["record_position"],
            "id": ids,
            "start": starts,
            "end": ends,
        }
        sums = {"cuts": np.ones(len(cuts), np.int64), "characters": pc.subtract(ends, starts)}
        yield Rows(pa.table(columns | sums))


def _by_first(group: Group) -> Iterator[tuple[int, Rows]]:
    if group["cuts"]:
        documents, cuts = documents_of(group), _all_cuts(group["cuts"])
        ids = documents.column("id").take(rows_at(documents, cuts["record_position"].to_numpy()))
        names = ["first_source_key", "first_character", "end_character", "first_record_position"]
        for source_key, asked in by_source(cuts.select(names).append_column("id", ids), names[0]):
            own = asked.table["id"].dictionary_encode()
            yield source_key, Rows(asked.table.drop_columns("id").append_column("id", own))


def _named(group: Group) -> Iterator[Rows]:
    documents = documents_of(group)
    for batch in group["asked"]:
        start, end, first, ids = batch.table.columns
        first_ids = documents.table["id"].take(rows_at(documents, first.to_numpy()))
        columns = (
            ids.cast(pa.large_string()),
            start.cast(pa.int64()),
            end.cast(pa.int64()),
            first_ids,
        )
        yield Rows(pa.table(columns, RemovedPassage._fields))
