"""Decontaminate: a corpus without the documents that hold a test item."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.utils.shared import Shared

from beam_ssj.decontaminate.leaks import ItemGrams, ItemIndex, LeakRule, item_grams, words_of
from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.transforms.corpus import Corpus
from beam_ssj.errors import InputError, require_positive
from beam_ssj.ids import id_ranks
from beam_ssj.io.storage.files import Location, Source
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.native.arrays import Array, filtered, groups, pieces, string_buffers
from beam_ssj.rows import Annotation, Leak, LeakedShare, ShortItem
from beam_ssj.text.tokenizer import Tokenizer
from beam_ssj.text.transforms import BATCH_BYTES, Stopwords, Tokenize, TokenizerSettings
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import Count
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.fields import Field
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.own_rows import all_errors
from beam_ssj.wiring.shuffle import flat_map, for_each_group, merged, once, require_global_window
from beam_ssj.wiring.threaded import in_threads
from beam_ssj.wiring.transform import Outputs, Transform

DEFAULT_THRESHOLD, DEFAULT_NGRAM, DEFAULT_MIN_WORDS = 0.7, 8, 5
_ITEMS_A_GROUP = 1 << 14


class Decontaminate(Transform):
    """Drops the rows of "corpus" that hold an item of a test set. Every other key names such a set.

        {"corpus": documents, "gsm8k": questions} | Decontaminate()
        {"corpus": rows, "tests": items} | Decontaminate(ngram=13, any=True, text="body")

    Rows come back whole, and are never shuffled. Each worker holds all the items. With any `with_`
    argument the result is a dict, where they are "kept".

    Args:
        threshold: the share of an item's distinct n-grams that a row must hold; by default 0.7.
        ngram: an item with fewer words than this must occur whole.
        any: one n-gram is enough.
        min_words: an item with fewer words is not searched for.
        tokenizer, stopwords, encoding, fold_accents, id, text: as for `Tokenize`.
        item_id, item_text: likewise, for the items; by default "id" and "text".
        with_removed: also give "removed", a `Leak` for each item in each row.
        with_annotations: also give "annotations", an `Annotation` for each row that goes.
        with_shares: also give "shares", a `LeakedShare` for each test file or set, and
            "short_items", a `ShortItem` for each that is not searched for.
        with_errors: go on after a bad row, and give it in "errors".
    """

    def __init__(
        self,
        threshold: Threshold | None = None,
        *,
        ngram: int = DEFAULT_NGRAM,
        any: bool = False,
        min_words: int = DEFAULT_MIN_WORDS,
        tokenizer: str = "words",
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
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        require_positive("min_words", min_words)
        if any and threshold is not None:
            raise InputError("--any asks for one n-gram, so a threshold has no use with it")
        share = Similarity.parse(
            "containment", DEFAULT_THRESHOLD if threshold is None else threshold
        )
        self._rule = LeakRule(ngram, Fraction(0) if any else share.threshold, min_words)
        tokenize = Tokenize(
            tokenizer,
            ngram=ngram,
            stopwords=stopwords,
            encoding=encoding,
            fold_accents=fold_accents,
            id=id,
            text=text,
        )
        self._settings, self._fields = tokenize.settings._replace(ngram=1), tokenize.fields
        self._item_fields = replace(self._fields, id=item_id, text=item_text)
        self._with_removed, self._with_annotations = with_removed, with_annotations
        self._with_shares, self._with_errors = with_shares, with_errors

    def expand(self, given: Mapping[str, beam.PCollection]) -> beam.PCollection | Outputs:
        if not isinstance(given, Mapping) or "corpus" not in given or len(given) < 2:
            raise InputError("Decontaminate takes {'corpus': ..., 'any name': test items, ...}")
        for rows in given.values():
            require_global_window(rows, "Decontaminate")
        corpora = {
            name: Corpus(
                rows,
                name,
                self._fields if name == "corpus" else self._item_fields,
                Preference("first"),
                self._with_errors,
            )
            for name, rows in given.items()
        }
        corpus, settings, rule = corpora["corpus"], self._settings, self._rule
        items = merged(
            [
                each.shelves.batches | f"Grams{name}" >> in_threads(_items, name, settings, rule)
                for name, each in corpora.items()
                if name != "corpus"
            ],
            "AllItems",
        )
        search = Once(items, partial(_shared_search, Shared(), settings, rule))
        some = corpus.shelves.batches | "Pieces" >> flat_map(_pieces)
        results = some | "Search" >> in_threads(_searched, search)
        kept = corpus.restored(
            results | "Kept" >> flat_map(lambda result: filter(len, [result.kept]))
        )
        files = [Source([settings.stopwords])] if isinstance(settings.stopwords, Location) else []
        outputs = Outputs(kept=annotate(kept, settings, *files))
        hits = results | "Hits" >> flat_map(lambda result: result.hits)
        if self._with_removed:
            outputs["removed"] = _as_rows(hits | "Leaks" >> flat_map(_leaks), Leak)
        if self._with_annotations:
            outputs["annotations"] = _as_rows(hits | "Best" >> flat_map(_annotations), Annotation)
        if self._with_shares:
            outputs["shares"] = _as_rows(_shares(items, hits), LeakedShare)
            outputs["short_items"] = _as_rows(items | "Short" >> flat_map(_short_items), ShortItem)
        if self._with_errors:
            errors = [bad for each in corpora.values() for bad in each.errors]
            outputs["errors"] = all_errors(kept.pipeline, errors)
        return outputs if len(outputs) > 1 else kept


def _as_rows(batches: beam.PCollection, row_type: type) -> beam.PCollection:
    return batches | f"Unpack{row_type.__name__}" >> beam.ParDo(Unpack(row_type))


class _Items(NamedTuple):
    names: pa.Table  # item_id, source, place and words
    grams: ItemGrams


def _pieces(documents: DocumentBatch) -> Iterator[DocumentBatch]:
    for batch in documents.loaded():
        table = batch.table.combine_chunks()
        for start, stop in pieces(string_buffers(table["text"].chunk(0))[1], BATCH_BYTES):
            yield replace(batch, table=table[start:stop])


def _items(
    documents: DocumentBatch, name: str, settings: TokenizerSettings, rule: LeakRule
) -> Iterator[Any]:
    tokenizer = settings.load()
    for batch in _pieces(documents):
        sources = batch.files().fill_null(name)
        names = pa.table(
            {"item_id": batch.table["id"], "source": sources, "place": batch.table["place"]}
        )
        for words in words_of(tokenizer, batch.column("text")):
            grams = item_grams(words, rule)
            yield Count("items", len(words))
            yield Count("short_items", np.count_nonzero(grams.sizes == 0))
            yield _Items(
                names.take(words.ids).append_column("words", [np.diff(words.offsets)]), grams
            )


class _Search:
    """Items are numbered alike on every worker, in whatever order they arrive."""

    def __init__(
        self, parts: Iterable[_Items], settings: TokenizerSettings, rule: LeakRule
    ) -> None:
        listed = list(parts)
        if not listed:
            raise InputError("the test sets have no items")
        names = pa.concat_tables(part.names for part in listed).combine_chunks()
        keys = names.drop_columns("item_id").append_column("rank", [id_ranks(names["item_id"])])
        order = pc.sort_indices(keys, [(name, "ascending") for name in ("source", "place", "rank")])
        self.items = names.select(["item_id", "source"]).append_column(
            "item", [np.argsort(np.asarray(order))]
        )
        self.index = ItemIndex([part.grams for part in listed], rule)
        self.tokenizer: Tokenizer = settings.load()


def _shared_search(
    shared: Shared, settings: TokenizerSettings, rule: LeakRule, parts: Iterable[_Items]
) -> Any:
    return shared.acquire(lambda: _Search(parts, settings, rule))


class _Result(NamedTuple):
    kept: DocumentBatch
    hits: list[Rows]  # item_id, source, item, id and coverage; all of a document's are together


def _searched(batch: DocumentBatch, search: _Search) -> Iterator[Any]:
    stays, hits = np.ones(len(batch), bool), []
    for words in words_of(search.tokenizer, batch.column("text")):
        yield Count("empty_documents", np.count_nonzero(np.diff(words.offsets) == 0))
        for rows, items, coverage in search.index.hits(words):
            if len(rows):
                stays[rows] = False
                table = search.items.take(items).append_column("id", batch.table["id"].take(rows))
                hits.append(Rows(table.append_column("coverage", [coverage])))
    kept = replace(batch, table=filtered(batch.table, stays))
    yield Count("documents", len(batch))
    yield Count("kept", len(kept))
    yield Count("removed", len(batch) - len(kept))
    yield _Result(kept, hits)


def _leaks(hits: Rows) -> Iterator[Rows]:
    yield Rows(hits.table.select(Leak._fields))


def _annotations(hits: Rows) -> Iterator[Rows]:
    """A document's cluster is itself and the items that it holds."""
    ranked = hits.table.sort_by([("coverage", "descending"), ("item", "ascending")])
    ids, counts = pc.value_counts(ranked["id"]).flatten()
    best = ranked.select(["id", "item_id", "coverage"]).take(pc.index_in(ids, ranked["id"]))
    yield Rows(pa.table([*best.columns, pc.add(counts, 1)], Annotation._fields))


def _short_items(items: _Items) -> Iterator[Rows]:
    yield Rows(items.names.select(ShortItem._fields).filter(items.grams.sizes == 0))


def _shares(items: beam.PCollection, hits: beam.PCollection) -> beam.PCollection:
    leaked = for_each_group(
        hits | "ByItem" >> flat_map(_by_item, keyed=True), "Leaked", _count_leaked
    )
    tallies = merged([items | "CountItems" >> flat_map(_count_items), leaked], "Tallies")
    return once(items.pipeline, "Shares", _added_up, Once(tallies))


def _tally(sources: pa.ChunkedArray, kind: str) -> Counter[tuple[str, str]]:
    return Counter(
        {(each["values"], kind): each["counts"] for each in pc.value_counts(sources).to_pylist()}
    )


def _distinct(items: pa.Table) -> tuple[pa.Table, Array]:
    numbers, rows = np.unique(items["item"].to_numpy(), return_index=True)
    return items.select(["item", "source"]).take(rows), numbers


def _by_item(hits: Rows) -> Iterator[tuple[int, Rows]]:
    items, numbers = _distinct(hits.table)
    for group, rows in groups(numbers // _ITEMS_A_GROUP):
        yield group, Rows(items.take(rows))


def _count_leaked(batches: Iterable[Rows]) -> Iterator[Counter[tuple[str, str]]]:
    sources: dict[int, str] = {}
    for batch in batches:
        sources.update(zip(*(each.to_pylist() for each in batch.table.columns), strict=True))
    yield Counter((source, "leaked") for source in sources.values())


def _count_items(items: _Items) -> Iterator[Counter[tuple[str, str]]]:
    sources = items.names["source"]
    yield _tally(sources, "items") + _tally(sources.filter(items.grams.sizes == 0), "short")


def _added_up(tallies: list[Counter[tuple[str, str]]]) -> Iterator[Rows]:
    total = sum(tallies, Counter[tuple[str, str]]())
    shares = [
        LeakedShare(source, *(total[source, kind] for kind in LeakedShare._fields[1:]))
        for source in sorted({source for source, _ in total})
    ]
    yield Rows.from_rows(shares, LeakedShare)
