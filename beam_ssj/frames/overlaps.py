"""One call for text that also stands elsewhere: repeated passages, and leaked test items."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj.decontaminate.transforms.decontaminate import Decontaminate
from beam_ssj.errors import InputError
from beam_ssj.frames.columns import changed_cells
from beam_ssj.frames.kinds import Column, as_list
from beam_ssj.frames.running import (
    Documents,
    Found,
    asks_findings,
    by_name,
    ids_of,
    in_own_ids,
    returned,
    run,
)
from beam_ssj.frames.tables import Name, Names, Table
from beam_ssj.io.storage.files import PathLike
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.measures import Threshold
from beam_ssj.native.arrays import flags
from beam_ssj.passages.transforms.remove_passages import RemovePassages

_CORPUS = "left", "corpus"  # its name for the report, and for Decontaminate


def remove_passages(
    data: Any,
    unit: str = "words",
    min_words: int | None = None,
    *,
    text: str | int | None = None,
    id: Name | None = None,
    group_by: Names | None = None,
    with_removed: bool = False,
    with_errors: bool = False,
    report: PathLike | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """Gives the table with what came earlier, in that row or another, cut out of each text.

        remove_passages(frame, text="body")
        remove_passages(texts, "line", with_removed=True).removed

    A row with no token left is dropped. With any `with_` argument the result is a dict of tables,
    where this one is "kept".

    Args:
        data: a list of strings or dicts, a Series, or a table of pandas, Polars, Arrow, DuckDB or
            Hugging Face.
        unit: "words" for any run of `min_words` words, or a whole "line" or "paragraph".
        min_words: the length of the shortest cut; by default 50 for "words", and otherwise 1.
        text: the column (by default "text"), or a path into one such as "page.body".
        id: a column or a function of the row; by default a pandas index, or positions from 0.
        group_by: a column, several, or a function of the row. Only rows that agree there, such as
            those of one language, are compared.
        with_removed: also give "removed", with the columns id, start, end and first_id. The cut is
            `text[start:end]`, and first stood in the row `first_id`.
        with_errors: leave out the rows that cannot be read, and list them in "errors".
        report: the path of an HTML page to write, which shows the passages that were cut most.
        options: Beam's options, as `pipeline_options(memory="2G")` makes them.
        tokenizer: "symbols" (default), "words" to ignore punctuation, or "whitespace".
        fold_accents: take "é" for "e".
        settings: any other argument of `RemovePassages`.
    """
    table = Table(data, text, id)
    field, *more = table.text_fields
    if more or field.at is None:
        raise InputError("text must name one column, so that the shorter text can go back")
    with_findings = asks_findings(report, settings)
    remove = RemovePassages(
        unit,
        min_words,
        group_by=table.carry_groups(group_by),
        with_removed=with_removed,
        with_findings=with_findings,
        **settings,
    )

    def build(documents: Documents) -> Found:
        found = by_name(documents["left"] | remove, "kept")
        return found | {"kept": Output(found["kept"], None, sort_by=["id"])}

    found = run("remove_passages", {"left": table}, build, options, report, with_errors)
    kept = found.pop("kept")
    rows, texts = table.rows_of(kept["id"]), kept["text"].cast(pa.large_string())
    is_cut = flags(pc.not_equal(texts, table.texts.take(rows)))
    shorter = dict(zip(rows[is_cut].tolist(), texts.filter(is_cut).to_pylist(), strict=True))
    frame = table.frame.edited(field.at, changed_cells(field, shorter)) if shorter else table.frame
    ids = {"id": table, "first_id": table}
    others = {name: in_own_ids(each, ids) for name, each in found.items()}
    return returned("kept", frame.take(np.sort(rows)), table, others)


def drop_leaks(
    data: Any,
    tests: Any,
    threshold: Threshold | None = None,
    *,
    text: Names | None = None,
    id: Name | None = None,
    item_text: Names | None = None,
    item_id: Name | None = None,
    with_removed: bool = False,
    with_shares: bool = False,
    with_errors: bool = False,
    report: PathLike | None = None,
    options: PipelineOptions | None = None,
    **settings: Any,
) -> Any:
    """Gives the table without the rows that hold an item of a test set.

        drop_leaks(train, test)
        drop_leaks(train, {"quiz": quiz, "exam": exam}, item_text="question", with_shares=True)

    With any `with_` argument the result is a dict of tables, where this one is "kept".

    Args:
        data: a list of strings or dicts, a Series, or a table of pandas, Polars, Arrow, DuckDB or
            Hugging Face.
        tests: the test items, as any such table, or a dict of several by their names.
        threshold: the share of an item's distinct n-grams that a row must hold; by default 0.7.
        text: a column (by default "text"), a path such as "messages.content", a list of these,
            "*" for all but the id, or a function of the row.
        id: a column or a function of the row; by default a pandas index, or positions from 0.
        item_text: the same for the items; by default as `text`. An item of several columns is also
            found by its first one alone.
        item_id: the same for the items; by default a pandas index, or positions from 0.
        with_removed: also give "removed", with the columns id, item_id, source and coverage.
        with_shares: also give "shares", how much of each test set has leaked, and "short_items",
            those that are not searched for.
        with_errors: leave out the rows that cannot be read, and list them in "errors".
        report: the path of an HTML page to write, which shows the items that leaked.
        options: Beam's options, as `pipeline_options(memory="2G")` makes them.
        ngram: how many words in a row are compared as one; by default 8.
        any: one shared n-gram is enough.
        min_words: a shorter item is not searched for; by default 5.
        count_boilerplate: let an instruction that many items share count towards each of them.
        tokenizer: "words" (default), "symbols", "whitespace", "chars", or a function from a text
            to its tokens.
        stopwords: words to ignore, or the path of a file of them.
        fold_accents: take "é" for "e".
        settings: any other argument of `Decontaminate`.
    """
    table = Table(data, text, id)
    named = tests if isinstance(tests, Mapping) else {"tests": tests}
    if not named or named.keys() & {*_CORPUS, "right"}:
        raise InputError("give at least one test set, and name none left, right or corpus")
    test_sets = {
        str(name): Table.beside(each, (item_text, item_id), (text, None))
        for name, each in named.items()
    }
    with_findings = asks_findings(report, settings)
    decontaminate = Decontaminate(
        threshold,
        with_removed=with_removed,
        with_shares=with_shares,
        with_findings=with_findings,
        **settings,
    )

    def build(documents: Documents) -> Found:
        items = {name: documents[name] for name in test_sets}
        found = by_name({"corpus": documents["left"], **items} | decontaminate, "kept")
        return found | {"kept": ids_of(found["kept"])}

    found = run("drop_leaks", {"left": table, **test_sets}, build, options, report, with_errors)
    kept = table.only(found.pop("kept")["id"])
    others = {name: in_own_ids(each, {"id": table}) for name, each in found.items()}
    for name in others.keys() & {"removed", "short_items"}:
        others[name]["item_id"] = _own_item_ids(found[name], test_sets)
    return returned("kept", kept, table, others)


def _own_item_ids(found: pa.Table, test_sets: Mapping[str, Table]) -> Column:
    """Looks up each id in its own test set, since the sets' ids may differ in type."""
    if len(test_sets) == 1:
        return next(iter(test_sets.values())).own_ids(found["item_id"])
    own = {
        name: iter(as_list(table.own_ids(found.filter(pc.field("source") == name)["item_id"])))
        for name, table in test_sets.items()
    }
    return [next(own[source]) for source in found["source"].to_pylist()]
