import bz2
import csv
import gzip
import io
import json
import lzma
import random
import re
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from apache_beam.testing.util import assert_that, equal_to
from io_reading import read, rows_of, source_splits

from beam_ssj import Document, InputError, ReadDocuments, Tokenize
from beam_ssj.io.formats import lines
from beam_ssj.io.formats.quoting import Quoting

CODECS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstandard}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 24)
    monkeypatch.setattr(lines, "_SMALL_READ", 5)


@pytest.mark.parametrize("seed", range(40))
def test_lines_keep_their_numbers_at_any_split_size(folder, small_blocks, seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(["a", "é", " ", "\n", "\r\n", "\r", "x" * 30], k=rng.randrange(60)))
    expected = [(str(n), line, n) for n, line in enumerate(text.splitlines(), 1)]
    marked = rng.choice(["", "\ufeff"]) + text
    assert read(folder, "in.txt", marked, rng.choice([1, 2, 7, 50, 9999])) == (expected, [])


@pytest.mark.parametrize("seed", range(60))
def test_tables_are_read_as_the_csv_module_wrote_them(folder, small_blocks, seed):
    rng = random.Random(seed)
    name, delimiter = rng.choice([("in.csv", ","), ("in.tsv", "\t")])
    out = io.StringIO(newline="")
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(out, delimiter=delimiter, quoting=quoting)
    writer.writerow(["other", " Text"])
    expected = []
    for number in range(1, rng.randrange(15)):
        other, text = ("".join(rng.choices('aé"",\t\n\n ', k=rng.randrange(9))) for _ in "12")
        if delimiter == "\t" and "\n" in other + text:  # each line could pass for a row of its own
            other, text = other.replace("\t", ""), text.replace("\t", "")
        out.write(rng.choice(["", "", "\n", f"{delimiter}\r\n"]))
        expected.append((str(number), text + "z", len(out.getvalue().splitlines()) + 1))
        writer.writerow([other, text + "z"])
    assert read(folder, name, out.getvalue(), rng.choice([1, 3, 11, 40, 9999])) == (expected, [])


def ends_inside_quotes(line, is_open):
    state = "quoted" if is_open else "start"
    for character in line:
        if state == "quoted":
            state = "closed" if character == '"' else "quoted"  # a second quote reopens the field
        elif character == '"' and state != "plain":
            state = "quoted"
        elif character != " " or state != "start":
            state = "start" if character == "," else "plain"
    return state == "quoted"


@pytest.mark.parametrize("seed", range(4))
def test_quotes_are_followed_as_by_reading_a_character_at_a_time(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = "".join(rng.choices('a""",, \n\n\r', k=rng.randint(1, 40)))
        states = [rng.random() < 0.5]
        for line in text.splitlines():
            states.append(ends_inside_quotes(line, states[-1]))
        found = Quoting(",").open_after(lines.split_lines(text.encode()), states[0])
        assert found.tolist() == states[1:], text


@pytest.mark.parametrize("seed", range(6))
def test_even_a_broken_table_is_read_alike_at_every_split_size(folder, small_blocks, seed):
    rng = random.Random(seed)
    name, mark = [("in.csv", ","), ("in.tsv", "\t")][seed % 2]
    pieces = ["é", '"', '""', mark, f'{mark}"', '"\n', f"\nb{mark}", f"\r\nc{mark}", "\r", "\n"]
    text = f"x{mark}text\n" + "".join(rng.choices(pieces, k=14))
    rows, bad = read(folder, name, text)
    assert rows or bad
    for split_size in range(1, len(text)):
        cut_rows, cut_bad = read(folder, name, text, split_size)
        assert (cut_rows, cut_bad) == (rows, bad), split_size


def scattered(rng, records):
    """The records between blank lines, with line ends of any kind, and the line of each."""
    text, numbers = rng.choice(["", "\ufeff"]), []
    for record in records:
        text += rng.choice(["", "", " \n", "\t\r\n"])
        numbers.append(len(re.findall("\r\n|\r|\n", text)) + 1)
        text += record + rng.choice(["\n", "\r\n", "\r"])
    return rng.choice([text, text.rstrip("\r\n")]), numbers


@pytest.mark.parametrize("seed", range(10))
def test_keyed_lines_are_cut_at_their_first_separator(folder, small_blocks, seed):
    rng = random.Random(seed)
    delimiter = rng.choice([None, None, "→", "::"])
    keys = ["".join(rng.choices('0é😀"-', k=rng.randint(1, 4))) for _ in range(9)]
    texts = ["".join(rng.choices('aé→:,\t "\u2028', k=rng.randrange(7))) for _ in keys]
    records = [
        key + (delimiter or rng.choice(":,\t")) + text
        for key, text in zip(keys, texts, strict=True)
    ]
    content, numbers = scattered(rng, records)
    found = read(folder, "in", content, rng.randint(1, 60), format="keyed", delimiter=delimiter)
    assert found == (list(zip(keys, texts, numbers, strict=True)), [])


@pytest.mark.parametrize("seed", range(10))
def test_json_lines_are_read_as_the_json_module_wrote_them(folder, small_blocks, seed):
    rng = random.Random(seed)
    keys = [rng.choice([n, -n, n / 8, f"0{n}", f'é"{n}']) for n in range(1, 10)]
    texts = ["".join(rng.choices('aé😀"\\\n\r\0\u2028{', k=rng.randrange(7))) for _ in keys]
    records = []
    for key, text in zip(keys, texts, strict=True):
        fields = [("id", key), (rng.choice(["text", "Text"]), text), ("o", {"text": [None]})]
        records.append(json.dumps(dict(rng.sample(fields, 3)), ensure_ascii=rng.random() < 0.5))
    content, numbers = scattered(rng, records)
    expected = list(zip(map(str, keys), texts, numbers, strict=True))
    assert read(folder, "in.jsonl", content, rng.randint(9, 200)) == (expected, [])


@pytest.mark.parametrize("seed", range(10))
def test_records_with_ids_are_read_and_found_again_with_no_count_of_lines(
    folder, small_blocks, monkeypatch, seed
):
    rng = random.Random(seed)
    monkeypatch.setattr("beam_ssj.io.formats.records._WORTH_A_SEEK", [0, 9999][seed % 2])
    monkeypatch.setattr("beam_ssj.io.formats.base.scan", None)
    records = [json.dumps({"id": n, "text": "é" * n}) for n in range(9)]
    records[6] = "broken"
    content, numbers = scattered(rng, records)
    (folder / "a.jsonl").write_text(content, newline="")
    tasks = source_splits("a.jsonl", rng.randint(9, 150), counts_lines=False)
    rows, (bad,) = rows_of(tasks)
    assert [row[:2] for row in rows] == [(str(n), "é" * n) for n in range(9) if n != 6]
    assert bad.startswith(f"a.jsonl, line {numbers[6]}: not a JSON")
    for source_split in tasks:
        for table, *_ in source_split.read():
            again = source_split.documents(
                table["record_position"].to_numpy()[::2], table["digest"].to_numpy()[::2]
            )
            assert [text for _, texts in again for text in texts] == list(table["text"])[::2]


TWO = [("007", "a b"), ("x", "c")]
SAME_DOCUMENTS = [
    ("a.csv", '\ufeffID,Text\r\n007,a b\r\n\r\n,\r\n"x","c"', {}),
    ("a.CSV", "id;text\r007;a b\rx;c\r", {"delimiter": ";"}),
    ("a.csv", "id,text\n007,a b\nx,c\n".encode("utf-16"), {"encoding": "utf-16"}),
    ("a.tsv", "k\tp\tq\n007\ta\tb\nx\tc\t\n", {"id_field": "k", "text_fields": ("p", "q")}),
    ("a.csv", "id;text\n007;a b\nx;c\n", {}),
    ("a.tsv", "id|text\n007|a b\nx|c\n", {}),
    ("a.csv", "\ufeffsep=^\r\nid^text\r\n007^a b\r\nx^c", {}),
    ("a.csv", 'Sales, "all\n# id;n\n;;\n\nid\ttext\n007\ta b\nx\tc', {}),
    ("a.csv", "Report;\nid;text\n007;a b\nx;c".encode("utf-16"), {"encoding": "utf-16"}),
    ("a.csv", 'id, "o, p", "text"\n "007" , "q,\n""r", "a b"\nx, "Hi" he said, c', {}),
    ("a.ndjson", '\ufeff{"Id":"007","text":"a b"}\r\n\n{"TEXT":"c","id":"x","o":[{}]}', {}),
    ("a.json.gz", gzip.compress(b'{"id":"007","text":"a b"}\n{"id":"x","text":"c"}'), {}),
    ("a.txt", "007:a b\n\nx\tc\n", {"format": "keyed"}),
    ("a.txt", "007→a b\nx→c\n", {"format": "keyed", "delimiter": "→"}),
    *(
        (f"a.csv{end}", codec.compress(b"id,text\n007,a b\nx,c"), {})
        for end, codec in CODECS.items()
    ),
]


@pytest.mark.parametrize(("name", "content", "options"), SAME_DOCUMENTS, ids=lambda _: "")
def test_files_as_people_save_them(folder, name, content, options):
    rows, bad = read(folder, name, content, **options)
    assert ([(key, text.strip()) for key, text, _ in rows], bad) == (TWO, [])


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("Report,\n\nid,body\n1,a", "no row near the top has it"),
        ("id\tbody\n1\ta", r"say --delimiter '\t'"),
        ("a;text;b|text|c\n1;2;3", "say --delimiter ';'"),
        ("id,kind\n1,text\n2,image", "no column 'text' among 'id', 'kind'"),
        ("id,Text,text \n1,a,b", "more than one column 'text'"),
    ],
)
def test_a_header_that_does_not_fit_is_explained(folder, content, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        read(folder, "a.csv", content)


@pytest.mark.parametrize("split_size", [1, 9, 999])
def test_lines_above_the_header_are_named_and_keep_their_numbers(folder, split_size):
    content = 'sep=;\n"Sales;;\n\ntext;n\na;1\nb\nc;3\n'
    rows, (bad,) = read(folder, "a.csv", content, split_size)
    assert rows == [("1", "a", 5), ("3", "c", 7)]
    assert bad.startswith("a.csv, line 6: 1 fields")
    said = {
        each.item
        for task in source_splits("a.csv")
        for part in task.read()
        for each in part.warnings
    }
    assert said == {"'\"Sales'", "';'"}


def test_an_unclosed_quote_is_given_up_on_at_the_limit(folder, monkeypatch):
    monkeypatch.setattr("beam_ssj.io.formats.records.MAX_DOCUMENT_BYTES", 1 << 20)
    content = gzip.compress(b'id,text\n1,"a\n' + (b"2," + b"b" * 999 + b"\n") * 30_000, 1)
    rows, (bad,) = read(folder, "a.csv.gz", content[:-99])  # the cut end is never reached
    assert not rows
    assert bad.startswith("a.csv.gz, line 2: a quote opens here")


def test_a_repeated_id_is_refused_by_line_with_advice_that_works(folder, run, refused):
    (folder / "b.jsonl").write_text('\n{"id":1,"text":"a"}\n\n{"id":2,"text":"a"}\n')
    (folder / "a.json").write_text('[{"id":3,"text":"b"},\n\n{"id":2,"text":"a"}]')
    job = "join", "--input", "b.jsonl", "a.json", "--split_size", "9", "--output", "-"
    message = "a.json, record 2: the id '2' is already used in b.jsonl, line 4; --number_rows"
    assert message in refused(*job)
    found = run(*job, "--number_rows").rows
    assert [row[:2] for row in found] == [
        ["a.json:2", "b.jsonl:1"], ["a.json:2", "b.jsonl:2"], ["b.jsonl:1", "b.jsonl:2"],
    ]  # fmt: skip


def test_stray_quotes_are_text(folder):
    assert read(folder, "a.csv", 'text\n5" disk\nb\n')[0] == [("1", '5" disk', 2), ("2", "b", 3)]
    assert read(folder, "a.tsv", 'id\ttext\n1\t"Hi" he said\n')[0] == [("1", '"Hi" he said', 2)]


@pytest.mark.parametrize("split_size", [3, 999])
def test_a_byte_order_mark_further_down_is_text(folder, split_size):
    rows = [("1", "\ufeff", 2), ("2", '\ufeff"a"', 3)]
    assert read(folder, "a.csv", 'text\n\ufeff\n\ufeff"a"', split_size) == (rows, [])


def test_no_quoting(folder):
    rows = read(folder, "a.tsv", 'id\ttext\n1\t"Hi\n2\t"b"\n3\t12"', 5, quoted=False)
    assert rows == ([("1", '"Hi', 2), ("2", '"b"', 3), ("3", '12"', 4)], [])


def test_json_numbers_keep_their_spelling(folder):
    content = '{"id":1.10,"text":null}\n{"id":123456789012345678901234567890,"text":5}'
    expected = [("1.10", "", 1), ("123456789012345678901234567890", "5", 2)]
    assert read(folder, "a.jsonl", content) == (expected, [])


BROKEN = [
    ("a.txt", b"a\n\xff\nb\n", {}, "a.txt, line 2: not valid UTF-8"),
    ("a.txt", b"a\n\x81\nb\n", {"encoding": "cp1252"}, "line 2: not valid CP1252"),
    ("a.txt", "1:a\nnothing\n2:b", {"format": "keyed"}, "line 2: no ':', ',' or tab"),
    ("a.csv", 'id,text\n1,"a\na"\n2,b,c\n3,d', {}, "line 4: 3 fields where 2 are expected"),
    ("a.csv", 'id,text\n1,a\n2,"b"c\n3,d', {}, "line 3: text follows a closing quote"),
    ("a.csv", 'id,text\n1,a\n2,b\n3,"d\n4,e', {}, "line 4: a quote opens here"),
    ("a.csv", "id,text\n1,a\nid,text\n3,d", {}, "line 3: the header again"),
    ("a.csv", "\ufeffx,text\n1,a\n\ufeffx,text\n3,d", {}, "line 3: the header again"),
    ("a.csv", "id,text\n1,a\n,b\n3,d", {}, "line 3: the id is empty"),
    ("a.tsv", 'id\ttext\n0\ta\n1\t"Hi\n2\tb\n3\t12"\n4\tc', {}, "in a record of 3 line(s)"),
    ("a.jsonl", '{"body":""}\n{"text":"a"}\n{"text":"b"}', {}, "line 1: no field 'text'"),
    ("a.jsonl", '{"text":"a"}\n{"id":1,"text":""}\n{"text":"b"}', {}, "line 2: has an id"),
    ("a.jsonl", '{"text":\n{"text":"a"}\n{"text":"b"}', {}, "line 1: not a JSON object"),
    ("a.jsonl", '{"text":"a"}\n[1]\n{"text":"b"}', {}, "line 2: not a JSON object"),
    ("a.jsonl", '{"text":"a"}\n{"body":""}\n{"text":"b"}', {}, "line 2: no field 'text'"),
    ("a.jsonl", '{"text":"a"}\n{"text":{}}\n{"text":"b"}', {}, "line 2: the field 'text' holds"),
]


@pytest.mark.parametrize(("name", "content", "options", "message"), BROKEN)
@pytest.mark.parametrize("split_size", [4, 999])
def test_a_bad_record_is_named_and_the_others_stay(
    folder, name, content, options, message, split_size
):
    rows, (bad,) = read(folder, name, content, split_size, **options)
    assert message in bad
    assert len(rows) == 2


@pytest.mark.parametrize("ending", CODECS)
@pytest.mark.parametrize("kept", [0, 0.6, 0.999999])
def test_a_truncated_archive_is_never_taken_for_a_whole_one(folder, ending, kept):
    whole = CODECS[ending].compress("".join(f"line {n}\n" for n in range(9000)).encode())
    rows, (bad,) = read(folder, f"a{ending}", whole[: int(len(whole) * kept)])
    assert f"a{ending}, line {len(rows) + 1}: truncated or damaged" in bad
    assert [text for _, text, _ in rows] == [f"line {n}" for n in range(len(rows))]


def test_an_oversized_line_is_refused_without_being_held(folder):
    content = gzip.compress(b"a\n" + b"x" * (300 << 20) + b"\nb\n", 1)
    tracemalloc.start()
    rows, bad = read(folder, "a.gz", content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == [("1", "a", 1), ("3", "b", 3)]
    assert bad == ["a.gz, line 2: larger than the limit of 64 MiB for a document"]
    assert peak < 2 * (lines.MAX_DOCUMENT_BYTES + lines.BLOCK_BYTES)  # a block is copied to grow


def test_parquet_rows_keep_their_numbers_across_row_groups(folder):
    out = io.BytesIO()
    pq.write_table(pa.table({"TEXT": [f"t{n}" for n in range(1, 21)]}), out, row_group_size=3)
    expected = [(str(n), f"t{n}", n) for n in range(1, 21)]
    assert read(folder, "a.parquet", out.getvalue(), 100) == (expected, [])
    assert "truncated" in read(folder, "a.parquet", out.getvalue()[:-9], 100)[1][0]


def test_lists_are_ready_tokens(pipeline, folder):
    records = [{"id": 1, "text": ["New York", "b"]}, {"id": 2, "text": []}]
    pq.write_table(pa.Table.from_pylist(records), "a.parquet")
    (folder / "b.jsonl").write_text(json.dumps({"id": 3, "text": ["A b", 5]}))
    with pipeline:
        sets = pipeline | ReadDocuments(["a.parquet", "b.jsonl"]) | Tokenize()
        assert_that(sets, equal_to([("1", ["New York", "b"]), ("2", []), ("3", ["A b", "5"])]))


def test_several_files_put_their_path_in_the_id(pipeline, folder):
    (folder / "in" / "deep").mkdir(parents=True)
    for name in "in/a.txt", "in/deep/b[1].txt", "in/_SUCCESS", "in/.hidden":
        (folder / name).write_text("x\ny")
    with pipeline:
        by_line = pipeline | "Lines" >> ReadDocuments(["in/a.*", "in/deep/b[1].txt"], split_size=2)
        paths = "in/a.txt", "in/deep/b[1].txt"
        expected = [(f"{path}:{n}", text) for path in paths for n, text in enumerate("xy", 1)]
        assert_that(by_line, equal_to(expected), label="lines")
        by_file = pipeline | "Files" >> ReadDocuments(["in", "in/a.txt"], "files")
        assert_that(by_file, equal_to([Document(path, "x\ny") for path in paths]), label="files")


@pytest.mark.parametrize("seed", range(5))
def test_padded_tables_are_read_as_the_csv_module_reads_them(folder, seed):
    rng = random.Random(seed)

    def cell():
        quoted = "".join(rng.choices(["a", '""', ",", "\n", " "], k=rng.randrange(5)))
        return rng.choice(["", " ", "  "]) + rng.choice([f'"{quoted}z"', "b", 'b "c'])

    text = "x,text,y\n" + "".join(f"{cell()},{cell()},{cell()}\n" for _ in range(60))
    expected = [row["text"] for row in csv.DictReader(io.StringIO(text), skipinitialspace=True)]
    rows, bad = read(folder, "a.csv", text, 200)
    assert ([row[1].strip(" ") for row in rows], bad) == ([x.strip(" ") for x in expected], [])
