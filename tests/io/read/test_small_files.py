import gzip
import random

import pytest
from io_reading import rows_of, source_splits

from beam_ssj import InputError
from beam_ssj.io.read import rereading
from beam_ssj.io.read.rereading import SourceSplit

KINDS = {
    "txt": ({}, "", ["a b", "", "é"], ["\udcff"]),
    "txt.gz": ({}, "", ["a b", ""], ["\udcff"]),
    "keyed": ({"format": "keyed"}, "", ["k:a", " "], ["nothing"]),
    "files": ({"format": "files"}, "", ["a b", ""], ["\udcff"]),
    "jsonl": ({}, '{"text":"a"}\n', ['{"text":"b"}', ""], ['{"ID":1,"text":"c"}', "{"]),
    "csv": ({}, "id,text\n", ["k,a", 'k,"a\nb"', ","], ['k,"open', "1,2,3", ",a"]),
}


def write_files(folder, ending, rng, faulty):
    _, header, sound, bad = KINDS[ending]
    for number in range(12):
        records = rng.choices(sound + (bad if faulty and number % 5 == 4 else []), k=number % 5)
        end = rng.choice(["\n", "\r\n", "\r"])
        text = rng.choice(["", "\ufeff"]) + header + end.join(records) + rng.choice(["", end])
        content = text.encode(errors="surrogateescape")
        content = gzip.compress(content) if ending.endswith("gz") else content
        (folder / f"{number:02}.{ending}").write_bytes(content)


@pytest.mark.parametrize("ending", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_small_files_read_together_give_what_they_give_alone(folder, ending, seed):
    write_files(folder, ending, random.Random(seed), faulty=seed > 1)
    (source_split,) = source_splits(".", **KINDS[ending][0])
    alone = [SourceSplit([split], source_split.options) for split in source_split.splits]
    assert rows_of([source_split]) == rows_of(alone)
    if seed <= 1:
        assert len(list(rereading._runs(*source_split))) == 1
    (documents,) = source_split.read()
    some = documents.table.take(list(range(1, len(documents.table), 3)))
    asked = some["record_position"].to_numpy(), some["digest"].to_numpy()
    assert [text for _, texts in source_split.documents(*asked) for text in texts] == list(
        some["text"]
    )
    assert sum(len(rows) for *_, rows in source_split.stored(*asked)) == len(some)


@pytest.mark.parametrize("later", ["other\n", ""])
def test_the_small_file_that_changed_is_named(folder, later):
    for name in "abc":
        (folder / name).write_text(f"{name}\n")
    (source_split,) = source_splits(".")
    ((table, *_),) = source_split.read()
    (folder / "b").write_text(later)
    with pytest.raises(InputError, match="b: changed while"):
        list(
            source_split.documents(table["record_position"].to_numpy(), table["digest"].to_numpy())
        )


@pytest.mark.parametrize("last", ["", '\n{"text": "more"}', "}"])
def test_files_of_one_indented_object_each(folder, last):
    for name in "abc":
        (folder / f"{name}.json").write_text(f' {{\n "text": "{name}"\n}}{last * (name == "c")}\n')
    (source_split,) = source_splits(".")
    alone = [SourceSplit([split], source_split.options) for split in source_split.splits]
    assert rows_of([source_split]) == rows_of(alone)
    assert len(list(rereading._runs(*source_split))) == (3 if last else 1)
    ((table, *_),) = source_split.read()
    ((_, texts),) = source_split.documents(
        table["record_position"].to_numpy()[1:2], table["digest"].to_numpy()[1:2]
    )
    assert texts.to_pylist() == ["b"]
