"""Deduplicate: a corpus without its near-duplicates."""

import apache_beam as beam

from beam_ssj.dedup.keep import Keep, Preference
from beam_ssj.dedup.transforms.against_index import decide_against_index
from beam_ssj.dedup.transforms.deciding import (
    Policy,
    decide_sets,
    rank_keys,
    reference_ids,
)
from beam_ssj.dedup.transforms.decisions import as_removed, clustered, removals_of
from beam_ssj.dedup.transforms.findings import Caption, gather_findings
from beam_ssj.dedup.transforms.identical import decide_identical
from beam_ssj.dedup.transforms.streaming import Streaming
from beam_ssj.dedup.transforms.windows import DeduplicateWindow
from beam_ssj.dedup.transforms.within import Seconds
from beam_ssj.errors import InputError, require_choice
from beam_ssj.fields.access import Field
from beam_ssj.fields.groups import GroupBy
from beam_ssj.index.transforms.pinned import IndexPath, Pinned
from beam_ssj.index.transforms.screening import add_kept
from beam_ssj.io.read.corpus import Corpus
from beam_ssj.io.read.required_fields import field_check
from beam_ssj.io.read.windowed_corpus import WindowedCorpus
from beam_ssj.join.measures import Threshold
from beam_ssj.join.transforms.comparison import (
    OF_TOKENIZE,
    Comparison,
    given_settings,
    refuse_beside,
)
from beam_ssj.join.transforms.similarity_join import METHODS as JOIN_METHODS
from beam_ssj.join.transforms.similarity_join import SimilarityJoin
from beam_ssj.rows import Annotation, RemovedDocument
from beam_ssj.steps.batches import to_rows
from beam_ssj.steps.inputs import Collections, Sides, sides_of
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.metadata import Upstream, attach, metadata_of
from beam_ssj.steps.own_rows import all_errors
from beam_ssj.steps.transform import Outputs, Transform
from beam_ssj.steps.windows import needs_windows, require_whole_windows
from beam_ssj.text.transforms import (
    OwnTokenizer,
    Stopwords,
    Tokenize,
    packed_tokens,
    split_documents,
)

METHODS = (*JOIN_METHODS, "identical")


class Deduplicate(Transform):
    """Removes each row that has a duplicate which stays, and is alike in its own content.

        documents | Deduplicate()
        rows | Deduplicate(0.9, id="url", text="body", keep=lambda row: row["score"])
        events | Deduplicate(within=600, id="event_id", text="body", group_by="tenant")

    Rows come back whole. On `{"left": corpus, "right": reference}` it keeps what has no duplicate
    in the reference. With any `with_` argument the result is a dict, where they are "kept".
    In fixed and session windows, each window is decided as a batch of its rows would be.

    Args:
        threshold, measure, recall, seed, num_shards: as for `SimilarityJoin`.
        method: one of that join's, or "identical" for texts that are the same byte for byte.
        join: a `SimilarityJoin` to use in place of all these.
        tokenizer, ngram, stopwords, fold_accents, id, text: as for `Tokenize`, but by default
            shingles of 5 "symbols". The tokenizer may also be a `Tokenize`, in place of the first
            four.
        keep: "first", "longest", "shortest", "max:FIELD", "min:FIELD", a function of the row whose
            largest value stays, or a list of these for ties. First is in input order for the rows
            of `ReadDocuments`, and otherwise by id.
        no_chains: if false, keep only one of all the rows that a chain of duplicates connects.
        count_boilerplate: let text that many unrelated rows share, such as a licence, make them
            duplicates. By default a pair must reach the threshold without that text too.
        index: the folder of a stored index. Rows with a duplicate in it go first. Its settings
            then replace the defaults.
        update: add the rows that stay to that index.
        within: for a stream. In order of event time, then id, a row goes if it matches a kept row
            that is at most this many seconds earlier. Late rows stay. Boilerplate counts, unless
            there is an index to find it in.
        group_by: a field, a function of the row, or a list of these. Only rows that agree in them
            are compared.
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
        method: str | None = None,
        recall: float | None = None,
        tokenizer: str | OwnTokenizer | Tokenize | None = None,
        ngram: int | None = None,
        stopwords: Stopwords = None,
        keep: Keep = "first",
        with_removed: bool = False,
        id: Field | None = None,
        text: Field | None = None,
        fold_accents: bool | None = None,
        no_chains: bool = True,
        count_boilerplate: bool | None = None,
        seed: int | None = None,
        num_shards: int | None = None,
        join: SimilarityJoin | None = None,
        index: IndexPath | None = None,
        update: bool = False,
        within: Seconds | None = None,
        group_by: GroupBy = None,
        with_annotations: bool = False,
        with_errors: bool = False,
        with_findings: bool = False,
    ) -> None:
        super().__init__()
        require_choice("method", method, METHODS)
        self._streaming = Streaming.of(
            within,
            group_by,
            keep=keep,
            no_chains=no_chains,
            count_boilerplate=count_boilerplate,
            method=method,
            recall=recall,
            seed=seed,
            num_shards=num_shards,
            join=join,
            index=index,
            update=update,
            with_annotations=with_annotations,
            with_findings=with_findings,
        )
        of_join = given_settings(method=method, recall=recall, seed=seed, num_shards=num_shards)
        given = given_settings(
            threshold=threshold,
            measure=measure,
            tokenizer=tokenizer,
            ngram=ngram,
            stopwords=stopwords,
            fold_accents=fold_accents,
            count_boilerplate=count_boilerplate,
            id=id,
            text=text,
        )
        _refuse_ignored(tokenizer, join, index)
        if join is not None:
            refuse_beside("a join", given | of_join, "threshold", "measure", *of_join)
            given |= {"threshold": join.similarity.threshold, "measure": join.similarity.measure}
        if method == "identical":
            unused = "threshold", "measure", "recall", "seed", "num_shards", *OF_TOKENIZE
            refuse_beside("the method identical", given | of_join, *unused)
            given["threshold"] = 1
        self._index, self._update = None if index is None else Pinned.latest(index), update
        if self._index and (method not in (None, "prefix") or with_findings):
            raise InputError(
                "an index has no use with another method than prefix, or with findings"
            )
        if update and not self._index:
            raise InputError("--update (update=True) needs an index to add to")
        self._comparison = Comparison.of(self._index.completed(given) if self._index else given)
        similarity, self._join = self._comparison.similarity, join
        if join is None and method != "identical":
            self._join = SimilarityJoin(similarity.threshold, similarity.measure, **of_join)
        asked = {
            "removed": with_removed,
            "annotations": with_annotations,
            "errors": with_errors,
            "findings": with_findings,
        }
        self._asked = [name for name, is_asked in asked.items() if is_asked]
        with_similarities = with_removed or with_annotations or with_findings
        self._policy = Policy(Preference(keep), not no_chains, with_similarities)

    def expand(self, given: Collections) -> beam.PCollection | Outputs:
        if self._streaming.takes(given):
            return self._streaming.apply(given, self._comparison, self._index, self._asked)
        in_windows = needs_windows(given) and not self._index
        sides = sides_of(given, "Deduplicate", in_windows)
        preference, groups = self._policy.preference, self._streaming.groups
        if len(sides) == 2 and (self._index or preference.rules != ["first"]):
            raise InputError(
                "keep and index have no use with a reference, which removes every match"
            )
        if in_windows:
            return self._in_windows(sides)
        fields, skip = self._comparison.fields, "errors" in self._asked
        corpora = {
            name: Corpus(side, name, fields, None if name == "Right" else preference, skip, groups)
            for name, side in sides.items()
        }
        corpus = next(iter(corpora.values()))
        batches, with_findings = corpus.lookup.batches, "findings" in self._asked
        keys = None  # The method identical and an index make their own as they go.
        if with_findings or (self._join and not self._index):
            step = map_batches(rank_keys, preference, with_findings, threads=True)
            keys = batches | "RankKeys" >> step
        decisions, boilerplate = self._decisions(corpora, keys)
        removals = decisions | "Removals" >> map_batches(removals_of)
        outputs = Outputs(kept=corpus.without(removals))
        attach(outputs.kept, *(check for each in corpora.values() for check in each.checks))
        if preference.fields:
            attach(outputs.kept, field_check(batches, preference.fields, "keep"))
        if self._index and self._update:
            checks = metadata_of(outputs.kept, Upstream)
            attach(outputs.kept, add_kept(corpus.rest(removals, "Additions"), self._index, checks))
        if "annotations" in self._asked:
            annotations = decisions | "Annotations" >> map_batches(clustered)
            annotations |= "UnpackAnnotations" >> to_rows(Annotation)
            outputs["annotations"] = attach(annotations, *metadata_of(outputs.kept, Upstream))
        if "removed" in self._asked:
            removed = removals | "Removed" >> map_batches(as_removed)
            outputs["removed"] = removed | "UnpackRemoved" >> to_rows(RemovedDocument)
        if skip:
            errors = [bad for each in corpora.values() for bad in each.errors]
            outputs["errors"] = all_errors(batches.pipeline, errors)
        if with_findings:
            caption = Caption(True, len(sides) == 2, self._comparison.similarity, self._described())
            outputs["findings"] = gather_findings(decisions, keys, boilerplate, caption)
        return outputs if self._asked else outputs.kept

    def _in_windows(self, sides: Sides) -> beam.PCollection | Outputs:
        require_whole_windows(sides, "Deduplicate", "findings" in self._asked)
        if self._join:
            self._join.require_for_windows(is_lent=True)
        comparison, policy, skip = self._comparison, self._policy, "errors" in self._asked
        corpus = WindowedCorpus(
            sides, comparison.fields, policy.preference, self._streaming.groups, skip
        )
        row_types = {"removed": RemovedDocument, "annotations": Annotation}
        asked = {name: row_types[name] for name in self._asked if name in row_types}
        outputs = corpus.outputs(DeduplicateWindow(comparison, policy, self._join is None), asked)
        return outputs if self._asked else outputs.kept

    def _decisions(
        self, corpora: dict[str, Corpus], keys: beam.PCollection | None
    ) -> tuple[beam.PCollection, SideInput | None]:
        """Gives packed decisions, and any boilerplate for a report."""
        batches = {name: each.lookup.batches for name, each in corpora.items()}
        comparison, join, policy = self._comparison, self._join, self._policy
        groups = self._streaming.groups
        if join is None:
            with_files = "findings" in self._asked
            return decide_identical(batches, policy.preference, groups, with_files), None
        if self._index:
            updates, index = self._update, self._index
            return decide_against_index(batches[""], index, updates, comparison, join, policy), None
        sets = {
            name: split_documents(each.documents, name, comparison.tokens, groups=groups)
            for name, each in corpora.items()
        }
        documents: Sides = {"members": keys}
        if "Right" in batches:
            documents["reference"] = batches["Right"] | "Reference" >> map_batches(reference_ids)
        settings = join, policy, comparison.count_boilerplate, "findings" in self._asked
        return decide_sets(sets, packed_tokens(sets), *settings, **documents)

    def _described(self) -> list[tuple[str, str]]:
        kept = ("keep", str(self._policy.preference))
        if self._join is None:
            return [("method", "identical"), kept]
        return [
            *self._join.described(),
            *self._comparison.tokens.described(),
            ("boilerplate", "counts" if self._comparison.count_boilerplate else "does not count"),
            ("chains", "yes" if self._policy.chains else "no"),
            kept,
        ]


def _refuse_ignored(
    tokenizer: object, join: SimilarityJoin | None, index: IndexPath | None
) -> None:
    """A `Tokenize` and a join only lend their settings, so they have no outputs here."""
    if isinstance(tokenizer, Tokenize) and tokenizer.with_errors:
        raise InputError("give with_errors to Deduplicate, and not to its Tokenize")
    if isinstance(tokenizer, Tokenize) and tokenizer.fields.split and index is not None:
        raise InputError("an index cannot record a function: give it as text, returning a list")
    if join is not None and join.with_findings:
        raise InputError("give with_findings to Deduplicate, and not to its join")
