import gzip
import json
import random

import pyarrow as pa
import pytest
from io_reading import read, source_splits

from beam_ssj import InputError
from beam_ssj.fields.field_text import reach, scalar_text
from beam_ssj.io.formats import json_values, lines
from beam_ssj.io.formats.json_fields import decoded, plain_fields
from beam_ssj.rows import READY_TOKEN


def any_text(rng):
    letters = ["a", "word " * 9, *'é€😀"\\/\n\t\0\x7f}', "],"]
    return "".join(rng.choices(letters, k=rng.choice([0, 3, 40])))


def any_value(rng, depth=0):
    scalars = [any_text(rng), 0, -12, 1.5e-20, 0.25, True, False, None, float("nan"), -float("inf")]
    if depth == 3 or rng.random() < 0.6:
        return rng.choice(scalars)
    items = [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return rng.choice([items, dict(zip(["text", "id"], items, strict=False))])


def any_record(rng):
    fields = [("text", any_text(rng)), ("id", any_value(rng, 3)), ("o", any_value(rng))]
    separators = rng.choice([(",", ":"), (" , ", " :\t")])
    record = dict(rng.sample(fields, 3))
    return json.dumps(record, ensure_ascii=rng.random() < 0.5, separators=separators)


def with_a_slip(rng, record):
    at = rng.randrange(len(record))
    slip = rng.choice([*'"\\{}[],:0-.eu \x01', "", "", "\\ud800", '"text":1,', "null"])
    return record[:at] + slip + record[at + rng.randrange(2) :]


def test_the_kernel_takes_all_usual_records_and_agrees_with_a_whole_parser_on_any_that_it_takes():
    rng, names = random.Random(1), ["text", "id"]
    sound = [any_record(rng) for _ in range(1000)]
    records = [with_a_slip(rng, record) for record in sound * 10] + sound
    columns, found = plain_fields(pa.array(records, pa.large_string()), names)
    assert found[:, -len(sound) :].all()
    assert 0.2 < found.all(axis=0).mean() < 0.8
    for name, column, are_found in zip(names, columns, found, strict=True):
        for record, text, is_found in zip(records, column.to_pylist(), are_found, strict=True):
            if is_found and text != "-0":
                assert text == scalar_text(reach(decoded(record.encode()), name), name), record


def test_what_only_pythons_json_module_writes(folder):
    records = [
        {"id": "a", "text": "x", "scores": [float("nan"), float("-inf")], "cut": "\ud83d"},
        {"id": "b\udc80", "text": "half \ud83d an emoji"},
        {"id": "b\udc81", "text": float("nan")},
    ]
    expected = [("a", "x", 1), ("b\\udc80", "half \ufffd an emoji", 2), ("b\\udc81", "", 3)]
    assert read(folder, "a.jsonl", "\n".join(map(json.dumps, records))) == (expected, [])


def test_a_record_may_nest_deeply_but_not_without_end(folder):
    content = "".join(f'{{"text":"a","o":{"[" * n}{"]" * n}}}\n' for n in (100, 100_000))
    rows, (bad,) = read(folder, "a.jsonl", content)
    assert rows == [("1", "a", 1)]
    assert "line 2: not a JSON object" in bad


@pytest.mark.parametrize("seed", range(8))
def test_arrays_and_indented_objects_are_read_as_lines_are(folder, monkeypatch, seed):
    monkeypatch.setattr(lines, "_SMALL_READ", 7)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 150)
    rng = random.Random(seed)
    records = [{"id": f"k{n}", "text": any_text(rng), "o": any_value(rng)} for n in range(6)]
    content = [
        json.dumps(records),
        "\ufeff" + json.dumps(records, indent=2).replace("\n", "\r\n") + "\r\n",
        "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
        "\n".join(json.dumps(record, indent=1) for record in records),
    ][seed % 4]
    expected = [(record["id"], record["text"], n) for n, record in enumerate(records, 1)]
    assert read(folder, "a.json", content, 50) == (expected, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"text":"a"},{"text":"b"', "record 2: truncated"),
        ('[{"text":"a"},', "record 2: truncated"),
        ('[{"text":"a"},5]', "record 2: not a JSON object"),
        ('[{"text":"a"},{"text":"b"} {"text":"c"}]', "record 2: not a JSON object"),
        ('[{"text":"a"}]\n[{"text":"b"}]', "record 2: a second array"),
        ('[{"text":"a"}] more', "record 2: truncated, or not JSON"),
    ],
)
def test_a_broken_array_is_never_taken_for_a_whole_one(folder, content, message):
    rows, (bad,) = read(folder, "a.json.gz", gzip.compress(content.encode()))
    assert rows == [("1", "a", 1)]
    assert message in bad


def test_an_empty_array_and_an_endless_record(folder, monkeypatch):
    assert read(folder, "a.json", "[]\n") == ([], [])
    monkeypatch.setattr(json_values, "MAX_DOCUMENT_BYTES", 1000)
    assert "never closed" in read(folder, "a.json", '[{"text":"' + "x" * 400_000)[1][0]


@pytest.mark.parametrize(
    ("record", "name", "text"),
    [
        ({"meta": {"title": "a"}}, "Meta.Title", "a"),
        ({"meta": {"title": "a"}, "meta.title": "own"}, "meta.title", "own"),
        ({"a.b": {"c": "x"}, "a": {"b": 1}}, "a.b.c", "x"),
        ({"a": {"b.c": "x"}}, "a.b.c", "x"),
        ({"m": [{"c": "one"}, {"call": 1}, {"c": None}, {"c": "two"}]}, "m.c", "one two"),
        ({"m": [{"c": [{"t": "x"}, {"t": "y"}]}, {"c": [{"t": "z"}]}]}, "m.c.t", "x y z"),
        ({"m": [{"c": ["x", "y"]}, {"c": "z"}]}, "m.c", "x y z"),
        ({"m": {"tags": ["New York"]}}, "m.tags", READY_TOKEN + "New York"),
        ({"m": []}, "m.c", ""),
        ({"m": None}, "m.c", ""),
    ],
)
def test_a_dotted_name_reaches_inside(folder, record, name, text):
    content = json.dumps(record | {"k": {"n": 7}})
    found = read(folder, "a.jsonl", content, text_fields=(name,), id_field="k.n")
    assert found == ([("7", text, 1)], [])


def test_further_fields_may_be_nested_or_absent(folder):
    (folder / "a.jsonl").write_text('{"text":"a","m":{"s":1.50}}\n{"text":"b"}')
    ((documents,),) = (
        source_split.read() for source_split in source_splits("a.jsonl", extra_fields=("m.s",))
    )
    assert documents.table["field m.s"].fill_null("").to_pylist() == ["1.50", ""]


def test_a_wrong_name_is_answered_with_the_nested_ones(folder):
    with pytest.raises(InputError, match=r"no column 'm\.body' among 'id', 'm\.content'"):
        read(folder, "a.jsonl", '{"id":1,"m":[{"content":"a"}]}', text_fields=("m.body",))
