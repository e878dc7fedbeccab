import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from io_reading import read

FILES = {
    "a.csv": ",title,ID,year\n0,red fox,x,1999\n1,red,y,\n",
    "b.csv": "Books;;\nid;title;year\nx;red fox;1999\ny;red;\n",
    "b.parquet": pa.Table.from_pylist(
        [
            {"id": "x", "a": {"b": ["red fox"], "c": 1999}, "d": b"e"},
            {"id": "y", "a": {"b": ["red"]}},
        ]
    ),
    "a.jsonl": '{"title": "red fox", "ID": "x", "meta": {"years": [1999]}}\n'
    '{"ID": "y", "other": "red", "year": null}',
    "a.parquet": pa.table({"title": ["red fox", "red"], "id": ["x", "y"], "year": [1999, None]}),
}


@pytest.mark.parametrize("name", FILES)
def test_a_star_is_every_field_but_the_id(run, folder, name):
    if name.endswith("parquet"):
        pq.write_table(FILES[name], name)
    else:
        (folder / name).write_text(FILES[name])
    outcome = run("preprocess", "--input", name, "--text_field", "*", "--output", "-")
    assert outcome.stdout == "x:1999,fox,red\ny:red\n"


def test_a_table_without_ids_is_split_by_its_first_row(folder):
    rows, _ = read(folder, "a.csv", "town|state\nBoise|ID\n", text_fields=("*",))
    assert rows == [("1", "Boise ID", 2)]
