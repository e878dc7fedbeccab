"""Decontaminate: a corpus without the documents that hold a test item."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.shared import Shared

from beam_ssj.decontaminate.item_grams import LeakRule, tokens_of
from beam_ssj.decontaminate.item_index import ItemIndex
from beam_ssj.decontaminate.transforms.items import Items, numbered, read_items
from beam_ssj.decontaminate.transforms.leaked_items import count_by_item, findings_of, shares_of
from beam_ssj.errors import InputError, require_positive
from beam_ssj.fields.access import Field
from beam_ssj.io.read.corpus import INPUT_ORDER, Corpus
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.native.arrays import filtered, pieces, string_buffers
from beam_ssj.rows import Annotation, Document, Leak, LeakedShare, ShortItem
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.metadata import attach
from beam_ssj.steps.own_rows import all_errors, documents_and_rows
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.shuffle import merged
from beam_ssj.steps.transform import Outputs, Transform, with_side_outputs
from beam_ssj.text.tokenizer import Tokenizer
from beam_ssj.text.transforms import (
    BATCH_BYTES,
    OwnTokenizer,
    Stopwords,
    Tokenize,
    TokenizerSettings,
)

DEFAULT_THRESHOLD, DEFAULT_NGRAM, DEFAULT_MIN_WORDS = 0.7, 8, 5

# The rows that stay, packed hits, and errors.
_Searched = tuple[beam.PCollection, beam.PCollection, list[beam.PCollection]]


class Decontaminate(Transform):
    """Drops the rows of "corpus" that hold an item of a test set. Every other key names such a set.

        {"corpus": documents, "gsm8k": questions} | Decontaminate()
        {"corpus": rows, "tests": items} | Decontaminate(ngram=13, any=True, text="body")

    Rows come back whole, and are never shuffled. Each worker holds all the items. With any `with_`
    argument the result is a dict, where they are "kept".

    The corpus may be a stream, and in any window. Each row is then answered as it comes.

    An item of several fields is also found by its first field alone, and with any labels between
    its options.

    Args:
        threshold: the share of an item's distinct n-grams that a row must hold; by default 0.7.
        ngram: an item with fewer words than this must occur whole.
        any: one n-gram is enough.
        min_words: an item with fewer words is not searched for. Two Han characters make a word.
        count_boilerplate: let an instruction that many items share count towards each of them.
        tokenizer, stopwords, encoding, fold_accents, id, text: as for `Tokenize`.
        item_id, item_text: likewise, for the items; by default "id" and "text".
        with_removed: also give "removed", a `Leak` for each item in each row.
        with_annotations: also give "annotations", an `Annotation` for each row that goes.
        with_shares: also give "shares", a `LeakedShare` for each test file or set, and
            "short_items", a `ShortItem` for each that is not searched for.
        with_findings: also give "findings", for `WriteReport`.
        with_errors: go on after a bad row, and give it in "errors".
    """

    def __init__(
        self,
        threshold: Threshold | None = None,
        *,
        ngram: int = DEFAULT_NGRAM,
        any: bool = False,
        min_words: int = DEFAULT_MIN_WORDS,
        count_boilerplate: bool = False,
        tokenizer: str | OwnTokenizer = "words",
        stopwords: Stopwords = None,
        encoding: str = "utf-8",
        fold_accents: bool = False,
        id: Field | None = None,
        text: Field | None = None,
        item_id: Field | None = None,
        item_text: Field | None = None,
        with_removed: bool = False,
        with_annotations: bool = False,
        with_shares: bool = False,
        with_findings: bool = False,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        require_positive("min_words", min_words)
        if any and threshold is not None:
            raise InputError("--any asks for one n-gram, so a threshold has no use with it")
        share = Similarity.parse(
            "containment", DEFAULT_THRESHOLD if threshold is None else threshold
        )
        least = Fraction(0) if any else share.threshold
        self._rule = LeakRule(ngram, least, min_words, count_boilerplate)
        tokenize = Tokenize(
            tokenizer,
            ngram=ngram,
            stopwords=stopwords,
            encoding=encoding,
            fold_accents=fold_accents,
            id=id,
            text=text,
        ).viewing("text")  # a leak in a system message is a leak
        self._settings, self._fields = tokenize.settings._replace(ngram=1), tokenize.fields
        self._item_fields = replace(self._fields, id=item_id, text=item_text)
        self._with_removed, self._with_annotations = with_removed, with_annotations
        self._with_shares, self._with_errors = with_shares, with_errors
        self._with_findings = with_findings

    def expand(self, given: Mapping[str, beam.PCollection]) -> beam.PCollection | Outputs:
        if not isinstance(given, Mapping) or "corpus" not in given or len(given) < 2:
            raise InputError("Decontaminate takes {'corpus': ..., 'any name': test items, ...}")
        for name, rows in given.items():
            if name != "corpus" or not isinstance(rows, beam.PCollection):
                require_global_window(rows, f"Decontaminate, for {name!r},")
        is_stream = not (given["corpus"].is_bounded and given["corpus"].windowing.is_default())
        if is_stream and (self._with_shares or self._with_findings):
            raise InputError(
                "with_shares and with_findings need the whole corpus, not a stream or windows: "
                "use with_removed"
            )
        settings, rule, skip = self._settings, self._rule, self._with_errors
        test_sets, bad_items = zip(
            *(
                read_items(rows, name, self._item_fields, settings, rule, skip)
                for name, rows in given.items()
                if name != "corpus"
            ),
            strict=True,
        )
        items = merged(test_sets, "AllItems")
        search = SideInput(items, partial(_shared_search, Shared(), settings, rule))
        search_in = self._row_by_row if is_stream else self._in_batches
        kept, hits, bad_rows = search_in(given["corpus"], search)
        outputs = Outputs(kept=attach(kept, settings.upstream))
        if self._with_removed:
            outputs["removed"] = _as_rows(hits | "Leaks" >> map_batches(_leaks), Leak)
        if self._with_annotations:
            outputs["annotations"] = _as_rows(
                hits | "Best" >> map_batches(_annotations), Annotation
            )
        if self._with_shares or self._with_findings:
            tables = items | "ItemTables" >> map_batches(lambda batch: [Rows(batch.table)])
            counted = count_by_item(tables, hits)
        if self._with_shares:
            outputs["shares"] = _as_rows(counted | "Shares" >> map_batches(shares_of), LeakedShare)
            outputs["short_items"] = _as_rows(
                items | "Short" >> map_batches(_short_items), ShortItem
            )
        if self._with_findings:
            outputs["findings"] = counted | "Findings" >> map_batches(
                findings_of, self._described()
            )
        if self._with_errors:
            outputs["errors"] = all_errors(kept.pipeline, [*bad_rows, *bad_items])
        return outputs if len(outputs) > 1 else kept

    def _in_batches(self, rows: beam.PCollection, search: SideInput) -> _Searched:
        corpus = Corpus(rows, "corpus", self._fields, INPUT_ORDER, self._with_errors)
        some = corpus.lookup.batches | "Pieces" >> map_batches(_pieces)
        results = some | "Search" >> map_batches(_searched, search, threads=True)
        kept = corpus.restored(
            results | "Kept" >> map_batches(lambda result: filter(len, [result.kept]))
        )
        return kept, results | "Hits" >> map_batches(lambda result: result.hits), corpus.errors

    def _row_by_row(self, rows: beam.PCollection, search: SideInput) -> _Searched:
        """Batches and threads would hold rows back, and forget their times and windows."""
        checked, errors = documents_and_rows(rows, "corpus", self._fields, self._with_errors)
        step, row_type = map_batches(_searched_row, search), rows.element_type or Any
        hits, kept = with_side_outputs(checked, "Search", step, hits=Packed, kept=row_type)
        if self._with_errors:  # They share a collection with the test sets' errors.
            errors |= "ErrorsOfAllWindows" >> beam.WindowInto(GlobalWindows())
        return kept, hits, [errors]

    def _described(self) -> list[tuple[str, str]]:
        rule = self._rule
        return [
            ("threshold", f"{float(rule.threshold):g}" if rule.threshold else "any one n-gram"),
            *self._settings._replace(ngram=rule.ngram).described(),
            ("min_words", str(rule.min_words)),
            ("count_boilerplate", str(rule.count_boilerplate)),
        ]


def _as_rows(batches: beam.PCollection, row_type: type) -> beam.PCollection:
    label = f"Unpack{row_type.__name__}"
    if batches.is_bounded and batches.windowing.is_default():
        return batches | label >> to_rows(row_type)
    # The direct runner, which runs streams in tests, cannot hand on Beam's batches.
    rows = map_batches(lambda batch: batch.rows(row_type))
    return batches | label >> rows.with_output_types(row_type)


def _pieces(documents: DocumentBatch) -> Iterator[DocumentBatch]:
    for batch in documents.loaded():
        table = batch.table.combine_chunks()
        for start, stop in pieces(string_buffers(table["text"].chunk(0))[1], BATCH_BYTES):
            yield replace(batch, table=table[start:stop])


class _Search:
    """What a worker holds to search documents: all the items, their index and the tokenizer."""

    def __init__(self, parts: Iterable[Items], settings: TokenizerSettings, rule: LeakRule) -> None:
        listed = list(parts)
        self.items = numbered(part.table for part in listed).select(["item_id", "source", "item"])
        test_sets = self.items["source"].chunk(0).dictionary_encode().indices.to_numpy()
        self.index = ItemIndex([part.grams for part in listed], test_sets.astype(np.int64), rule)
        self.tokenizer: Tokenizer = settings.load()


def _shared_search(
    shared: Shared, settings: TokenizerSettings, rule: LeakRule, parts: Iterable[Items]
) -> Any:
    return shared.acquire(lambda: _Search(parts, settings, rule))


class _Result(NamedTuple):
    kept: DocumentBatch
    hits: list[Rows]  # item_id, source, item, id, row and coverage; a document's are together


def _searched(batch: DocumentBatch, search: _Search) -> Iterator[Any]:
    stays, hits = np.ones(len(batch), bool), []
    for words in tokens_of(search.tokenizer, batch.column("text")):
        count("empty_documents", np.count_nonzero(np.diff(words.offsets) == 0))
        for rows, items, coverage in search.index.hits(words):
            if len(rows):
                stays[rows] = False
                table = search.items.take(items).append_column("id", batch.table["id"].take(rows))
                table = table.append_column("row", [rows]).append_column("coverage", [coverage])
                hits.append(Rows(table))
    kept = replace(batch, table=filtered(batch.table, stays))
    count("documents", len(batch))
    count("kept", len(kept))
    count("removed", (len(batch) - len(kept)))
    yield _Result(kept, hits)


def _searched_row(checked: tuple[Document, Any], search: _Search) -> Iterator[Any]:
    (result,) = _searched(DocumentBatch.from_rows([checked[0]], Document), search)
    yield from result.hits or [TaggedOutput("kept", checked[1])]


def _leaks(hits: Rows) -> Iterator[Rows]:
    yield Rows(hits.table.select(Leak._fields))


def _annotations(hits: Rows) -> Iterator[Rows]:
    """Annotates each document, whose cluster is itself and the items that it holds."""
    ranked = hits.table.sort_by([("coverage", "descending"), ("item", "ascending")])
    rows, counts = pc.value_counts(ranked["row"]).flatten()
    best = ranked.select(["id", "item_id", "coverage"]).take(pc.index_in(rows, ranked["row"]))
    yield Rows(pa.table([*best.columns, pc.add(counts, 1)], Annotation._fields))


def _short_items(items: Items) -> Iterator[Rows]:
    yield Rows(items.table.filter(items.table["is_short"]).select(ShortItem._fields))
