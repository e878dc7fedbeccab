import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from io_reading import rows_of, source_splits

from beam_ssj import InputError
from beam_ssj.io.formats import parquet_batches
from beam_ssj.rows import READY_TOKEN


def documents(table, **options):
    pq.write_table(table, "a.parquet")
    rows, bad = rows_of(source_splits("a.parquet", **options))
    assert not bad
    return [row[:2] for row in rows]


NESTED = [
    {
        "meta": {"Title": "a", "key": 7, "tags": ["b c", "d"]},
        "turns": [{"say": "e", "parts": ["f", "g"]}, None, {"say": ""}, {"say": "h"}],
        "a.b": "own",
        "a": {"b": "inner"},
    },
    {"meta": {"key": 8}, "turns": None},
]


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("meta.title", ["a", ""]),
        ("turns.say", ["e h", ""]),
        ("turns.parts", ["f g", ""]),
        ("meta.tags", [f"{READY_TOKEN}b c{READY_TOKEN}d", READY_TOKEN]),
        ("a.b", ["own", ""]),
    ],
)
def test_dotted_names(folder, name, texts):
    found = documents(pa.Table.from_pylist(NESTED), text_fields=(name,), id_field="meta.key")
    assert found == list(zip("78", texts, strict=True))


@pytest.mark.parametrize("name", ["meta", "meta.absent"])
def test_a_name_that_reaches_no_text_is_answered_with_those_that_do(folder, name):
    with pytest.raises(InputError, match=r"meta\.Title"):
        documents(pa.Table.from_pylist(NESTED), text_fields=(name,))


def test_uuids_and_maps(folder):
    key = uuid.UUID(int=1 << 127)
    about = pa.array([[("x", "a"), ("title", "b")]], pa.map_(pa.string(), pa.string()))
    table = pa.table({"id": pa.array([key.bytes], pa.uuid()), "about": about})
    assert documents(table, text_fields=("about.title",)) == [(str(key), "b")]


def test_partition_columns_are_fields(folder):
    table = pa.table({"text": ["a", "b"], "lang": ["e n", None], "year": [1, 2]})
    pq.write_to_dataset(table, "in", ["year", "lang"])
    rows, _ = rows_of(source_splits("in", id_field="year", text_fields=("text", "lang")))
    assert [row[:2] for row in rows] == [("1", "a e n"), ("2", "b ")]


@pytest.mark.parametrize("short_rows", [0, 5000])
@pytest.mark.parametrize("store_schema", [False, True])
def test_a_long_text_that_a_dictionary_repeats_comes_in_small_blocks(
    folder, monkeypatch, short_rows, store_schema
):
    monkeypatch.setattr(parquet_batches, "BLOCK_BYTES", 200_000)
    monkeypatch.setattr(parquet_batches, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(parquet_batches, "_WORST_BATCH_BYTES", 500_000)
    texts = pa.DictionaryArray.from_arrays([0] * short_rows + [1] * 200, ["a", "b" * 50_000])
    pq.write_table(pa.table({"text": texts}), "a.parquet", store_schema=store_schema)
    with open("a.parquet", "rb") as source:
        blocks = parquet_batches.group_blocks(source, pq.ParquetFile(source), 0, [0])
        sizes = [sum(map(len, block.table["text"].to_pylist())) for block in blocks]
    assert sum(sizes) == short_rows + 200 * 50_000
    assert max(sizes) < 700_000


def test_a_list_that_repeats_a_long_text_is_refused_before_it_is_decoded(folder):
    items = pa.DictionaryArray.from_arrays([0] + [1] * 50_000, ["a", "b" * 1_000_000])
    lists = pa.ListArray.from_arrays([0, 1, 1, 50_001], items)
    pq.write_table(pa.table({"text": lists}), "a.parquet", store_schema=False)
    assert "larger than the limit" in rows_of(source_splits("a.parquet"))[1][0]


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 2)])
def test_lists_that_outgrow_their_dictionary(folder, kind):
    lists = pa.array([[f"a{n}", "b"] for n in range(3000)], kind(pa.string()))
    pq.write_table(pa.table({"text": lists}), "a.parquet", dictionary_pagesize_limit=99)
    texts = [row[1].split(READY_TOKEN)[1:] for row in rows_of(source_splits("a.parquet"))[0]]
    assert texts == lists.to_pylist()


@pytest.mark.parametrize("name", ["abort", "column-name", "page-checksum", "rowcount"])
@pytest.mark.parametrize("split_size", [10, 1 << 20])
def test_damage_is_one_line_that_names_the_file(name, split_size):
    path = Path(__file__).parent / "parquet" / f"{name}.parquet"
    (bad,) = set(rows_of(source_splits(path, split_size, text_fields=("*",)))[1])
    assert f"{name}.parquet" in bad and "damaged" in bad and "\n" not in bad


def test_a_codec_that_pyarrow_lacks_is_not_damage(folder):
    pq.write_table(pa.table({"text": ["a"]}), "a.parquet", compression="gzip")
    gzip, lzo = (b"text\x15" + bytes([2 * codec]) for codec in (2, 3))  # as the footer names them
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes().replace(gzip, lzo))
    with pytest.raises(InputError, match=r"a\.parquet: pyarrow cannot decode it"):
        rows_of(source_splits("a.parquet"))
