"""MatchRecords: the records of two tables that stand for the same thing."""

import math
from typing import Any

import apache_beam as beam
from apache_beam.typehints.schemas import named_fields_to_schema, named_tuple_from_schema

from beam_ssj.errors import InputError, require_positive
from beam_ssj.io.storage.files import Location, PathLike, Source
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.matching.match_report import RECALL_RANKS
from beam_ssj.matching.search_arrays import MILLION
from beam_ssj.matching.transforms.attach_texts import attach_columns
from beam_ssj.matching.transforms.best_pairs import each_used_once
from beam_ssj.matching.transforms.gold import GoldFile
from beam_ssj.matching.transforms.match_figures import match_findings
from beam_ssj.matching.transforms.records import (
    Names,
    TableFields,
    Text,
    carried,
    in_blocks,
    names_by_side,
    records_of,
    weighting_of,
)
from beam_ssj.matching.transforms.searches import Searches, up_to_rank
from beam_ssj.rows import Match, RankedMatch
from beam_ssj.text.transforms import OwnTokenizer, Stopwords, Tokenize
from beam_ssj.wiring.batches import Unpack
from beam_ssj.wiring.counters import counted
from beam_ssj.wiring.fields import Field
from beam_ssj.wiring.inputs import Collections, sides_of
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.shuffle import flat_map
from beam_ssj.wiring.transform import Outputs, Transform

_CHARACTERS = 3


class MatchRecords(Transform):
    """Gives each `Match` of two tables, or of one with itself: by default, the mutual best pairs.

        {"left": ours, "right": theirs} | MatchRecords()
        customers | MatchRecords(top_k=3, id="key", block_on="zip", with_fields="name,street")

    The similarity is the mean of two TF-IDF cosines, of words and of character 3-grams.

    Args:
        top_k: give each left record's best pairs, as `RankedMatch`.
        threshold: the least similarity, inclusive. By itself, it gives all pairs that reach it.
        one_to_one: of two tables, use each record once, best pairs first.
        mutual: give only the mutual best pairs, even with a threshold.
        block_on: fields in which two records must agree; "a=b" is b in the right table.
        with_fields: fields, named likewise, to add to each pair as `left_a` and `right_b`.
        id: a field's name or a function of the row. `right_id` is for a right table that differs.
        text: names or a function; by default every field but the id. So is `right_text`.
        tokenizer: as for `Tokenize`, to use only its cosine.
        ngram: the length of its shingles or, without one, of the character grams.
        stopwords, encoding, fold_accents: as for `Tokenize`.
        num_shards: the least number of tasks for a search.
        with_findings: give `{"pairs": ..., "findings": ...}`, the latter for `WriteReport`.
        gold, gold_delimiter: a file as for `ScorePairs`. The findings then have `score`, a
            `GoldScore`, and `recall_at`, a dict for the ranks 1, 5 and 10.
    """

    def __init__(
        self,
        *,
        top_k: int | None = None,
        threshold: Threshold | None = None,
        one_to_one: bool = False,
        mutual: bool = False,
        block_on: Names = (),
        with_fields: Names = (),
        id: Field | None = None,
        text: Text = None,
        right_id: Field | None = None,
        right_text: Text = None,
        tokenizer: str | OwnTokenizer | None = None,
        ngram: int | None = None,
        stopwords: Stopwords = None,
        encoding: str = "utf-8",
        fold_accents: bool = True,
        num_shards: int | None = None,
        with_findings: bool = False,
        gold: PathLike | None = None,
        gold_delimiter: str | None = None,
    ) -> None:
        super().__init__()
        for name, number in ("top_k", top_k), ("ngram", ngram), ("num_shards", num_shards):
            require_positive(name, number)
        if mutual and (top_k or one_to_one):
            raise InputError("mutual best pairs go with neither top_k nor one_to_one")
        if gold is not None and not with_findings:
            raise InputError("the scores against gold are among the findings: set with_findings")
        self._top_k, self._one_to_one, self._threshold = top_k, one_to_one, threshold
        self._mutual = mutual or not (top_k or one_to_one or threshold is not None)
        least = 0 if threshold is None else Similarity.parse("cosine", threshold).threshold
        self._floor = max(1, math.ceil(least * MILLION))

        lengths = {"words": 1, "chars": ngram or _CHARACTERS}
        if tokenizer is not None:
            lengths = {tokenizer: ngram or (_CHARACTERS if tokenizer == "chars" else 1)}  # type: ignore[dict-item]
        shared: dict[str, Any] = {"encoding": encoding, "fold_accents": fold_accents}
        self._views = [
            Tokenize(name, ngram=length, stopwords=stopwords, **shared).settings
            for name, length in lengths.items()
        ]
        self._keeps_lists, split = tokenizer is not None, tokenizer if callable(tokenizer) else None

        blocks, carry = names_by_side(block_on), names_by_side(with_fields)
        if len(blocks[0]) != len(blocks[1]):
            raise InputError(f"block_on needs a field of each table, not {block_on!r}")
        self.fields = (
            TableFields(id, text, blocks[0], carry[0], split),
            TableFields(right_id or id, right_text or text, blocks[1], carry[1], split),
        )
        self._num_shards, self._with_findings = num_shards, with_findings
        self._gold = None if gold is None else GoldFile.of(gold, encoding, gold_delimiter)

    def expand(self, tables: Collections) -> beam.PCollection | Outputs:
        sides = sides_of(tables, "MatchRecords")
        left, right = self.fields
        if len(sides) == 1:
            if self._one_to_one:
                raise InputError("one_to_one matches two tables: {'left': ..., 'right': ...}")
            if left.blocks != right.blocks:
                raise InputError("within one table, block_on takes no second name")
            left = left._replace(carried=list(dict.fromkeys([*left.carried, *right.carried])))
        documents, records = [], {}
        for (name, rows), fields in zip(sides.items(), (left, right), strict=False):
            documents.append(fields.batches(rows, name))
            step = flat_map(records_of, fields.blocks, self._floor, self._keeps_lists)
            records[name] = documents[-1] | f"Records{name}" >> step
        blocked = [each | f"InBlocks{at}" >> flat_map(in_blocks) for at, each in records.items()]
        weighting = weighting_of(records, self._views)
        pairs, ranked = self._choose(Searches(blocked[0], blocked[-1], weighting, self._num_shards))
        rows = self._rows(
            pairs | "CountPairs" >> flat_map(counted, "pairs"), documents[0], documents[-1]
        )
        if isinstance(stopwords := self._views[0].stopwords, Location):
            annotate(rows, Source([stopwords]))
        if not self._with_findings:
            return rows
        findings = match_findings(pairs, ranked, [*records.values()], self._gold, self._described())
        return Outputs(pairs=rows, findings=findings)

    def _choose(self, searches: Searches) -> tuple[beam.PCollection, Any]:
        """The pairs, and each left record's best few where they or the findings need those."""
        wanted = self._top_k or int(self._mutual)
        depth = max(wanted, RECALL_RANKS[-1] * self._with_findings)
        ranked: Any = searches.ranked(depth) if depth else None
        if self._mutual:
            return searches.mutual(ranked), ranked
        if not self._top_k:
            return searches.one_to_one() if self._one_to_one else searches.above_floor(), ranked
        pairs = ranked | "TopK" >> flat_map(up_to_rank, self._top_k)
        return each_used_once(pairs) if self._one_to_one else pairs, ranked

    def _rows(self, pairs: beam.PCollection, *documents: beam.PCollection) -> beam.PCollection:
        row_type: Any = RankedMatch if self._top_k else Match
        added: list[str] = []
        for side, fields, batches in zip(("left", "right"), self.fields, documents, strict=True):
            if columns := fields.carried_columns(side):
                values = batches | f"Carry-{side}" >> flat_map(carried, columns)
                pairs, added = attach_columns(pairs, side, values), [*added, *columns]
        if added:
            hints = [*row_type.__annotations__.items(), *((name, str) for name in added)]
            row_type = named_tuple_from_schema(named_fields_to_schema(hints))  # it can be pickled
        return pairs | "Unpack" >> beam.ParDo(Unpack(row_type))

    def _described(self) -> list[tuple[str, str]]:
        tokens = (f"{view.name}, ngram {view.ngram}" for view in self._views)
        settings = {
            "tokens": "; ".join(tokens),
            "pairs": "mutual best" * self._mutual or "one to one" * self._one_to_one,
            "top_k": self._top_k,
            "threshold": self._threshold,
            "block_on": ", ".join(self.fields[0].blocks),
        }
        return [(name, str(value)) for name, value in settings.items() if value]
