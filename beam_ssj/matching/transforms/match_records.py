"""MatchRecords: the records of two tables that stand for the same thing."""

import math
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import pyarrow.compute as pc
from apache_beam.typehints.schemas import named_fields_to_schema, named_tuple_from_schema

from beam_ssj.errors import InputError, require_positive
from beam_ssj.fields.access import Field
from beam_ssj.io.read.unique_ids import has_checked_ids
from beam_ssj.io.storage.files import PathLike
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.transforms.attach_texts import attach_columns
from beam_ssj.join.transforms.best_pairs import each_used_once
from beam_ssj.matching.match_report import RECALL_RANKS
from beam_ssj.matching.search_arrays import MILLION
from beam_ssj.matching.transforms import searches
from beam_ssj.matching.transforms.gold import GoldFile
from beam_ssj.matching.transforms.match_findings import match_findings
from beam_ssj.matching.transforms.mutual import mutual_best
from beam_ssj.matching.transforms.records import (
    Names,
    Records,
    TableFields,
    Text,
    carried,
    names_by_side,
    records_of,
)
from beam_ssj.matching.transforms.token_counts import Checks, weighting_of
from beam_ssj.rows import Match, RankedMatch
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import counted
from beam_ssj.steps.inputs import Collections, Sides, sides_of
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.metadata import attach
from beam_ssj.steps.transform import Outputs, Transform
from beam_ssj.text.transforms import OwnTokenizer, Stopwords, Tokenize

_CHARACTERS = 3


class MatchRecords(Transform):
    """Gives each `Match` of two tables, or of one table with itself.

        {"left": ours, "right": theirs} | MatchRecords()
        customers | MatchRecords(top_k=3, id="key", block_on="zip", with_fields="name,street")

    The similarity is the mean of two TF-IDF cosines, of words and of character 3-grams. By default
    it gives the mutual best pairs that are probably true. Two rows of a table with one id are an
    error.

    Args:
        top_k: give each left record's best pairs, as `RankedMatch`.
        threshold: the least similarity, inclusive. By itself, it gives all pairs that reach it.
        one_to_one: of two tables, use each record once, best pairs first.
        mutual: give all the mutual best pairs, or those that reach `threshold`.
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
        if gold is None and gold_delimiter is not None:
            raise InputError("gold_delimiter has no use without gold")
        self._top_k, self._one_to_one, self._threshold = top_k, one_to_one, threshold
        self._only_likely = not (mutual or top_k or one_to_one or threshold is not None)
        self._mutual = mutual or self._only_likely
        self._names_right = right_id is not None or right_text is not None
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
            if self._names_right:
                raise InputError("right_id and right_text have no use with one table")
            if left.blocks != right.blocks:
                raise InputError("within one table, block_on takes no second name")
            left = left._replace(carried=list(dict.fromkeys([*left.carried, *right.carried])))
        documents, by_table = [], []
        for at, ((name, rows), fields) in enumerate(
            zip(sides.items(), (left, right), strict=False)
        ):
            documents.append(fields.batches(rows, name))
            step = map_batches(records_of, at, fields.blocks, self._floor, self._keeps_lists)
            by_table.append(documents[-1] | f"Records{name}" >> step)
        records = Records.of(by_table, self._num_shards)
        weighting = weighting_of(records, self._views, self._checks(sides))
        pairs, ranked = self._choose(records, weighting)
        pairs = pairs | "AtMostOne" >> map_batches(_at_most_one)
        rows = self._rows(
            pairs | "CountPairs" >> map_batches(counted, "pairs"), documents[0], documents[-1]
        )
        attach(rows, self._views[0].upstream)
        if not self._with_findings:
            return rows
        ranked = ranked | "RankedAtMostOne" >> map_batches(_at_most_one)
        findings = match_findings(pairs, ranked, by_table, self._gold, self._described())
        return Outputs(pairs=rows, findings=findings)

    def _checks(self, sides: Sides) -> Checks:
        unchecked = [
            at
            for at, rows in enumerate(sides.values())
            if not has_checked_ids(rows, self.fields[at].id)
        ]
        return Checks(unchecked, blocks=bool(self.fields[0].blocks) and len(sides) == 2)

    def _choose(self, records: Records, weighting: SideInput) -> tuple[beam.PCollection, Any]:
        """Gives the pairs, and each left record's best few if they or the findings need those."""
        depth = self._top_k or 0
        if self._with_findings:  # a report shows runners-up, and gold is scored by rank
            depth = max(depth, RECALL_RANKS[-1] if self._gold else 2)
        ranked: Any = searches.ranked(records, weighting, depth) if depth else None
        if self._mutual:
            return mutual_best(records, weighting, self._only_likely), ranked
        if not self._top_k:
            search = searches.one_to_one if self._one_to_one else searches.above_floor
            return search(records, weighting), ranked
        pairs = ranked | "TopK" >> map_batches(searches.up_to_rank, self._top_k)
        return each_used_once(pairs) if self._one_to_one else pairs, ranked

    def _rows(self, pairs: beam.PCollection, *documents: beam.PCollection) -> beam.PCollection:
        row_type: Any = RankedMatch if self._top_k else Match
        added: list[str] = []
        for side, fields, batches in zip(("left", "right"), self.fields, documents, strict=True):
            if columns := fields.carried_columns(side):
                values = batches | f"Carry-{side}" >> map_batches(carried, columns)
                pairs, added = attach_columns(pairs, side, values), [*added, *columns]
        if added:
            hints = [*row_type.__annotations__.items(), *((name, str) for name in added)]
            row_type = named_tuple_from_schema(named_fields_to_schema(hints))  # it can be pickled
        return pairs | "Unpack" >> to_rows(row_type)

    def _described(self) -> list[tuple[str, str]]:
        tokens = (f"{view.name}, ngram {view.ngram}" for view in self._views)
        settings = {
            "tokens": "; ".join(tokens),
            "pairs": "mutual best" * self._mutual + ", if probably true" * self._only_likely
            or "one to one" * self._one_to_one,
            "top_k": self._top_k,
            "threshold": self._threshold,
            "block_on": ", ".join(self.fields[0].blocks),
        }
        return [(name, str(value)) for name, value in settings.items() if value]


def _at_most_one(pairs: Rows) -> Iterator[Rows]:
    """Takes back the millionth that let an exact copy win its ties."""
    at = pairs.table.column_names.index("similarity")
    yield Rows(pairs.table.set_column(at, "similarity", pc.min_element_wise(pairs.table[at], 1.0)))
