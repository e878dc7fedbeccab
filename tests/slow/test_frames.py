"""One call on a table, for each library whose tables are taken."""

import datasets
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from beam_ssj import drop_duplicates, find_pairs, match_tables, remove_passages, resolve_table

A, B = "the harbour bridge closes for repairs", "night trains return in may"
COLUMNS = {"key": [30, 20, 10, 40], "body": [A, f"{A}\n{B}", A, None], "stars": [1, 2, 3, 4]}
# How to make each kind of table, and how to get its columns.
KINDS = {
    "pandas": (pd.DataFrame, lambda table: table.to_dict("list")),
    "polars": (pl.DataFrame, lambda table: table.to_dict(as_series=False)),
    "lazy": (pl.LazyFrame, lambda table: table.collect().to_dict(as_series=False)),
    "arrow": (pa.table, pa.Table.to_pydict),
    "datasets": (datasets.Dataset.from_dict, datasets.Dataset.to_dict),
    "duckdb": (
        lambda columns: duckdb.connect().from_arrow(pa.table(columns)),
        lambda table: pa.table(table).to_pydict(),
    ),
}


def pairs(table):
    return sorted(zip(table["left"], table["right"], strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_gives_its_own_kind(kind):
    make, columns_of = KINDS[kind]
    table = make(COLUMNS)
    kept, removed = drop_duplicates(
        table, text="body", id="key", keep="max:stars", with_removed=True
    ).values()
    cut, marked = remove_passages(table, "line", text="body"), resolve_table(table, id="key")
    assert {type(kept), type(removed), type(cut), type(marked)} == {type(table)}
    assert (list(columns_of(kept)), columns_of(kept)["key"]) == (list(COLUMNS), [20, 10, 40])
    assert columns_of(removed) == {"id": [30], "kept_id": [10], "similarity": [1.0]}
    assert (columns_of(cut)["key"], columns_of(cut)["body"][1].strip()) == ([30, 20, 40], B)
    assert list(columns_of(marked)) == [*COLUMNS, "entity", "match_probability"]
    assert set(columns_of(marked)["entity"]) <= set(COLUMNS["key"])


def test_a_series_comes_back_as_a_series():
    series = pd.Series([A, f"{A}\n{B}", A], [70, 80, 90], "category", "body")
    pd.testing.assert_series_equal(drop_duplicates(series), series[:2])
    cut = remove_passages(series, "line")
    assert (cut.name, cut.dtype, cut.str.strip().to_dict()) == ("body", "category", {70: A, 80: B})
    assert drop_duplicates(pl.Series([A, B, A])).to_list() == [A, B]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([70, 80, 90]),
        pd.Index(["x", 2, "z"], name="key"),
        pd.date_range("2024-01-01", periods=3),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    ],
)
def test_an_index_gives_the_ids(index):
    assert pairs(find_pairs(pd.DataFrame({"text": [A, B, A]}, index))) == [(index[0], index[2])]


def test_an_index_with_repeats_is_kept_but_names_no_rows():
    frame = pd.concat([pd.DataFrame([[A], [B]]), pd.DataFrame([[A]])])
    assert list(drop_duplicates(frame, text=0, keep=lambda _: 1).index) == [0, 1]
    with pytest.warns(UserWarning, match="positions"):
        assert pairs(find_pairs(frame, text=0)) == [(0, 2)]


def test_an_untidy_frame_is_matched():
    ours = pd.DataFrame(
        {
            "Unnamed: 0": [0, 1],
            "name": ["Alder Bakery", "Birch Garage"],
            "house": ["12a", 7],
            "tags": [["food"], None],
            "ean": [4006381333931.0, float("nan")],
            "since": pd.period_range("2020-01", periods=2, freq="M"),
        },
        pd.Index(["a1", "a2"], name="key"),
    )
    ours = pd.concat([ours, ours[["name"]]], axis=1)
    theirs = pd.DataFrame({"id": [5, 6], "name": ["Birch Garage 7", "Alder Bakery 12a"]})
    found = match_tables(ours, theirs, top_k=1, with_text=True)
    assert pairs(found) == [("a1", 6), ("a2", 5)]
    assert found["left_text"][0] == "Alder Bakery 12a food 4006381333931 2020-01 Alder Bakery"


def test_a_dataset_of_chats_keeps_its_selection():
    chats = [
        {"n": n, "messages": [{"role": "user", "content": t}]} for n, t in enumerate([A, B, A])
    ]
    turned = datasets.Dataset.from_list(chats).select([2, 1, 0])
    assert list(drop_duplicates(turned, text="messages.content")["n"]) == [2, 1]
    assert list(drop_duplicates(turned.to_pandas(), text="messages")["n"]) == [2, 1]


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_shortened_texts_are_written_back_beside_their_groups(run, folder, format):
    rows = pd.DataFrame({"tenant": list("aba"), "text": ["same\nx", "same\ny", "same\nz"]})
    kind, more = (
        ("json", {"lines": True, "orient": "records"}) if format == "jsonl" else (format, {})
    )
    getattr(rows, f"to_{kind}")(f"in.{format}", index=False, **more)
    files = f"--input=in.{format}", f"--output=out.{format}"
    run("passages", *files, "--unit=line", "--group_by=tenant")
    written = getattr(pd, f"read_{kind}")(f"out.{format}", **more)
    assert written.values.tolist() == [["a", "same\nx"], ["b", "same\ny"], ["a", "z"]]
