"""A table in, a table out: one call for a notebook. It runs the same transforms as a pipeline."""

import tempfile
from collections.abc import Callable
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj.dedup.keep import Keep, Preference
from beam_ssj.dedup.transforms.cluster import Cluster
from beam_ssj.dedup.transforms.deduplicate import Deduplicate
from beam_ssj.errors import InputError, input_error_message
from beam_ssj.fields.access import Field
from beam_ssj.frames.staged import ReadStaged
from beam_ssj.frames.tables import Columns, Table
from beam_ssj.io.write.write_table import WriteTable
from beam_ssj.join.measures import Threshold
from beam_ssj.join.transforms.comparison import DEFAULT_TOKENS, OF_TOKENIZE
from beam_ssj.join.transforms.similarity_join import SimilarityJoin
from beam_ssj.matching.transforms.match_records import MatchRecords
from beam_ssj.runners.launch import pipeline_options
from beam_ssj.steps.batches import to_rows
from beam_ssj.steps.own_rows import Id, packed_ids
from beam_ssj.text.transforms import Tokenize


def find_pairs(
    data: Any,
    threshold: Threshold | None = None,
    measure: str = "jaccard",
    *,
    text: Columns | None = None,
    id: Field | None = None,
    **settings: Any,
) -> Any:
    """All similar pairs, as a table of the kind that came in, with the columns of `SimilarPair`.

        find_pairs(["one two three", "three two one"], 0.8)
        find_pairs(frame, 0.5, text="body", id="url", ngram=3)

    Args:
        data: a list of strings, which gives an Arrow table, or a table of pandas, Polars, Arrow
            or Hugging Face.
        threshold, measure: as for `SimilarityJoin`: 0.8 by default, or none with `top_k`.
        text: a column (by default "text"), several, or a function of the row as a dict.
        id: a column or such a function. By default a row's id is its position from 0.
        settings: those of `Tokenize` and `SimilarityJoin`, and `options` for the pipeline.
    """
    table = Table(data, text, id)
    tokenize, join = _join(threshold, measure, settings)
    pairs = _run([table], lambda documents: documents | tokenize | join, settings.get("options"))
    return table.like(table.with_own_ids(pairs, "left", "right"))


def find_clusters(
    data: Any,
    threshold: Threshold = 0.8,
    measure: str = "jaccard",
    *,
    text: Columns | None = None,
    id: Field | None = None,
    count_boilerplate: bool = False,
    **settings: Any,
) -> Any:
    """The columns id, cluster and size, for each row that has a duplicate. See `find_pairs`.

        find_clusters(frame, 0.8, text="body")

    Args:
        count_boilerplate: as for `Deduplicate`, whose default tokens this has too.
    """
    table = Table(data, text, id)
    tokenize, join = _join(threshold, measure, DEFAULT_TOKENS | settings)
    tokenize, cluster = (
        tokenize.viewing("content"),
        Cluster(join, count_boilerplate=count_boilerplate),
    )
    members = _run([table], lambda rows: rows | tokenize | cluster, settings.get("options"))
    return table.like(table.with_own_ids(members, "id", "cluster"))


def drop_duplicates(
    data: Any,
    threshold: Threshold | None = None,
    measure: str | None = None,
    *,
    text: Columns | None = None,
    id: Field | None = None,
    keep: Keep = "first",
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """The table or list without its near-duplicates, whole and in order. See `find_pairs`.

        drop_duplicates(frame, 0.8, text="body", keep="max:stars")

    Args:
        threshold, measure, keep, settings: as for `Deduplicate`. A function in `keep` gets the row
            as a dict, or the string.
        options: for the pipeline.
    """
    table = Table(data, text, id)
    rules = [table.ranked_by(rule) if callable(rule) else rule for rule in Preference(keep).rules]
    table.carry(*Preference(rules).fields)
    deduplicate = Deduplicate(threshold, measure, keep=rules, **settings)
    if settings.get("update") and id is None:
        raise InputError("update=True needs id: the next table would have the same positions")
    if settings.get("index") is not None:
        table.name_for_index(has_ids=id is not None)

    def kept_ids(documents: beam.PCollection) -> beam.PCollection:
        return packed_ids(documents | deduplicate, "Kept") | to_rows(Id)

    return table.only(_run([table], kept_ids, options)["id"])


def match_tables(
    left: Any,
    right: Any = None,
    *,
    text: Columns | None = None,
    id: Field | None = None,
    right_text: Columns | None = None,
    right_id: Field | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """The rows of two tables that stand for the same thing, as a table of the left one's kind.

        match_tables(ours, theirs)
        match_tables(customers, top_k=3, block_on="zip", with_fields="name")

    Args:
        left, right: as for `find_pairs`. Without `right`, a table is matched with itself.
        text, right_text: by default every column but the id.
        id, right_id: by default the column "id" or, without one, a row's position from 0.
        settings: as for `MatchRecords`.
        options: for the pipeline.
    """
    if right is None and (right_text is not None or right_id is not None):
        raise InputError("right_id and right_text have no use with one table")
    match = MatchRecords(**settings)
    tables = [Table.of_records(left, text, id)]
    if right is not None:
        tables.append(Table.of_records(right, right_text or text, right_id or id))
    for table, fields in zip((tables[0], tables[-1]), match.fields, strict=True):
        table.carry(*fields.blocks, *fields.carried)

    def build(ours: beam.PCollection, theirs: beam.PCollection | None = None) -> beam.PCollection:
        return (ours if theirs is None else {"left": ours, "right": theirs}) | match

    pairs = _run(tables, build, options, ["left", "rank"] if settings.get("top_k") else None)
    return tables[0].like(tables[-1].with_own_ids(tables[0].with_own_ids(pairs, "left"), "right"))


def _join(
    threshold: Threshold | None, measure: str, settings: dict[str, Any]
) -> tuple[Tokenize, SimilarityJoin]:
    tokens = {name: value for name, value in settings.items() if name in OF_TOKENIZE}
    others = {
        name: value for name, value in settings.items() if name not in (*OF_TOKENIZE, "options")
    }
    return Tokenize(**tokens), SimilarityJoin(threshold, measure, **others)


def _run(
    tables: list[Table],
    build: Callable[..., beam.PCollection],
    options: PipelineOptions | None,
    sort_by: list[str] | None = None,
) -> pa.Table:
    """The tables cross to the workers, and the result back, as files in a private folder."""
    with tempfile.TemporaryDirectory(prefix="beam_ssj-") as folder:
        result = f"{folder}/result.parquet"
        try:
            with beam.Pipeline(options=options or pipeline_options()) as pipeline:
                documents = (
                    pipeline | f"Read{at}" >> ReadStaged(f"{folder}/{at}.arrow", table.documents)
                    for at, table in enumerate(tables)
                )
                build(*documents) | WriteTable(result, sort_by=sort_by)
        except Exception as error:
            if message := input_error_message(error):
                raise InputError(message) from None
            raise
        return pq.read_table(result)
