"""One call for records that stand for the same thing: in two tables, or within one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj.dedup.keep import Keep, Preference
from beam_ssj.errors import InputError
from beam_ssj.frames.kinds import Column
from beam_ssj.frames.running import (
    Documents,
    Found,
    Results,
    asks_findings,
    by_name,
    in_own_ids,
    one_or_both,
    returned,
    run,
)
from beam_ssj.frames.tables import Name, Names, Table, own_values, sides
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.storage.files import PathLike
from beam_ssj.io.write.write_table import Output
from beam_ssj.matching.transforms.match_records import MatchRecords
from beam_ssj.resolve.transforms.entities import merged_output
from beam_ssj.resolve.transforms.resolve import Resolve
from beam_ssj.rows import EntityMember, GoldScore


def match_tables(
    left: Any,
    right: Any = None,
    *,
    text: Names | None = None,
    id: Name | None = None,
    right_text: Names | None = None,
    right_id: Name | None = None,
    with_text: bool = False,
    with_errors: bool = False,
    report: PathLike | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """Gives the rows of two tables that stand for the same thing: left, right and similarity.

        match_tables(ours, theirs)
        match_tables(customers, top_k=3, block_on="zip", with_fields="name")

    By default these are the mutual best pairs that are probably true. The result is a table of the
    left one's kind, or of Arrow for a list.

    Args:
        left: a list of strings or dicts, a Series, or a table of pandas, Polars, Arrow, DuckDB or
            Hugging Face.
        right: likewise. Without it, the left table is matched with itself.
        text: the columns to compare, or a function of the row; by default all but the id.
        id: a column or a function of the row; by default the column "id", else a pandas index,
            else positions from 0.
        right_text, right_id: the right table's columns, where their names differ.
        with_text: add the columns left_text and right_text.
        with_errors: leave out the rows that cannot be read, and give a dict: "pairs" and "errors".
        report: the path of an HTML page to write, which shows pairs by their similarity.
        options: Beam's options, as `pipeline_options(memory="2G")` makes them.
        top_k: give this many best pairs of each left row, with their rank.
        threshold: the least similarity. By itself, it gives all pairs that reach it.
        one_to_one: use each row once, best pairs first.
        mutual: give all the mutual best pairs, likely or not.
        block_on: columns in which two rows must agree; "a=b" is b in the right table.
        with_fields: columns, named likewise, to add to each pair as left_a and right_b.
        gold: a file of the right pairs. The result is then a dict: "pairs" and "score".
        settings: any other argument of `MatchRecords`.
    """
    tables = sides(left, text, id, right, right_text, right_id, EVERY_FIELD)
    has_gold = settings.get("gold") is not None
    match = MatchRecords(with_findings=asks_findings(report, settings) or has_gold, **settings)
    table = tables["left"]
    both = {"left": table, "right": table} | tables
    for each, fields in zip(both.values(), match.fields, strict=True):
        each.carry(*fields.blocks, *fields.carried)

    def build(documents: Documents) -> Found:
        found = by_name(one_or_both(documents) | match, "pairs")
        if has_gold:
            score = beam.Map(lambda findings: findings.score).with_output_types(GoldScore)
            found["score"] = found["findings"] | "Score" >> score
        order = ["left", "rank"] if settings.get("top_k") else None
        return found | {"pairs": Output(found["pairs"], None, sort_by=order)}

    found = run("match_tables", tables, build, options, report, with_errors)
    pairs = table.frame.like(in_own_ids(found.pop("pairs"), both, with_text))
    others = {name: in_own_ids(each, {}) for name, each in found.items()}
    return returned("pairs", pairs, table, others)


def resolve_table(
    data: Any,
    threshold: float = 0.5,
    *,
    id: Name | None = None,
    previous: Any = None,
    with_merged: bool = False,
    keep: Keep | None = None,
    report: PathLike | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """Gives the table with the columns entity and match_probability. Duplicates share an entity.

        resolve_table(customers)
        resolve_table(customers, id="key", with_merged=True, keep="max:updated").merged

    It learns from the rows which columns tell, and how much. With `gold` or any `with_` argument
    the result is a dict, where this table is "members".

    Args:
        data: a list of dicts, or a table of pandas, Polars, Arrow, DuckDB or Hugging Face.
        threshold: the probability from which two rows are one entity.
        id: a column or a function of the row; by default the column "id", else a pandas index,
            else positions from 0. An entity is named by the id of one of its rows.
        previous: an earlier result, whose entities keep their names.
        with_merged: also give "merged", with one row for each entity: each column's commonest
            value, and the number of its "records".
        keep: take a merged value from the preferred row instead: "first", "longest", "shortest",
            "max:COLUMN", "min:COLUMN", or a list of these for ties.
        report: the path of an HTML page to write, which shows the weights and doubtful pairs.
        options: Beam's options, as `pipeline_options(memory="2G")` makes them.
        columns: those to compare; by default all but the id.
        block_on: columns in which two rows must agree to be compared.
        source: the column that names a row's table, if the rows came from several.
        labels: known pairs, as triples of two ids and a bool. They are obeyed and learnt from.
        with_model: also give "model", the learnt weights as one JSON text.
        model: a file that holds such a text, to use in place of learning.
        gold: a file of the right pairs, or of id and entity. Also gives "score".
        settings: any other argument of `Resolve`.
    """
    tables = {"left": (table := Table(data, EVERY_FIELD, id))}
    if table.frame.is_series and len(table.frame):
        raise InputError("resolve_table needs a table with columns; find_clusters takes texts")
    added = EntityMember._fields[1:]
    if taken := [name for name in added if name in table.frame.names]:
        raise InputError(f"the table already has a column {taken[0]!r}")
    if keep is not None and Preference(keep).functions:
        raise InputError("keep takes no function here; add its values as a column, and name that")
    names = list(_distinct(field.name for field in table.text_fields))
    for name, texts in zip(names, table.parts, strict=True):
        table.add(name, texts)
    if previous is not None:
        tables["previous"] = Table(previous, "entity", table.identifier)
    with_findings = asks_findings(report, settings)
    resolve = Resolve(
        threshold, with_merged=with_merged, keep=keep, with_findings=with_findings, **settings
    )
    shown = [name for name in names if name != settings.get("source")]

    def build(documents: Documents) -> Found:
        given = dict(zip(("records", "previous"), documents.values(), strict=False))
        found = by_name(given | resolve, "members")
        if with_merged:
            found["merged"] = merged_output(found["merged"], shown, None)
        if "model" in found:
            found["model"] |= "AsRow" >> beam.Map(_Model).with_output_types(_Model)
        return found

    found = run("resolve_table", tables, build, options, report)
    members, model = found.pop("members"), found.pop("model", None)
    members = members.take(np.argsort(table.rows_of(members["id"]))).select(added)
    others = {name: in_own_ids(each, {"entity": table}) for name, each in found.items()}
    if with_merged:
        others["merged"] |= _own_cells(found["merged"], table, names)
    marked = table.frame.extended(in_own_ids(members, {"entity": table}))
    result = returned("members", marked, table, others)
    if model is None:
        return result
    return Results(by_name(result, "members"), model=model["json"][0].as_py())


class _Model(NamedTuple):
    json: str


def _distinct(names: Iterator[str]) -> Iterator[str]:
    """Numbers the later columns of one name, as pandas does when it reads them."""
    seen: dict[str, int] = {}
    for name in names:
        seen[name] = seen.get(name, -1) + 1
        yield f"{name}.{seen[name]}" if seen[name] else name


def _own_cells(merged: pa.Table, table: Table, names: list[str]) -> dict[str, Column]:
    """Gives merged values the types of their columns. Those from inside a cell stay text."""
    return {
        name: own_values(merged[name], texts, field.column)
        for name, field, texts in zip(names, table.text_fields, table.parts, strict=True)
        if name in merged.column_names and not field.path
    }
