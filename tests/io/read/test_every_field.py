import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FILES = {
    "a.csv": ",title,ID,year\n0,red fox,x,1999\n1,red,y,\n",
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
