"""Deduplicate: a corpus without its near-duplicates."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Keep, Preference
from beam_ssj.dedup.transforms.corpus import Corpus
from beam_ssj.dedup.transforms.identical import identical_matches
from beam_ssj.dedup.transforms.verdicts import (
    facts_of,
    find_verdicts,
    removals_of,
    with_similarities,
)
from beam_ssj.errors import InputError, require_choice
from beam_ssj.index.transforms.pinned import IndexPath, Pinned, given_settings
from beam_ssj.index.transforms.screening import Screening, add_kept
from beam_ssj.io.read.bad_records import Check
from beam_ssj.join.measures import Threshold
from beam_ssj.join.transforms.pairwise_join import Matched, Needs
from beam_ssj.lsh.banding import DEFAULT_RECALL
from beam_ssj.matching.report import JoinFindings
from beam_ssj.matching.transforms.report_figures import gather_findings
from beam_ssj.matching.transforms.similarity_join import METHODS as JOIN_METHODS
from beam_ssj.matching.transforms.similarity_join import SimilarityJoin
from beam_ssj.rows import Annotation, RemovedDocument
from beam_ssj.text.transforms import OwnTokenizer, Stopwords, Tokenize, split_documents
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.fields import FIELD_PREFIX, Field
from beam_ssj.wiring.inputs import Collections, collections_of, sides_of
from beam_ssj.wiring.lineage import annotate, notes_on
from beam_ssj.wiring.own_rows import all_errors
from beam_ssj.wiring.shuffle import flat_map, merged, once
from beam_ssj.wiring.threaded import in_threads
from beam_ssj.wiring.transform import Outputs, Transform

METHODS = (*JOIN_METHODS, "identical")
_WITH_SIMILARITIES = {"removed", "annotations"}


class Deduplicate(Transform):
    """Keeps one row of each cluster of similar ones, and all that resemble no other.

        documents | Deduplicate(0.8, ngram=5)
        rows | Deduplicate(0.8, id="url", text="body", keep=lambda row: row["score"])

    Rows come back whole. On `{"left": corpus, "right": reference}` it keeps what resembles nothing
    in the reference. With any `with_` argument the result is a dict, where they are "kept".

    Args:
        threshold, measure, recall, seed, num_shards: as for `SimilarityJoin`.
        method: one of that join's, or "identical" for texts that are the same byte for byte.
        join: a `SimilarityJoin` to use in place of all these.
        tokenizer, ngram, stopwords, fold_accents, id, text: as for `Tokenize`. The tokenizer may
            also be a `Tokenize`, in place of the first four.
        keep: "first", "longest", "shortest", "max:FIELD", "min:FIELD", a function of the row whose
            largest value stays, or a list of these for ties. First is in input order for the rows
            of `ReadDocuments`, and otherwise by id.
        no_chains: remove a row only if it matches one that is kept.
        index: the folder of a stored index. Rows that match a document in it go first. Its
            settings then replace the defaults, which are Jaccard 0.8 on single words.
        update: add the rows that stay to that index.
        with_removed: also give "removed", a `RemovedDocument` for each row that goes.
        with_annotations: also give "annotations", an `Annotation` for each row with a duplicate.
        with_errors: go on after a bad row, and give it in "errors".
        with_findings: also give "findings", for `WriteReport`.
    """

    def __init__(
        self,
        threshold: Threshold | None = None,
        measure: str | None = None,
        *,
        method: str = "prefix",
        recall: float = DEFAULT_RECALL,
        tokenizer: str | OwnTokenizer | Tokenize | None = None,
        ngram: int | None = None,
        stopwords: Stopwords = None,
        keep: Keep = "first",
        with_removed: bool = False,
        id: Field | None = None,
        text: Field | None = None,
        fold_accents: bool | None = None,
        no_chains: bool = False,
        seed: int = 0,
        num_shards: int | None = None,
        join: SimilarityJoin | None = None,
        index: IndexPath | None = None,
        update: bool = False,
        with_annotations: bool = False,
        with_errors: bool = False,
        with_findings: bool = False,
    ) -> None:
        super().__init__()
        require_choice("method", method, METHODS)
        self._index, self._update = None if index is None else Pinned.latest(index), update
        if self._index and (method != "prefix" or with_findings):
            raise InputError(
                "an index has no use with another method than prefix, or with findings"
            )
        if update and not self._index:
            raise InputError("--update (update=True) needs an index to add to")
        settings = given_settings(
            threshold=threshold,
            measure=measure,
            tokenizer=tokenizer,
            ngram=ngram,
            stopwords=stopwords,
            fold_accents=fold_accents,
        )
        if self._index:
            settings = self._index.completed(settings)
        threshold, measure = settings.pop("threshold", 0.8), settings.pop("measure", "jaccard")
        if not isinstance(tokenizer, Tokenize):
            tokenizer = Tokenize(**settings)
        self._settings, own = tokenizer.settings, tokenizer.fields
        self._join = join
        if method == "identical":
            self._join, own = None, replace(own, split=None)
        elif join is None:
            self._join = SimilarityJoin(
                threshold, measure, method=method, recall=recall, seed=seed, num_shards=num_shards
            )
        self._fields = replace(own, id=id or own.id, text=text or own.text)
        self._preference, self._no_chains = Preference(keep), no_chains
        asked = {
            "removed": with_removed,
            "annotations": with_annotations,
            "errors": with_errors,
            "findings": with_findings,
        }
        self._asked = {name for name, is_asked in asked.items() if is_asked}

    def expand(self, given: Collections) -> beam.PCollection | Outputs:
        sides, skip = sides_of(given, "Deduplicate"), "errors" in self._asked
        corpora = {
            name: Corpus(
                side, name, self._fields, None if name == "Right" else self._preference, skip
            )
            for name, side in sides.items()
        }
        corpus = next(iter(corpora.values()))
        facts = corpus.shelves.batches | "Facts" >> in_threads(facts_of, self._preference)
        if self._index:
            matched, verdicts = self._against_index(corpora, facts, self._index)
        else:
            matched = self._matches(corpora)
            verdicts = find_verdicts(facts, matched, self._preference, self._no_chains)
        removals = verdicts | "Removals" >> flat_map(removals_of)
        outputs = Outputs(kept=corpus.without(removals))
        if self._preference.fields:
            annotate(outputs.kept, Check(_require_fields(facts, self._preference.fields)))
        if self._index and self._update:
            checks = notes_on(outputs.kept, Check)
            annotate(
                outputs.kept, add_kept(corpus.rest(removals, "Additions"), self._index, checks)
            )
        if self._asked & _WITH_SIMILARITIES:
            if self._join and not (matched.two_sided or self._no_chains):
                verdicts = with_similarities(verdicts, matched)
            outputs["annotations"] = verdicts | "UnpackAnnotations" >> beam.ParDo(
                Unpack(Annotation)
            )
            annotate(outputs.annotations, *notes_on(outputs.kept, Check))
            removed = verdicts | "Removed" >> flat_map(_as_removed)
            outputs["removed"] = removed | "UnpackRemoved" >> beam.ParDo(Unpack(RemovedDocument))
        if skip:
            outputs["errors"] = all_errors(
                facts.pipeline, [bad for each in corpora.values() for bad in each.errors]
            )
        if "findings" in self._asked:
            batches = {name: each.shelves.batches for name, each in corpora.items()}
            outputs["findings"] = _with_tallies(
                gather_findings(matched, batches, self._described()), facts, removals
            )
        if not self._asked:
            return outputs.kept
        return Outputs(
            {name: each for name, each in outputs.items() if name in {"kept", *self._asked}}
        )

    def _matches(self, sides: dict[str, Corpus]) -> Matched:
        if self._join is None:
            return identical_matches({name: each.shelves.batches for name, each in sides.items()})
        sets = {
            name: split_documents(each.documents, name, self._settings)
            for name, each in sides.items()
        }
        return self._join.matches(collections_of(sets), self._needs(len(sides) == 2))

    def _needs(self, two_sided: bool) -> Needs:
        has_chains = not (two_sided or self._no_chains)
        return Needs(
            spanning=has_chains and "findings" not in self._asked,
            sets=has_chains and bool(self._asked & _WITH_SIMILARITIES),
        )

    def _against_index(
        self, sides: dict[str, Corpus], facts: beam.PCollection, index: Pinned
    ) -> tuple[Matched, beam.PCollection]:
        """The matches among those that match nothing in the index, and the verdicts on all."""
        corpus, *reference = sides.values()
        if reference or self._join is None:
            raise InputError("with an index, Deduplicate takes one collection")
        screening = Screening(corpus.shelves.batches, index, self._join.similarity, self._update)
        settled = find_verdicts(facts, screening.matched, self._preference, False)
        sets = split_documents(corpus.rest(settled, "Unmatched"), "", self._settings, counted=False)
        matched = self._join.matches(sets, self._needs(False))
        verdicts = find_verdicts(
            screening.marked(partial(facts_of, preference=self._preference)),
            matched,
            self._preference,
            self._no_chains,
        )
        return matched, merged([settled, verdicts], "AllVerdicts")

    def _described(self) -> list[tuple[str, str]]:
        matching = (
            [*self._join.described(), *self._settings.described()]
            if self._join
            else [("method", "identical")]
        )
        return [
            *matching,
            ("keep", str(self._preference)),
            ("chains", "no" if self._no_chains else "yes"),
        ]


def _as_removed(verdicts: Rows) -> Iterator[Rows]:
    for gone in removals_of(verdicts):
        yield Rows(
            gone.table.select(Annotation._fields[:3]).rename_columns(RemovedDocument._fields)
        )


def _require_fields(facts: beam.PCollection, fields: tuple[str, ...]) -> beam.PCollection:
    def present(rows: Rows) -> Iterator[set[str]]:
        yield {name for name in fields if pc.max(rows.table[FIELD_PREFIX + name]).as_py()}

    def check(found: list[set[str]]) -> list[Any]:
        for name in sorted(set(fields).difference(*found)) if found else ():
            raise InputError(f"no record has the field {name!r}, which keep names")
        return []

    return once(
        facts.pipeline, "RequireFields", check, Once(facts | "FieldsPresent" >> flat_map(present))
    )


def _with_tallies(
    findings: beam.PCollection, facts: beam.PCollection, removals: beam.PCollection
) -> beam.PCollection:
    def by_file(rows: Rows) -> Iterator[dict[str, int]]:
        yield dict(
            zip(
                *(each.to_pylist() for each in pc.value_counts(rows.table["file"]).flatten()),
                strict=True,
            )
        )

    def total(parts: Iterable[dict[str, int]]) -> Counter[str]:
        counts = Counter[str]()
        for part in parts:
            counts.update(part)
        return counts

    def complete(
        found: JoinFindings, read: Counter[str], gone: Counter[str]
    ) -> Iterator[JoinFindings]:
        yield found._replace(by_file=[(name, count, gone[name]) for name, count in read.items()])

    tallies = [
        Once(rows | f"{name}ByFile" >> flat_map(by_file), total)
        for name, rows in (("Read", facts), ("Gone", removals))
    ]
    return findings | "AddTallies" >> flat_map(complete, *tallies)
