"""One call for similar texts: their pairs, their clusters, or a table without them."""

from typing import Any

import pyarrow.compute as pc
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj.dedup.keep import Keep
from beam_ssj.dedup.transforms.cluster import Cluster
from beam_ssj.dedup.transforms.deduplicate import Deduplicate
from beam_ssj.errors import InputError
from beam_ssj.frames.running import (
    Documents,
    Found,
    asks_findings,
    by_name,
    ids_of,
    in_own_ids,
    one_or_both,
    returned,
    run,
)
from beam_ssj.frames.tables import Name, Names, Table, carry_groups, sides
from beam_ssj.io.storage.files import PathLike
from beam_ssj.join.measures import Threshold
from beam_ssj.join.transforms.comparison import DEFAULT_TOKENS, OF_TOKENIZE
from beam_ssj.join.transforms.similarity_join import SimilarityJoin
from beam_ssj.text.transforms import Tokenize


def drop_duplicates(
    data: Any,
    threshold: Threshold | None = None,
    measure: str | None = None,
    *,
    text: Names | None = None,
    id: Name | None = None,
    group_by: Names | None = None,
    keep: Keep = "first",
    right: Any = None,
    right_text: Names | None = None,
    right_id: Name | None = None,
    with_removed: bool = False,
    with_annotations: bool = False,
    with_text: bool = False,
    with_errors: bool = False,
    report: PathLike | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """Gives the table without its near-duplicates, whole, in order and of the kind that came in.

        drop_duplicates(frame, text="body", keep="max:stars")
        drop_duplicates(train, right=test, with_removed=True).removed

    With any `with_` argument the result is a dict of tables, where this one is "kept".

    Args:
        data: a list of strings or dicts, a Series, or a table of pandas, Polars, Arrow, DuckDB or
            Hugging Face.
        threshold: the least similarity of two duplicates; by default 0.8.
        measure: "jaccard" (default), "cosine", "dice", "containment", "braun_blanquet" or
            "overlap".
        text: a column (by default "text"), a path such as "messages.content", a list of these,
            "*" for all but the id, or a function of the row.
        id: a column or a function of the row; by default a pandas index, or positions from 0.
        group_by: a column, several, or a function of the row. Only rows that agree there, such as
            those of one language, are compared.
        keep: which duplicate stays: "first", "longest", "shortest", "max:COLUMN", "min:COLUMN", a
            function of the row whose largest value stays, or a list of these for ties.
        right: a reference table. A row then goes only if it has a duplicate there.
        right_text, right_id: the reference's columns, where their names differ.
        with_removed: also give "removed", with the columns id, kept_id and similarity.
        with_annotations: also give "annotations" for each row with a duplicate: id, duplicate_of,
            similarity and cluster_size.
        with_text: give "removed" with the columns text and kept_text too.
        with_errors: leave out the rows that cannot be read, and list them in "errors".
        report: the path of an HTML page to write, which shows what was removed.
        options: Beam's options, as `pipeline_options(memory="2G")` makes them.
        tokenizer: "symbols" (default), "words", "whitespace", "chars", "ready" for lists of
            tokens, or a function from a text to its tokens.
        ngram: how many tokens in a row are compared as one; by default 5. Use 1 for short texts.
        stopwords: words to ignore, or the path of a file of them.
        fold_accents: take "é" for "e".
        method: "prefix" (default, exact), "lsh", or "identical" for equal texts only.
        no_chains: if false, keep only one of all the rows that a chain of duplicates connects.
        count_boilerplate: let text that many unrelated rows share make them duplicates.
        index: the folder of a stored index. Rows with a duplicate in it go too.
        update: add the rows that stay to that index.
        settings: any other argument of `Deduplicate`.
    """
    tables = sides(data, text, id, right, right_text, right_id)
    table, is_indexed = tables["left"], settings.get("index") is not None
    if settings.get("update") and not table.has_lasting_ids:
        raise InputError("update=True needs id: the next table would have the same positions")
    if with_text and is_indexed:
        raise InputError("with_text has no use with an index, which stores no texts")
    prefix = table.avoid_stored_ids() if is_indexed else ""
    with_findings = asks_findings(report, settings)
    deduplicate = Deduplicate(
        threshold,
        measure,
        keep=table.carry_keep(keep),
        group_by=carry_groups(tables, group_by),
        with_removed=with_removed or with_text,
        with_annotations=with_annotations,
        with_findings=with_findings,
        **settings,
    )

    def build(documents: Documents) -> Found:
        found = by_name(one_or_both(documents) | deduplicate, "kept")
        return found | {"kept": ids_of(found["kept"])}

    found = run("drop_duplicates", tables, build, options, report, with_errors)
    kept, survivors = table.only(found.pop("kept")["id"]), ("kept_id", "duplicate_of")
    # The one that stays may be a stored document, whose id is text.
    ids = {"id": table} | dict.fromkeys(() if is_indexed else survivors, tables.get("right", table))
    others = {
        name: in_own_ids(each, ids, with_text and name == "removed") for name, each in found.items()
    }
    for columns in others.values() if prefix else ():
        for name in columns.keys() & survivors:
            columns[name] = pc.replace_substring(columns[name], prefix, "")
    return returned("kept", kept, table, others)


def find_pairs(
    data: Any,
    threshold: Threshold | None = None,
    measure: str = "jaccard",
    *,
    text: Names | None = None,
    id: Name | None = None,
    group_by: Names | None = None,
    right: Any = None,
    right_text: Names | None = None,
    right_id: Name | None = None,
    with_text: bool = False,
    with_errors: bool = False,
    report: PathLike | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """Gives all similar pairs: left, right, similarity, overlap, left_size and right_size.

        find_pairs(["one two three", "three two one"], 0.8)
        find_pairs(frame, 0.5, text="body", id="url", ngram=3, with_text=True)

    The result is a table of the kind that came in, or of Arrow for a list.

    Args:
        data: a list of strings or dicts, a Series, or a table of pandas, Polars, Arrow, DuckDB or
            Hugging Face.
        threshold: the least similarity of a pair; by default 0.8, or none with `top_k`.
        measure: "jaccard", "cosine", "dice", "containment", "braun_blanquet" or "overlap".
        text: a column (by default "text"), a path such as "messages.content", a list of these,
            "*" for all but the id, or a function of the row. A list's items are its tokens.
        id: a column or a function of the row; by default a pandas index, or positions from 0.
        group_by: a column, several, or a function of the row. Only rows that agree there, such as
            those of one language, are compared.
        right: a second table. Each pair then has one row of each.
        right_text, right_id: its columns, where their names differ.
        with_text: add the columns left_text and right_text.
        with_errors: leave out the rows that cannot be read, and give a dict: "pairs" and "errors".
        report: the path of an HTML page to write, which shows pairs by their similarity.
        options: Beam's options, as `pipeline_options(memory="2G")` makes them.
        tokenizer: "words" (default), "symbols", "whitespace", "chars", or a function from a text
            to its tokens.
        ngram: how many tokens in a row are compared as one; by default 1.
        stopwords: words to ignore, or the path of a file of them.
        fold_accents: take "é" for "e".
        top_k: give only this many best pairs of each left row.
        one_to_one: with `right`, use each row once, best pairs first.
        method: "prefix" (default, exact), or "lsh", which may miss pairs.
        settings: any other argument of `SimilarityJoin`.
    """
    tables = sides(data, text, id, right, right_text, right_id)
    tokenize, join = _join(threshold, measure, carry_groups(tables, group_by), report, settings)

    def build(documents: Documents) -> Found:
        sets = {side: rows | f"Tokenize {side}" >> tokenize for side, rows in documents.items()}
        return by_name(one_or_both(sets) | join, "pairs")

    found, table = run("find_pairs", tables, build, options, report, with_errors), tables["left"]
    pairs = in_own_ids(found.pop("pairs"), {"left": table, "right": table} | tables, with_text)
    others = {name: in_own_ids(each, {}) for name, each in found.items()}
    return returned("pairs", table.frame.like(pairs), table, others)


def find_clusters(
    data: Any,
    threshold: Threshold = 0.8,
    measure: str = "jaccard",
    *,
    text: Names | None = None,
    id: Name | None = None,
    group_by: Names | None = None,
    count_boilerplate: bool = False,
    with_text: bool = False,
    with_errors: bool = False,
    report: PathLike | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """Gives the columns id, cluster and size, for each row that has a duplicate.

        find_clusters(frame, 0.8, text="body")

    A cluster is all that a chain of duplicates connects, and is named by its smallest id. The
    result is a table of the kind that came in, or of Arrow for a list.

    Args:
        data: a list of strings or dicts, a Series, or a table of pandas, Polars, Arrow, DuckDB or
            Hugging Face.
        threshold: the least similarity of two duplicates.
        measure: "jaccard", "cosine", "dice", "containment", "braun_blanquet" or "overlap".
        text: a column (by default "text"), a path such as "messages.content", a list of these,
            "*" for all but the id, or a function of the row.
        id: a column or a function of the row; by default a pandas index, or positions from 0.
        group_by: a column, several, or a function of the row. Only rows that agree there, such as
            those of one language, are compared.
        count_boilerplate: let text that many unrelated rows share make them duplicates.
        with_text: add the column text.
        with_errors: leave out the rows that cannot be read, and give a dict: "members", "errors".
        report: the path of an HTML page to write, which shows the largest clusters.
        options: Beam's options, as `pipeline_options(memory="2G")` makes them.
        tokenizer: "symbols" (default), "words", "whitespace", "chars", "ready" for lists of
            tokens, or a function from a text to its tokens.
        ngram: how many tokens in a row are compared as one; by default 5. Use 1 for short texts.
        stopwords: words to ignore, or the path of a file of them.
        fold_accents: take "é" for "e".
        method: "prefix" (default, exact), or "lsh", which may miss pairs.
        settings: any other argument of `SimilarityJoin`.
    """
    table = Table(data, text, id)
    groups = table.carry_groups(group_by)
    tokenize, join = _join(threshold, measure, groups, report, DEFAULT_TOKENS | settings)
    cluster = Cluster(join, count_boilerplate=count_boilerplate)

    def build(documents: Documents) -> Found:
        return by_name(documents["left"] | tokenize.viewing("content") | cluster, "members")

    found = run("find_clusters", {"left": table}, build, options, report, with_errors)
    members = found.pop("members")
    columns = in_own_ids(members, {"id": table}, with_text)
    columns["cluster"] = table.own_ids(members["cluster"])
    others = {name: in_own_ids(each, {}) for name, each in found.items()}
    return returned("members", table.frame.like(columns), table, others)


def _join(
    threshold: Threshold | None,
    measure: str,
    groups: list[str] | None,
    report: PathLike | None,
    settings: dict[str, Any],
) -> tuple[Tokenize, SimilarityJoin]:
    tokens = {name: value for name, value in settings.items() if name in OF_TOKENIZE}
    others = {name: value for name, value in settings.items() if name not in OF_TOKENIZE}
    with_findings = asks_findings(report, settings)
    join = SimilarityJoin(threshold, measure, with_findings=with_findings, **others)
    return Tokenize(group_by=groups, **tokens), join
