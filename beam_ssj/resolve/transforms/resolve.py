"""Resolve: the entities of a table with duplicates."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.dedup.keep import Keep, Preference
from beam_ssj.errors import InputError
from beam_ssj.fields.access import Field
from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.storage.files import Location, PathLike
from beam_ssj.matching.transforms.gold import GoldFile
from beam_ssj.resolve.formats import read_labels, read_model
from beam_ssj.resolve.labels import Label, Labels
from beam_ssj.resolve.model import Model
from beam_ssj.resolve.transforms import entities, pairs
from beam_ssj.resolve.transforms.findings import findings_of
from beam_ssj.resolve.transforms.gold import gold_score
from beam_ssj.resolve.transforms.records import RecordFields, TableStats, stats_of
from beam_ssj.rows import EntityMember, GoldScore
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.inputs import Collections, as_text, require_global_window
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.times import TIME, before_all_times, to_timed_rows
from beam_ssj.steps.transform import Outputs, Transform

Names = str | Sequence[str]


class Resolve(Transform):
    """Finds the records that stand for the same thing, and gives each an `EntityMember`.

        customers | Resolve()
        {"records": customers, "previous": last_week} | Resolve(id="key", block_on="country")

    It learns from the rows which columns tell, and how much. A row is a dict, or any row with
    named fields. A reader's documents are compared by their `fields`. "previous" has the id and
    the entity of an earlier run's records, whose names are kept where they still apply.

    With `gold` or any `with_` argument the result is a dict, which also has "members".

    Args:
        threshold: the probability from which records are one entity.
        id: a field's name or a function of the row.
        columns: those to compare, as a list or with commas between; by default all but the id
            and those that prove unrelated to who a record is.
        block_on: columns in which two records must agree to be compared.
        source: a field or function that names a row's table, if the rows are of several. For a
            reader's documents it is their file.
        labels: known pairs, which are obeyed and learnt from: triples of two ids and a bool, or
            a file with the columns left, right and match.
        model: the file of an earlier run's "model", to use in place of learning.
        with_model: give "model", the weights as one JSON text.
        with_merged: give "merged", a dict for each entity: "entity", the text of each column's
            commonest value, and the number of "records".
        keep: rules as for `Deduplicate`. A merged value is then the most preferred record's.
        with_findings: give "findings", for `WriteReport`.
        gold: a file of the right pairs, or of id and entity. Gives "score", one `GoldScore`.
        gold_delimiter: between its columns, if that is an unusual one.
        encoding: of the files of labels and gold.
        num_shards: the least number of tasks for each step.
    """

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        id: Field | None = None,
        columns: Names | None = None,
        block_on: Names = (),
        source: Field | None = None,
        labels: PathLike | Iterable[Sequence[Any]] = (),
        model: PathLike | None = None,
        with_model: bool = False,
        with_merged: bool = False,
        keep: Keep | None = None,
        with_findings: bool = False,
        gold: PathLike | None = None,
        gold_delimiter: str | None = None,
        encoding: str = "utf-8",
        num_shards: int | None = None,
    ) -> None:
        super().__init__()
        if not (isinstance(threshold, int | float) and 0 < threshold <= 1):
            raise InputError(f"threshold is a probability above 0 and up to 1, not {threshold!r}")
        if model is not None and columns:
            raise InputError("a model names the columns that it compares, so give one of the two")
        if keep is not None and not with_merged:
            raise InputError("keep chooses the values of merged records, so it needs with_merged")
        self._threshold, self._num_shards = float(threshold), num_shards
        self._fields, self._by_vote = (
            RecordFields(id, source, Preference(keep or "first")),
            keep is None,
        )
        self._columns, self._block_on = _listed(columns or ()), _listed(block_on)
        is_file = isinstance(labels, str | os.PathLike)
        self._labels = Location.of(labels) if is_file else list(map(_as_label, labels))  # type: ignore[arg-type]
        self._model = None if model is None else Location.of(model)
        self._gold = None if gold is None else GoldFile.of(gold, encoding, gold_delimiter)
        self._with_model, self._with_merged, self._with_findings = (
            with_model,
            with_merged,
            with_findings,
        )
        self._encoding = checked_encoding(encoding)

    def expand(self, given: Collections) -> beam.PCollection | Outputs:
        rows, previous = _inputs(given)
        pipeline, threshold, records = rows.pipeline, self._threshold, self._fields.records(rows)
        attach(
            records,
            Upstream([each for each in (self._labels, self._model) if isinstance(each, Location)]),
        )
        partitions = partitions_for(
            "Records", records, weigh=pairs.weigh, num_shards=self._num_shards
        )
        stored = self._model and SideInput(
            run_once(pipeline, "ReadModel", lambda path: [read_model(path)], self._model), only
        )
        stats = stats_of(records, self._columns, self._block_on, stored, partitions)
        labels = SideInput(
            run_once(pipeline, "Labels", _labels, self._labels, self._encoding, stats), only
        )

        compared = pairs.compared_pairs(records, stats, labels, partitions)
        model = stored or pairs.learnt_model(compared, stats)
        scored = compared | "Score" >> map_batches(pairs.scored, model, threads=True)
        with_cells = self._with_merged or self._with_findings
        members = entities.named_members(
            records | "AllColumns" >> map_batches(entities.with_all_columns, stats, with_cells),
            entities.linked(scored, threshold, labels),
            previous,
            stats,
            partitions,
        )

        if self._fields.take_batches_of(rows):
            narrow = members | "Narrow members" >> map_batches(entities.as_members)
            results = Outputs(members=narrow | "UnpackMembers" >> to_rows(EntityMember))
        else:
            narrow = members | "Narrow members" >> map_batches(
                lambda rows: [Rows(rows.select([*EntityMember._fields, TIME]))]
            )
            narrow = before_all_times(narrow, "Members")
            results = Outputs(members=narrow | "UnpackMembers" >> to_timed_rows(EntityMember))
        if self._with_merged:
            merged = members | "Merge" >> map_batches(
                entities.merge, stats, self._fields.preference, self._by_vote, threads=True
            )
            results["merged"] = merged | "UnpackMerged" >> to_rows(dict, entities.Dicts)
        if self._with_model:
            results["model"] = model.collection | "AsJson" >> beam.Map(
                Model.to_json
            ).with_input_types(Any)
        score = None
        if self._gold:
            score = members | "Gold" >> beam.ptransform_fn(gold_score)(
                self._gold, stats, partitions
            )
            packed = score | "PackScore" >> map_batches(
                lambda each: [Rows.from_rows([each], GoldScore)]
            )
            results["score"] = packed | "UnpackScore" >> to_rows(GoldScore)
        if self._with_findings:
            results["findings"] = findings_of(scored, members, score, stats, model, threshold)
        return results if len(results) > 1 else results["members"]


def _listed(names: Names) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names)


def _inputs(given: Collections) -> tuple[beam.PCollection, beam.PCollection | None]:
    named = given if isinstance(given, Mapping) else {"records": given}
    if set(named) - {"previous"} != {"records"}:
        raise InputError("Resolve takes one collection, or {'records': ..., 'previous': ...}")
    for each in named.values():
        require_global_window(each, "Resolve")
    return named["records"], named.get("previous")


def _as_label(label: Sequence[Any]) -> Label:
    if isinstance(label, str) or len(label) != 3 or label[2] not in (True, False):
        raise InputError(f"a label is two ids and True or False, not {label!r:.80}")
    return as_text(label[0], "an id"), as_text(label[1], "an id"), bool(label[2])


def _labels(given: Location | list[Label], encoding: str, stats: TableStats) -> Iterator[Labels]:
    labels = read_labels(given, encoding) if isinstance(given, Location) else given
    ones, others = (
        stats.qualified(
            pa.array([label[side] for label in labels], pa.large_string()), side
        ).to_pylist()
        for side in (0, 1)
    )
    yield Labels(
        zip(ones, others, (label[2] for label in labels), strict=True), stats.colliding_ids
    )
