import csv
import gzip
import io
import json
import random
from itertools import pairwise
from typing import NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reference

from beam_ssj import Deduplicate, Document, InputError, WriteTable
from beam_ssj.io.formats import row_groups
from beam_ssj.io.formats.table_formats import TABLE_FORMATS, unguarded
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write import sorting
from beam_ssj.io.write.destination import Destination
from beam_ssj.io.write.sorting import RowOrder, few_runs, key_ranges, merge_runs, write_run

ROWS = [Document("9", 'say "hi",\tthen\r\ngo'), Document("010", "é"), Document("-a", "")]


class Score(NamedTuple):
    name: str
    points: int


def load(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as lines:
        if path.suffix == ".jsonl":
            return list(map(json.loads, lines))
        return list(csv.DictReader(lines, delimiter="," if path.suffix == ".csv" else "\t"))


@pytest.mark.parametrize("name", ["o.tsv", "o.csv", "o.jsonl", "o.parquet", "new/o.tsv.gz"])
def test_one_sorted_file_and_nothing_else(pipeline, folder, name):
    with pipeline:
        pipeline | beam.Create(ROWS[::-1]) | WriteTable(name)
    assert load(folder / name) == [row._asdict() for row in ROWS]
    assert list((folder / name).parent.iterdir()) == [folder / name]


def test_text_in_csv_is_never_a_formula(pipeline, folder):
    with pipeline:
        pipeline | beam.Create([Document("1", "=1+1"), Document("2", "'@a")]) | WriteTable("o.csv")
    assert (folder / "o.csv").read_text() == "id,text\n1,'=1+1\n2,''@a\n"


def cells(name, **columns):
    table, out = pa.table(columns), io.BytesIO()
    TABLE_FORMATS[name].write(out, table.schema, [table])
    text = io.StringIO(out.getvalue().decode(), newline="")
    return list(csv.reader(text, delimiter="," if name == "csv" else "\t"))[1:]


def test_an_id_in_csv_is_guarded_only_if_it_could_call_something():
    kept = ["007", "-5", "+4930123", "@zoë", "-a_b.c", "'-5", "a=b"]
    guarded = ["=A1", "-1+SUM(A1)", "@SUM(1)", "+a|b!c", "-a\n(", "\t=1", "'=1"]
    found = cells("csv", left=kept + guarded)
    assert found == [[key] for key in kept] + [[f"'{key}"] for key in guarded]
    assert cells("tsv", left=kept + guarded) == [[key] for key in kept + guarded]


@pytest.mark.parametrize("name", ["csv", "tsv"])
@pytest.mark.parametrize("seed", range(3))
def test_the_csv_module_reads_back_every_cell_and_list(name, seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("aé=-@'(\",\t\r\n ", k=rng.randint(1, 4))) for _ in range(300)]
    lists = [rng.sample(texts, rng.randrange(4)) for _ in texts]
    listed = pa.array([["cut off"], *lists], pa.large_list(pa.large_string()))[1:]
    found = zip(*cells(name, id=texts, text=texts, ids=listed), strict=True)
    columns = dict(zip(["id", "text", "ids"], map(list, found), strict=True))
    if name == "csv":
        assert not any(cell.startswith("=") for column in columns.values() for cell in column)
        columns = {key: unguarded(pa.array(columns[key]), key).to_pylist() for key in columns}
    assert columns["id"] == columns["text"] == texts
    assert list(csv.reader(columns["ids"])) == lists


@pytest.mark.parametrize("value", [b"\xff", {"a": 1}])
def test_a_column_that_has_no_text_is_named(value):
    with pytest.raises(InputError, match="the column 'x' is not text"):
        cells("tsv", x=[value])


def test_texts_that_repeat_sort_as_others_do():
    rows = [(source, target) for source in ("é", None, "b", "", "B") for target in "zyxw"]
    table = pa.table(
        list(zip(*rows, strict=True)), schema=pa.schema(dict.fromkeys("st", pa.large_string()))
    )
    in_order = table.take(RowOrder(("s", "t")).indices(table))
    assert in_order == table.sort_by([("s", "ascending"), ("t", "ascending")])


def test_rows_with_nothing_to_sort_by_are_all_written(folder):
    table, order = pa.table({"x": [[2], [1]]}), RowOrder(())
    runs = [write_run(str(folder / name), table, order) for name in "ab"]
    assert pa.concat_tables(merge_runs(runs, order))["x"].to_pylist() == [[2], [1]] * 2


@pytest.mark.parametrize("other", ["d/removed.tsv", "d/lists/removed.tsv", "d/removed/"])
def test_another_output_may_lie_among_the_parts_on_a_rerun_too(folder, other):
    parts, inner = (Destination(Location.of(name), None, "run") for name in ("d/", other))
    (folder / other).parent.mkdir(parents=True)
    (folder / other).touch()
    parts.check(set(), [parts.path, inner.path])
    with pytest.raises(InputError, match="not an earlier output of ours"):
        parts.check(set(), [parts.path, f"{parts.path}/remove"])


def test_a_users_own_rows_in_the_order_asked_for(pipeline, folder):
    with pipeline:
        rows = pipeline | beam.Create([Score("b", 1), Score("a", 1), Score("c", 2)])
        rows | WriteTable("o.tsv", sort_by=["-points"])
    assert (folder / "o.tsv").read_text() == "name\tpoints\nc\t2\na\t1\nb\t1\n"


def test_rows_without_a_schema_are_refused(pipeline):
    with pytest.raises(InputError, match="rows with a schema"):
        pipeline | beam.Create([1]) | WriteTable("o.tsv")


@pytest.mark.parametrize("seed", range(25))
def test_merged_runs_are_sorted_in_any_amount_of_memory(folder, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(sorting, "CHUNK_BYTES", rng.choice([1, 90]))
    monkeypatch.setattr(sorting, "MERGE_BYTES", rng.choice([1, 400, 10**6]))
    ids = rng.choice([["1", "2", "10"], ["7", "007", "0", "9" * 30, "1e3", "é", "z", "٣", "-1"]])
    runs = [
        [{"n": rng.randrange(3), "id": rng.choice(ids)} for _ in range(rng.randint(1, 30))]
        for _ in range(rng.randint(1, 6))
    ]
    schema, order = pa.schema({"n": pa.int64(), "id": pa.large_string()}), RowOrder(("-n", "id"))
    written = [
        write_run(str(folder / f"run{number}"), pa.Table.from_pylist(rows, schema), order)
        for number, rows in enumerate(runs)
    ]
    monkeypatch.setattr(sorting, "MOST_RUNS", rng.choice([2, 3, 64]))
    monkeypatch.setattr(sorting, "RANGE_BYTES", rng.choice([1, 3000]))
    everything = [row for rows in runs for row in rows]
    everything.sort(key=lambda row: (-row["n"], reference.id_key(row["id"])))

    def new_path():
        return str(folder / f"merged{rng.random()}")

    few = few_runs(written, order, new_path)
    assert len(few) <= sorting.MOST_RUNS
    assert [row for table in merge_runs(few, order) for row in table.to_pylist()] == everything
    ranges = [pa.concat_tables(each.tables(order, new_path)) for each in key_ranges(written)]
    assert pa.concat_tables(ranges).to_pylist() == everything


@pytest.mark.parametrize("seed", range(5))
def test_row_groups_do_not_depend_on_the_batches(monkeypatch, seed):
    monkeypatch.setattr(row_groups, "ROW_GROUP_BYTES", 300)
    rng = random.Random(seed)
    texts = [rng.choice([None, "", "x" * rng.randrange(400)]) for _ in range(60)]
    lists = [rng.choice([None, rng.sample(texts, 2)]) for _ in texts]
    table = pa.table({"number": range(60), "text": texts, "list": lists})
    cuts = [0, *sorted(rng.choices(range(60), k=9)), 60]
    found = list(row_groups.row_groups(table[start:stop] for start, stop in pairwise(cuts)))
    assert found == list(row_groups.row_groups([table]))
    assert pa.concat_tables(found) == table
    assert 5 < len(found) < 60


def test_a_field_that_the_rows_type_lacks_is_not_lost_in_silence(pipeline, tmp_path):
    with pytest.raises(Exception, match="the field 'url'"), pipeline:
        rows = pipeline | beam.Create([{"id": "1", "text": "a", "url": "u"}])
        rows | Deduplicate() | WriteTable(tmp_path / "out.csv")
