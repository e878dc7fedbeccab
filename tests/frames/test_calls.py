"""The one-call functions on lists and Arrow tables. tests/slow/test_frames.py has the libraries."""

import datetime
import errno
import inspect
import json
import logging
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv
import pytest
from job_commands import EXAMPLES

from beam_ssj import (
    InputError,
    drop_duplicates,
    drop_leaks,
    find_clusters,
    find_pairs,
    match_tables,
    remove_passages,
    resolve_table,
)
from beam_ssj.frames.running import _announce_compiling
from beam_ssj.frames.tables import Table

A, B, C = "the harbour bridge closes for repairs", "night trains return in may", "a comet at dawn"
ROWS = [
    {"key": 7, "page": {"body": A}, "stars": 1},
    {"key": 8, "page": {"body": B}},
    {"key": 9, "page": {"body": A}, "stars": 5},
]
ENTITIES = [1, 2, 3, 4, 5, 1, 7, 8, 9, 2, 11, 12, 4, 14, 15, 16, 7, 18, 1, 20, 11, 22, 9, 24]


def listed(table, *names):
    return [tuple(row.values()) for row in table.select(names or table.column_names).to_pylist()]


@pytest.mark.parametrize("make", [list, pa.Table.from_pylist])
@pytest.mark.parametrize(
    ("row", "text", "expected"),
    [
        ({"a": "x", "b": 7.0}, "a,b", "x 7"),
        ({"a,b": "x"}, "a,b", "x"),
        ({"Text": "x"}, None, "x"),
        ({"a": {"b": "x"}}, "a.b", "x"),
        ({"a": ["x", "y"]}, "a", "\ufdd0x\ufdd0y"),
        ({"a": [{"role": "system", "content": "x"}]}, "a.content", "\ufdd1x\ufdd2"),
        ({"a": datetime.date(2024, 1, 31)}, "a", "2024-01-31"),
        ({"a": 4006381333931.0}, "a", "4006381333931"),
        ({"a": float("nan")}, "a", ""),
        ({"Unnamed: 0": 0, "id": 5, "a": {"b": "x", "c": ["y", "z"]}}, "*", "x y z"),
        ({"a": "x"}, lambda row: row["a"] * 2, "xx"),
    ],
)
def test_fields_read_alike_in_python_and_arrow(make, row, text, expected):
    assert Table(make([row]), text, None).texts.to_pylist() == [expected]


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        (ROWS, {}, "no column 'text'; the columns are key, page, stars"),
        (ROWS, {"text": "page.title"}, "no column 'page.title'"),
        (ROWS, {"text": "page"}, "row 0: the field 'page' holds .*, not text"),
        (pa.Table.from_pylist(ROWS), {"text": "page"}, "not text; it has page.body"),
        (ROWS, {"text": "key", "id": "stars"}, "row 1: the id is empty"),
        (ROWS, {"text": "key", "id": "page.body"}, "two documents have the id 'the harbour"),
        (pa.table([[A], [B]], ["text", "text"]), {}, "more than one column 'text'"),
        (pa.table({"text": [b"a", b"\xff"]}), {}, "row 1: .*utf-8"),
        ([A, "\ud800"], {}, "row 1: .*surrogates"),
        ([A, {"text": B}], {}, "rows with fields, but also the text"),
        ("one string", {}, "give a list of strings"),
        ([A], {"with_findings": True}, "report="),
    ],
)
def test_what_is_refused(data, settings, cause):
    with pytest.raises(InputError, match=cause):
        find_pairs(data, **settings)


def test_every_result_of_dropping_duplicates(tmp_path):
    result = drop_duplicates(
        [*ROWS, {"key": 10, "page": {"body": {"no": "text"}}}],
        text="page.body",
        id="key",
        keep="max:stars",
        with_removed=True,
        with_annotations=True,
        with_text=True,
        with_errors=True,
        report=tmp_path / "report.html",
    )
    assert result.kept == ROWS[1:]
    assert listed(result.removed) == [(7, 9, 1.0, A, A)]
    assert listed(result.annotations) == [(7, 9, 1.0, 2), (9, None, None, 2)]
    assert listed(result.errors, "position") == [(3,)]
    assert "harbour" in (tmp_path / "report.html").read_text()


def test_a_reference_has_its_own_fields_and_ids():
    result = drop_duplicates(ROWS, text="page.body", id="key", right=[C, B], with_removed=True)
    assert (result.kept, listed(result.removed)) == (ROWS[::2], [(8, 1, 1.0)])
    pairs = find_pairs([C, B.upper()], right=ROWS, right_text="page.body", with_text=True)
    assert listed(pairs, "left", "right", "left_text", "right_text") == [(1, 1, B.upper(), B)]


def test_a_function_chooses_what_stays():
    texts = [A, B, A.upper(), None]
    assert drop_duplicates(texts, keep=lambda text: str(text).isupper()) == texts[1:]


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view()])
@pytest.mark.parametrize("wrap", [pa.table, pa.record_batch, lambda columns: columns["text"]])
def test_arrow_rows_come_back_in_their_own_form(kind, wrap):
    table = Table(wrap({"text": pa.array([A, B, C], kind)}), None, None)
    assert table.only(pa.chunked_array([["2", "0"]])) == wrap({"text": pa.array([A, C], kind)})


def test_only_rows_of_one_group_are_compared():
    rows = [{"text": A, "tenant": {"id": tenant}} for tenant in (7, 8, 7.0)]
    assert drop_duplicates(rows, group_by="tenant.id") == rows[:2]
    assert remove_passages(rows, "line", group_by=["tenant.id"]) == rows[:2]
    members = find_clusters(rows, group_by=lambda row: ("shop", row["tenant"]["id"]))
    assert listed(members, "id") == [(0,), (2,)]
    pairs = find_pairs(rows, right=pa.Table.from_pylist(rows[1:2]), group_by="tenant.id")
    assert listed(pairs, "left", "right") == [(1, 0)]


def test_clusters_with_their_texts(tmp_path):
    members = find_clusters([A, B, A], with_text=True, report=tmp_path / "report.html")
    assert listed(members) == [(0, 0, 2, A), (2, 0, 2, A)]
    assert "harbour" in (tmp_path / "report.html").read_text()


def test_nothing_in_gives_nothing_out():
    assert drop_duplicates([], text="body", id="url") == remove_passages([]) == []
    assert find_pairs([]).num_rows == 0


def test_matches_are_scored_against_gold(tmp_path):
    class Shop(NamedTuple):
        id: str
        name: str

    (tmp_path / "gold.csv").write_text("a,1\n")
    ours, theirs = [Shop("a", "Alder Bakery")], ["Birch Garage", "Alder Bakery Ltd"]
    result = match_tables(ours, theirs, top_k=1, gold=tmp_path / "gold.csv", with_text=True)
    assert listed(result.pairs, "left", "right", "right_text") == [("a", 1, theirs[1])]
    assert listed(result.score, "gold", "hits") == [(1, 1)]


@pytest.mark.parametrize("make", [list, pa.Table.from_pylist])
def test_passages_are_cut_inside_a_cell(make):
    rows = [{"page": {"body": text, "n": 1}} for text in (A, f"{B}\n{A}", A)]
    result = remove_passages(make(rows), "line", text="page.body", with_removed=True)
    first, second = result.kept if make is list else result.kept.to_pylist()
    assert (first, second["page"]["body"].strip(), second["page"]["n"]) == (rows[0], B, 1)
    assert listed(result.removed, "id", "first_id") == [(1, 0), (2, 0)]
    assert rows[1]["page"]["body"] == f"{B}\n{A}"


def test_leaks_name_the_items_of_each_test_set(tmp_path):
    tests = {"news": [C, A], "rail": pa.table({"text": [B]})}
    texts, report = [f"today {A}", "all is well", f"{B} they say"], tmp_path / "report.html"
    result = drop_leaks(texts, tests, with_removed=True, with_shares=True, report=report)
    assert result.kept == ["all is well"]
    assert listed(result.removed) == [(0, 1, "news", 1.0), (2, 0, "rail", 1.0)]
    assert listed(result.shares) == [("news", 2, 1, 1), ("rail", 1, 1, 0)]
    assert listed(result.short_items) == [("news", 0, 4)]
    assert "harbour" in report.read_text()


def test_entities_keep_their_names_and_merged_columns_their_types():
    customers = pyarrow.csv.read_csv(EXAMPLES / "customers.csv")
    result = resolve_table(customers, with_merged=True, keep="max:updated", with_model=True)
    members, merged = result.members, result.merged
    assert "updated" in str(json.loads(result.model))
    assert merged["entity"].to_pylist() == sorted(set(ENTITIES))
    assert (merged["updated"][0], merged["records"][0].as_py()) == (customers["updated"][18], 3)
    later = customers.take(list(range(23, 0, -1)))  # without the record that names entity 1
    marked = resolve_table(later, previous=members, labels=[(4, 13, False)])
    assert marked.drop_columns(["entity", "match_probability"]) == later
    assert marked["entity"].to_pylist() == [*ENTITIES[1:12], 13, *ENTITIES[13:]][::-1]
    with pytest.raises(InputError, match="already has a column 'entity'"):
        resolve_table(members)


@pytest.mark.parametrize(
    "function",
    [
        *(drop_duplicates, find_pairs, find_clusters),
        *(match_tables, resolve_table, remove_passages, drop_leaks),
    ],
)
def test_help_explains_each_argument(function):
    lines = inspect.getdoc(function).partition("Args:")[2].splitlines()
    named = {each for line in lines for each in line.strip().partition(":")[0].split(", ")}
    assert set(inspect.signature(function).parameters) <= named


def test_compiling_is_announced_only_during_a_call(capsys):
    logging.getLogger("beam_ssj").setLevel(logging.NOTSET)
    compiler = logging.getLogger("beam_ssj.native.compiler")
    with _announce_compiling():
        compiler.info("compiling")
    compiler.info("later")
    assert capsys.readouterr().err == "beam_ssj: compiling\n"


def test_beams_warning_about_apitools_is_dropped(caplog):
    logging.warning("apitools not found, and bigquery client libraries are not available")
    logging.warning("another")
    assert caplog.messages == ["another"]


def test_a_full_temporary_folder_is_named_and_left_empty(folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr("pyarrow.ipc.new_file", full)
    with pytest.raises(OSError, match=f"the temporary folder {folder} is full"):
        drop_duplicates([A, B])
    assert list(folder.iterdir()) == []
