"""Parquet comes back in the types, codecs and metadata that it had."""

import gzip
import io
from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from io_reading import written_back

from beam_ssj import InputError

SAMPLES = Path(__file__).parent / "parquet"
WHEN = [datetime(9999, 12, 31, 1, 2, 3, 4), datetime(1605, 1, 16, 3), None]
TABLE = pa.table(
    {
        "text": pa.array(["a", None, "c"], pa.string_view()),
        "meta": [{"tags": ["x"], "score": -1.5}, None, {"tags": []}],
        "views": pa.array([["a"], None, []], pa.list_(pa.string_view())),
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "seen": pa.array(WHEN, pa.timestamp("us", "Europe/Oslo")),
        "price": [Decimal("1.25"), None, Decimal("-3")],
        "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.uint8())),
        "at": [time(1), None, time(2)],
        "nothing": pa.nulls(3),
    },
    metadata={"source": "a test"},
)


def opened(content, unit="us"):
    return pq.ParquetFile(io.BytesIO(content), coerce_int96_timestamp_unit=unit)


def saved(folder, *tables, **settings):
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"{number}.parquet", **settings)
    return folder


def codecs(parquet):
    return [each["compression"] for each in parquet.metadata.row_group(0).to_dict()["columns"]]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"store_schema": False, "store_decimal_as_integer": True},
        {"compression": {"text": "zstd", "meta.score": "lz4", "kind": "gzip", "at": "brotli"}},
    ],
)
def test_a_file_comes_back_as_it_was(folder, settings):
    with pq.ParquetWriter("a.parquet", TABLE.schema, **settings) as out:
        out.write_table(TABLE)
        out.add_key_value_metadata({"licence": "CC0"})
    before, after = pq.ParquetFile("a.parquet"), opened(written_back("a.parquet"))
    assert after.read().equals(before.read())
    assert after.schema.equals(before.schema)
    assert codecs(after) == codecs(before)
    assert after.metadata.metadata.keys() == before.metadata.metadata.keys()
    assert after.metadata.metadata[b"licence"] == b"CC0"


@pytest.mark.parametrize("name", ["spark-lz4", "spark-legacy", "duckdb-timetz"])
def test_the_types_of_other_writers_come_back(name):
    path = SAMPLES / f"{name}.parquet"
    before, after = opened(path.read_bytes()), opened(written_back(path))
    assert after.read().to_pylist() == before.read().to_pylist()
    types = [[str(each.logical_type) for each in file.schema] for file in (before, after)]
    assert types[0] == types[1]
    assert (set(codecs(after)), after.metadata.metadata) == ({"SNAPPY"}, before.metadata.metadata)


@pytest.mark.parametrize(
    ("values", "unit"),
    [(pa.array(WHEN), "us"), (pa.array([1, -1, None], pa.timestamp("ns")), "ns")],
)
def test_int96_keeps_far_years_and_nanoseconds(folder, values, unit):
    table = pa.table({"text": list("abc"), "at": pa.ListArray.from_arrays([0, 2, 2, 3], values)})
    after = opened(written_back(saved(folder, table, flavor="spark", store_schema=False)), unit)
    assert after.schema.column(1).physical_type == "INT96"
    assert after.read().equals(table)


def test_int96_beside_other_timestamps_becomes_the_same_instant_in_utc():
    (row, *_) = opened(written_back(SAMPLES / "spark-mixed.parquet")).read().to_pylist()
    assert row["at"] == datetime(9999, 12, 31, 0, 0, 0, 123456, UTC)
    assert row["ntz"] == datetime(2020, 1, 1)


@pytest.mark.parametrize("kind", ["Interval", "Variant"])
def test_a_type_that_would_change_is_refused_by_name(kind):
    with pytest.raises(InputError, match=f"the column 'x' has the type {kind}"):
        written_back(SAMPLES / f"duckdb-{kind.lower()}.parquet")


def test_shards_that_arrow_can_unify_make_one_file(folder):
    strict = pa.schema([pa.field("text", pa.string(), False), pa.field("own", pa.int8(), False)])
    shards = [
        pa.table({"text": ["a"], "lang": pa.nulls(1), "n": pa.array([1], pa.int8())})[:0],
        pa.table({"text": ["a"], "own": [1]}, strict),
        {"n": [1 << 40], "text": pa.array(["b"], pa.large_string()), "m": [{"x": 1}]},
        {"text": pa.array(["c"], pa.string_view()), "lang": ["en"], "m": [{"y": "z"}]},
    ]
    after = opened(written_back(saved(folder, *shards, compression="gzip")))
    assert after.read().to_pydict() == {
        "text": ["a", "b", "c"],
        "lang": [None, None, "en"],
        "n": [None, 1 << 40, None],
        "own": [1, None, None],
        "m": [None, {"x": 1, "y": None}, {"x": None, "y": "z"}],
    }
    assert set(codecs(after)) == {"GZIP"}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [(1, "one", r"1\.parquet: its columns differ"), (1 << 60 | 1, 0.5, r"0\.parquet: a value")],
)
def test_shards_whose_values_would_change_are_refused(folder, first, second, message):
    saved(folder, {"text": ["a"], "x": [first]}, {"text": ["b"], "x": [second]})
    with pytest.raises(InputError, match=message):
        written_back(folder)


def test_a_damaged_first_shard_can_be_skipped(folder):
    saved(folder, {"text": ["a"]}, {"text": ["b"]})
    (folder / "0.parquet").write_bytes((folder / "0.parquet").read_bytes()[:-1])
    assert opened(written_back(folder)).read().to_pydict() == {"text": ["b"]}


def test_sparks_own_list_of_the_columns_goes_when_a_column_is_added(folder):
    (folder / "year=2024").mkdir()
    (folder / "year=2024/a.parquet").write_bytes((SAMPLES / "spark-lz4.parquet").read_bytes())
    after = opened(written_back(folder))
    assert after.read()["year"].to_pylist() == [2024] * 3
    assert list(after.metadata.metadata) == [b"org.apache.spark.version"]


def test_plain_parquet_that_is_named_gz_is_mirrored_as_it_was(run, folder):
    for name, pack, text in ("plain", bytes, "a"), ("packed", gzip.compress, "b"):
        pq.write_table(pa.table({"text": [text] * 2}), out := io.BytesIO())
        (folder / f"{name}.parquet.gz").write_bytes(pack(out.getvalue()))
    run("dedup", "--method", "identical", "--input", "*.gz", "--mirror", "--output", "out/")
    for name, unpack, text in ("plain", bytes, "a"), ("packed", gzip.decompress, "b"):
        content = unpack((folder / f"out/{name}.parquet.gz").read_bytes())
        assert opened(content).read().to_pydict() == {"text": [text]}
