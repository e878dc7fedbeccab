import csv
import io
import random
import re

import pyarrow as pa
import pytest

from beam_ssj import InputError, SimilarPair
from beam_ssj.io.formats.pair_files import TRUTH_FORMAT, read_gold, read_truth
from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.storage.files import File
from beam_ssj.steps.batches import Rows


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="f.txt"):
        size = (tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return File(name, str(tmp_path / name), size)

    return saved


def gold(file, delimiter=None):
    blocks = read_gold(file, "utf-8", delimiter)
    return [p for a, b, _ in blocks for p in zip(a.to_pylist(), b.to_pylist(), strict=True)]


def truth(file):
    table = pa.concat_tables(read_truth(file, "utf-8")).select(["left", "right", "common", "union"])
    return [tuple(row.values()) for row in table.to_pylist()]


def written(layout, pairs):
    table, out = Rows.from_rows(pairs, SimilarPair).table, io.BytesIO()
    layout.write(out, table.schema, [table])
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        '007,é\n"a, b",5"',
        '\ufeff007 , é\r\n,\r\n"a, b", "5"""\r\n',
        '007,é,\n"a, b",5",,\n',
        '007;é\ra, b;5"\r',
        '007\té\t\na, b\t5"\t\n',
        ' 007   é \n"a, b"  5"',
    ],
)
def test_gold_as_people_save_it(saved, content):
    assert gold(saved(content)) == [("007", "é"), ("a, b", '5"')]


@pytest.mark.parametrize("mark", "|#^\\]")
def test_gold_takes_the_tables_separator_or_else_a_usual_one(saved, mark):
    assert gold(saved(f'a,b {mark} "c{mark}"\n1{mark}2'), mark) == [("a,b", f"c{mark}"), ("1", "2")]
    assert gold(saved("1,2"), mark) == [("1", "2")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Matches,\n\nleft,right\n1,2", "line 1: 1 fields where 2"),
        ("1,2\n3,\n", "line 2: 1 fields where 2"),
        ("1,2\n,4\n", "line 2: expected two ids"),
        ("1,2,0\n", "line 1: 3 fields where 2"),
        ('1,2\n"3,4\n', "line 2: a quote opens here"),
    ],
)
def test_a_gold_row_without_two_ids_is_named(saved, content, message):
    with pytest.raises(InputError, match=message):
        gold(saved(content))


def random_ids(rng, letters, count):
    return [
        (f"{''.join(rng.choices(letters, k=3))}a", f"{''.join(rng.choices(letters, k=3))}b")
        for _ in range(count)
    ]


@pytest.mark.parametrize("delimiter", "\t,; ")
@pytest.mark.parametrize("seed", range(5))
def test_gold_is_read_as_the_csv_module_wrote_it(saved, delimiter, seed):
    expected, out = random_ids(random.Random(seed), 'é0,;"', 40), io.StringIO()
    csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(expected)
    assert gold(saved(out.getvalue())) == expected


def test_gold_cut_from_our_csv_loses_the_guard_against_formulas(saved):
    assert gold(saved("'=a,'-5\n")) == [("=a", "'-5")]


@pytest.mark.parametrize("layout", ["truth", *TABLE_FORMATS])
@pytest.mark.parametrize("seed", range(3))
def test_every_output_of_join_is_read_back_as_truth(saved, layout, seed):
    rng = random.Random(seed)
    ids = [("left", "right"), *random_ids(rng, "é0 ,\"'=-(" + "\t\n" * (layout != "truth"), 99)]
    pairs = [SimilarPair(*two, 0.5, rng.randint(1, 5), rng.randint(5, 9), 5) for two in ids]
    content = written(TABLE_FORMATS.get(layout, TRUTH_FORMAT), pairs)
    extension = [".txt", ".tsv", ".csv"][seed] if layout == "truth" else f".{layout}"
    expected = [(p.left, p.right, p.overlap, p.left_size + 5 - p.overlap) for p in pairs]
    assert truth(saved(content, f"f{extension}")) == expected


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff007\té\t0,8\t4/5 \r\n\t\t\t\r\n",
        "Overlap\tRight \tLeft \tleft_size\tright_size\r4\té\t007\t4\t5",
        '"left"\t"right"\t"overlap"\t"left_size"\t"right_size"\n"007"\t"é"\t"4"\t"4"\t"5"',
    ],
)
def test_truth_as_people_save_it(saved, content):
    assert truth(saved(content)) == [("007", "é", 4, 5)]


def test_a_table_that_is_no_truth_is_not_told_to_use_a_flag_for_documents(saved):
    with pytest.raises(InputError, match=r"no column 'overlap' .*; expected the output of join$"):
        truth(saved("left,right\n1,2", "f.csv"))


@pytest.mark.parametrize("key", ["a\tb", "a\nb"])
def test_the_truth_layout_refuses_an_id_that_it_cannot_hold(key):
    with pytest.raises(InputError, match=re.escape(f"{key!r} holds a tab or a line end")):
        written(TRUTH_FORMAT, [SimilarPair("1", key, 1.0, 1, 1, 1)])
