"""Workbooks and Arrow files are read, and their rows are written in another format."""

import datetime
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from beam_ssj import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.column_names import column_names
from beam_ssj.io.formats.names import format_of
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.storage.files import File

A, B = "the harbour bridge closes for repairs", "night trains return in may"
TABLE = pa.table({"id": [7, 8, 9], "page": [{"body": text} for text in (A, B, A)]})
ROWS = [["id", "text"], [7, A], [8, B]]


def reader(path, **options):
    return format_of(File(path, path, Path(path).stat().st_size), ReadOptions(**options))


def read(path, **options):
    """Gives ids and texts, or what was skipped."""
    found, source = [], reader(path, **options)
    for chunk in source.read(Split(source.file, 0, True)):
        if isinstance(chunk, SkippedRecord):
            return str(chunk)
        found += zip(chunk.ids.to_pylist(), chunk.texts.to_pylist(), strict=True)
        found += map(str, chunk.records.bad)
    return found


def save(**sheets):
    workbook = openpyxl.Workbook()  # Its first sheet stays empty.
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save("in.xlsx")
    return "in.xlsx"


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"data": [["Stories of May"], [], *ROWS]},
        {"data": [[], *([None, *row] for row in ROWS)]},
        {"data": [[" ID ", "Text"], ROWS[1], [], [" "], ROWS[2]]},
        {"data": [["Unnamed: 0", "id", "text"], [0, 7, A], [1, 8, B]]},
        {"cover": [["About"], ["Made in May"]], "data": ROWS},
        {"hidden": [["id", "text"], [1, "old"]], "data": ROWS},
    ],
)
@pytest.mark.parametrize("field", ["text", "*"])
def test_a_workbook_as_people_save_it(folder, sheets, field):
    assert read(save(**sheets), text_fields=(field,)) == [("7", A), ("8", B)]


def test_cells_read_as_they_are_typed(folder):
    day, ean = datetime.datetime(2024, 1, 31), 4006381333931
    path = save(data=[["a", "b", "b"], [ean, "12a", day], [None, 7, 1.5]])
    assert read(path, text_fields=("*",)) == [("1", f"{ean} 12a 2024-01-31"), ("2", " 7 1.5")]
    assert column_names(reader(path)) == ["a", "b", "b.1"]
    with pytest.raises(InputError, match="more than one column 'b'"):
        read(path, text_fields=("b",))


def test_messages_name_the_row_and_the_sheets(folder):
    path = save(may=[["Title"], *ROWS, [None, A]], june=ROWS)
    assert read(path)[-1] == "in.xlsx, row 5: the id is empty"
    assert reader(path).warnings()[-1] == ("in.xlsx: read the sheet 'may', and left out", "'june'")


@pytest.mark.parametrize("write", [pa.ipc.new_file, pa.ipc.new_stream])
def test_an_arrow_file_or_stream_is_read_and_its_damage_is_found(folder, write):
    with write("in.arrow", TABLE.schema) as file:
        file.write_table(TABLE, max_chunksize=2)
    assert read("in.arrow", text_fields=("page.body",)) == [("7", A), ("8", B), ("9", A)]
    for name in "in.arrow", "in.xlsx":
        Path(name).write_bytes(Path("in.arrow").read_bytes()[:-30])
        assert "truncated, damaged" in read(name, text_fields=("page.body",))


def test_arrow_rows_are_written_in_the_format_that_is_named(folder, run, refused):
    pyarrow.feather.write_feather(TABLE, "in.feather")
    call = "dedup", "--input", "in.feather", "--text_field", "page.body", "--output"
    run(*call, "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == TABLE[:2].to_pylist()
    assert "end the output's name in .parquet" in refused(*call, "out.feather")
    assert "leave out --mirror" in refused(*call, "out/", "--mirror")


def test_the_categories_of_polars_are_text(folder):
    texts = pa.DictionaryArray.from_arrays([0, 1, 0], pa.array([A, B], pa.string_view()))
    pyarrow.feather.write_feather(pa.table({"id": [7, 8, 9], "text": texts}), "in.arrow")
    assert read("in.arrow") == [("7", A), ("8", B), ("9", A)]


def test_workbooks_that_differ_in_a_columns_type_make_one_output(folder, run):
    header = ["id", "text", "zip", "price", "floor"]
    Path(save(data=[header, [7, A, 10115, 2, 3]])).rename("a.xlsx")
    Path(save(data=[header, [8, B, "LS1 4AP", 2.5, None]])).rename("b.xlsx")
    run("dedup", "--input", "a.xlsx", "b.xlsx", "--output", "out.parquet")
    assert [list(row.values()) for row in pq.read_table("out.parquet").to_pylist()] == [
        [7, A, "10115", 2, "3"],
        [8, B, "LS1 4AP", 2.5, None],
    ]


def test_a_workbook_is_annotated_and_cut(folder, run):
    path = save(data=[["Title"], *ROWS, [9, A]])
    run("dedup", "--input", path, "--output", "out.csv", "--annotate")
    lines = Path("out.csv").read_text().splitlines()
    assert (lines[0], lines[3]) == ("id,text,duplicate_of,similarity,cluster_size", f"9,{A},7,1,2")
    printed = run("passages", "--input", path, "--output", "-", "--unit", "line").stdout
    assert list(map(json.loads, printed.splitlines())) == [
        {"id": 7, "text": A},
        {"id": 8, "text": B},
    ]
