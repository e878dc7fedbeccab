import gzip
import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reference

from beam_ssj.join.matches import Matches

ROWS = reference.random_sets(3, 120)
OTHERS = reference.random_sets(4, 120)
AS_SETS = "--ngram", 1, "--count_boilerplate"


def keyed(folder, name, rows):
    (folder / name).write_text("".join(f"{key}:{' '.join(row)}\n" for key, row in rows))
    return name


# Each is: what comes before the records, then records, of which the second repeats the first.
AS_SAVED = {
    "in.txt": ["\ufeff", "a b\r\n", "A  b\n", "\n", "\n", "c"],
    "in.csv": ['\ufeffID,"Text",x\r\n', '9,"a\r\nb", 1.0\r\n', "1,a b,\r\n", '5,"""é""",=1'],
    "in.tsv": ["text\tx\n", 'a "b\t\n', "a b\t\n", "c\t\\N\n"],
    "in.jsonl": ["", '{ "text":"a\\u0020b", "n":1.0 }\n', '{"text":"A b"}\n', '{"text":null}\n'],
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_kept_records_are_written_back_byte_for_byte(run, folder, name):
    parts = AS_SAVED[name]
    (folder / name).write_bytes("".join(parts).encode())
    counters = run("dedup", "--input", name, "--output", f"out/{name}", "--split_size", 11).counters
    assert (folder / "out" / name).read_bytes() == "".join(parts[:2] + parts[3:]).encode()
    assert (counters["kept"], counters["removed"]) == (counters["documents"] - 1, 1)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_the_encoding_is_kept(run, folder, encoding):
    (folder / "in.csv").write_text("text\né\né\nü\n", encoding)
    run("dedup", "--input", "in.csv", "--output", "o.csv", "--encoding", encoding)
    assert (folder / "o.csv").read_bytes() == "text\né\nü\n".encode(encoding)


def test_several_files_make_one_table_or_parts_with_headers(run, refused, folder):
    (folder / "a.csv").write_text("text\nz\ny")
    (folder / "b.csv.gz").write_bytes(gzip.compress(b"Text\ny\nx\n"))
    assert run("dedup", "--input", "a.csv", "b.csv.gz", "--output", "-").stdout == "text\nz\ny\nx\n"
    run("dedup", "--input", "b.csv.gz", "a.csv", "--output", "out/")
    assert [part.read_text()[:5] for part in folder.glob("out/part-*.csv")] == ["Text\n"]
    (folder / "c.csv").write_text("other,text\n1,w")
    assert "columns differ" in refused("dedup", "--input", "a.csv", "c.csv", "--output", "o.csv")


def test_input_order_holds_where_one_task_reads_the_files_around_another(run, folder):
    files = {"a.txt": "a\n", "b.txt": "".join(f"b{n}\n" for n in range(20)), "c.txt": "c\n"}
    for name, text in files.items():
        (folder / name).write_text(text)
    result = run("dedup", "--input", *files, "--output", "-", "--split_size", 16)
    assert result.stdout == "".join(files.values())


def test_a_folder_gets_a_part_for_each_range_that_keeps_a_record(run, folder):
    (folder / "in.txt").write_text("aaa\nbbb\naaa\nbbb\nccc\nddd\n")
    run("dedup", "--input", "in.txt", "--output", "out/", "--split_size", 8)
    parts = sorted(part.read_text() for part in folder.glob("out/part-*"))
    assert parts == ["aaa\nbbb\n", "ccc\nddd\n"]


def test_parquet_in_several_ranges_keeps_its_order(run, folder):
    pq.write_table(pa.table({"text": list("abcadbe")}), folder / "in.parquet", row_group_size=2)
    run("dedup", "--input", "in.parquet", "--output", "o.parquet", "--split_size", 10)
    assert pq.read_table(folder / "o.parquet")["text"].to_pylist() == list("abcde")


def test_parquet_keeps_every_column_and_its_type(run, folder):
    columns = {
        "id": pa.array([3, 1, 2], pa.int8()),
        "text": pa.array(["a", "b", "a"], pa.string_view()),
        "x": [[{"y": 1}], None, []],
    }
    table = pa.table(columns, metadata={"made": "here"})
    pq.write_table(table, "in.parquet", row_group_size=1)
    run("dedup", "--input", "in.parquet", "--output", "o.parquet", "--split_size", 50)
    kept = pq.read_table("o.parquet")
    assert kept.to_pylist() == table.to_pylist()[:2]
    assert (kept["id"].type, kept.schema.metadata) == (pa.int8(), table.schema.metadata)


def test_files_give_the_list_of_those_that_stay(run, folder):
    for name, text in {"a": "x y", "b": "X y", "c": "z"}.items():
        (folder / name).write_text(text)
    assert run("dedup", "--input", "*", "--format", "files", "--output", "-").stdout == "a\nc\n"


@pytest.mark.parametrize(
    ("keep", "survivor"), [("first", "c"), ("longest", "b"), ("max:score", "a"), ("max:day", "d")]
)
def test_keep(run, folder, keep, survivor):
    rows = ["c,x,9,2020-01-02", "b,x!!,,", "a,x,10,2020-01-02T01:00+02:00", "d,x,1e1,2020-01-03"]
    (folder / "in.csv").write_text("\n".join(["id,text,score,day", *rows]))
    outcome = run(
        "dedup", "--input", "in.csv", "--output", "-", "--keep", keep, "--removed", "r.csv"
    )
    assert [line[0] for line in outcome.stdout.splitlines()[1:]] == [survivor]
    listed = "".join(f"{key},{survivor},1\n" for key in "abcd" if key != survivor)
    assert (folder / "r.csv").read_text() == "id,kept_id,similarity\n" + listed


@pytest.mark.parametrize("method", ["prefix", "pairwise", "lsh"])
def test_dedup_and_cluster_against_a_plain_union_find(run, folder, method):
    options = "--input", keyed(folder, "in.txt", ROWS), "--format", "keyed", "--output", "-"
    options += "--method", method, "--num_shards", 5, "--split_size", 500, "--recall", 0.99999
    clusters = reference.clusters(reference.pairs(ROWS))
    sizes = Counter(clusters.values())
    members = [
        [key, clusters[key], str(sizes[clusters[key]])]
        for key in sorted(clusters, key=reference.id_key)
    ]
    assert run("cluster", *options, *AS_SETS).rows == members
    firsts = {clusters.get(key, key): key for key, _ in reversed(ROWS)}.values()
    lines = run("dedup", *options, *AS_SETS, "--chains").stdout.splitlines()
    kept = [line.partition(":")[0] for line in lines]
    assert kept == [key for key, _ in ROWS if key in firsts]


def best_first(pairs):
    def score(pair):
        return -pair[2] / (pair[3] + pair[4] - pair[2])

    return sorted(pairs, key=lambda pair: (score(pair), *map(reference.id_key, pair[:2])))


@pytest.fixture
def two_sides(folder):
    sides = "--input", keyed(folder, "l.txt", ROWS), "--right", keyed(folder, "r.txt", OTHERS)
    return *sides, "--format", "keyed", "--threshold", 0.4, "--output", "-", "--num_shards", 3


ACROSS = best_first(reference.pairs(ROWS, OTHERS, threshold=0.4))


def test_dedup_against_a_reference(run, folder, two_sides):
    nearest = {left: right for left, right, *_ in reversed(ACROSS)}
    kept = run("dedup", *two_sides, *AS_SETS, "--removed", "r.jsonl").stdout.splitlines()
    assert [line.partition(":")[0] for line in kept] == [
        key for key, _ in ROWS if key not in nearest
    ]
    removed = map(json.loads, (folder / "r.jsonl").read_text().splitlines())
    assert {row["id"]: row["kept_id"] for row in removed} == nearest


def test_top_k(run, two_sides):
    expected = {pair[:2] for key, _ in ROWS for pair in [p for p in ACROSS if p[0] == key][:2]}
    assert {tuple(row[:2]) for row in run(*two_sides, "--top_k", 2).rows} == expected


def test_one_to_one(run, two_sides):
    expected = {}
    for left, right, *_ in ACROSS:
        if left not in expected and right not in expected.values():
            expected[left] = right
    assert sorted(tuple(row[:2]) for row in run(*two_sides, "--one_to_one").rows) == sorted(
        expected.items()
    )


@pytest.mark.parametrize(
    "gold", ["2,1\n3,4\n", '\ufeffa;b\r\n"1";2\r\n\r\n4;3\r\n2;1', "1\t2\n3\t4", "1  2 \n3 4"]
)
def test_gold(run, folder, gold):
    (folder / "in.txt").write_text("a b c d\na b c\na b x\nz")
    (folder / "gold.txt").write_text(gold)
    summary = run(
        "--input", "in.txt", "--threshold", 0.5, "--output", "-", "--gold", "gold.txt"
    ).stderr
    assert "precision 0.500 (1/2), recall 0.500 (1/2), F1 0.500" in summary
    assert (
        "the best threshold is 0.75: precision 1.000 (1/1), recall 0.500 (1/2), F1 0.667" in summary
    )
    assert "warning" not in summary


def test_gold_ids_that_neither_side_has_are_warned_of(run, folder):
    (folder / "l.csv").write_text("id,text\nl,a\nm,b")
    (folder / "r.csv").write_text("id,text\nr,a")
    (folder / "gold.csv").write_text("ours,theirs\nl,r\nm,l\nr,r")
    call = "--input", "l.csv", "--right", "r.csv", "--gold", "gold.csv", "--output", "-"
    assert "warning: 2 of the gold ids are not among the documents" in run(*call).stderr


def test_columns_that_differ(run, folder):
    (folder / "l.csv").write_text("id,text\nl,a")
    (folder / "r.csv").write_text("key,body\nr,a")
    fields = "--right_id_field", "key", "--right_text_field", "body"
    assert run("--input", "l.csv", "--right", "r.csv", *fields, "--output", "-").rows[0][:2] == [
        "l",
        "r",
    ]


@pytest.mark.parametrize("job", ["join", "dedup"])
@pytest.mark.parametrize(
    ("content", "flag"),
    [(b"id,body\nr,a", "text_field"), (b"id,text\nr,\xe9", "encoding"), (b"id|body", "delimiter")],
)
def test_advice_names_the_flag_of_the_side_at_fault(refused, folder, job, content, flag):
    (folder / "good.csv").write_text("id,text\nl,a")
    (folder / "odd.csv").write_bytes(content)
    assert f" --right_{flag}" in refused(
        job, "--input", "good.csv", "--right", "odd.csv", "--output", "-"
    )
    assert f" --{flag}" in refused(
        job, "--input", "odd.csv", "--right", "good.csv", "--output", "-"
    )


SCRIPTS = [
    (
        "ذهب الولد إلى المدرسة في الصباح الباكر مع أخيه",
        "تشرق الشمس كل يوم فوق الجبال العالية",
        " الصغير",
    ),
    ("लड़का सुबह अपने भाई के साथ पैदल स्कूल गया", "लड़की सबह अपनी भाइ की सथ पदल स्कल गयी", " था"),
    ("今天早上我和弟弟一起走路去学校上课", "太阳每日从高山后面慢慢升起来", "了"),
]


def test_other_scripts(run, folder):
    lines = [line for text, other, more in SCRIPTS for line in (text, other, text + more)]
    (folder / "in.txt").write_text("\n".join(lines))
    kept = run("dedup", "--input", "in.txt", "--ngram", 2, "--output", "-").stdout.splitlines()
    assert kept == [line for text, other, _ in SCRIPTS for line in (text, other)]


@pytest.mark.parametrize("method", ["prefix", "lsh"])
def test_copies_never_become_pairs_and_a_large_cluster_is_pointed_out(
    run, folder, monkeypatch, method
):
    monkeypatch.setattr(Matches, "cut", None)
    (folder / "in.txt").write_text("the same line\n" * 200_000)
    outcome = run(
        "dedup", "--input", "in.txt", "--output", "-", "--method", method, "--report", "r.html"
    )
    assert outcome.stdout == "the same line\n"
    assert outcome.distributions["task_work"]["sum"] < 200_000 * 1000
    assert "warning: one cluster has 200,000 documents" in outcome.stderr


def test_skipped_records_stay_out(run, folder):
    (folder / "in.csv").write_text("id,text\n1,a\n2,b,c\n1,d\n3,e\n")
    outcome = run("dedup", "--input", "in.csv", "--output", "-", "--skip_bad_records")
    assert outcome.stdout == "id,text\n1,a\n3,e\n"
    assert (folder / "beam_ssj.errors.tsv").read_text().count("in.csv\tline") == 2


@pytest.mark.parametrize(
    "job",
    [
        "join --threshold 0.7",
        "dedup --threshold 0.7",
        "join --right in.csv --measure overlap --threshold 2",
    ],
)
def test_the_report_marks_differences_and_keeps_text_as_text(run, folder, job):
    hostile = "<script>alert(1)</script> one two three four"
    (folder / "in.csv").write_text(f"id,text\n<b>,{hostile} five\n2,{hostile} six\n3,other")
    run(*job.split(), "--input", "in.csv", "--output", "-", "--report", "r.html")
    page = (folder / "r.html").read_text()
    assert "<script" not in page
    assert "<b>" not in page
    assert "<mark>six</mark>" in page
    assert "&lt;script&gt;" in page


BAD_CALLS = {
    "dedup --output in.csv": "would overwrite an input",
    "dedup --output o.jsonl": "keeps the input's format",
    "dedup --output o.csv --keep last": "first, longest or max:FIELD",
    "dedup --output o.csv --keep max:size": "no column 'size'",
    "dedup --output o.csv --keep max:score": "the score of document '2' is 'high'",
    "dedup --output o.csv --removed in.csv": "would overwrite an input",
    "dedup --output o.csv --format wiki": "wiki documents cannot be written back",
    "join --output o.csv --one_to_one": "needs --right",
    "join --output o.csv --num_hashes 9": "no use with --method prefix",
    "join --output o.csv --gold in.csv": "in.csv, line 1: 3 fields where 2",
}


@pytest.mark.parametrize("call", BAD_CALLS)
def test_a_mistake_leaves_the_input_and_earlier_output(refused, folder, call):
    (folder / "in.csv").write_text("id,text,score\n1,a,1\n2,a,high")
    (folder / "o.csv").write_text("earlier")
    assert BAD_CALLS[call] in refused(*call.split(), "--input", "in.csv")


def test_reuters(run, data, folder):
    source = data / "documents/reuters21578.jsonl.gz"
    counters = run("dedup", "--input", source, "--output", "o.jsonl").counters
    assert (counters["removed"], counters["kept"]) == (467, 21_111)
    kept = (folder / "o.jsonl").read_bytes().splitlines()
    assert sum(not reference.words(json.loads(line)["text"][:200]) for line in kept) == 2_535
    staying = set(kept)
    assert kept == [
        line for line in gzip.decompress(source.read_bytes()).splitlines() if line in staying
    ]


@pytest.mark.parametrize(
    ("options", "bounds"), [([], (0.924, 0.924)), (["--one_to_one"], (0.98, 1))]
)
def test_dblp_with_acm(run, data, options, bounds):
    sides = "--input", data / "records/DBLP2.csv", "--right", data / "records/ACM.csv"
    gold = "--gold", data / "records/DBLP-ACM_perfectMapping.csv"
    fields = "--text_field", "title,authors,year", "--threshold", 0.5
    summary = run(*sides, *gold, *fields, *options, "--output", "-").stderr.splitlines()
    f1 = float(next(line for line in summary if "gold" in line).split()[-1])
    assert bounds[0] <= f1 <= bounds[1]


def test_empty_shards_and_records_without_the_field_to_keep_by(run, folder):
    (folder / "a.csv").write_text("")
    (folder / "b.csv").write_text("text\nx\n")
    (folder / "c.csv").write_text("\n")
    assert run("dedup", "--input", "*.csv", "--output", "-").stdout == "text\nx\n"
    (folder / "in.jsonl").write_text('{"text":"a"}\n{"text":"a","n":-1}\n{"text":"b"}\n')
    kept = run("dedup", "--input", "in.jsonl", "--keep", "max:n", "--output", "-").stdout
    assert kept == '{"text":"a","n":-1}\n{"text":"b"}\n'


@pytest.mark.parametrize(
    "call",
    ["l.txt --format files --right r.jsonl", "l.csv --delimiter ; --id_field key --right l.txt"],
)
def test_a_reference_in_another_format(run, folder, call):
    (folder / "l.txt").write_text("a b")
    (folder / "l.csv").write_text("key;text\nk;a b")
    (folder / "r.jsonl").write_text('{"text":"a b"}\n{"text":"c"}')
    assert run("dedup", "--input", *call.split(), "--output", "-").counters["removed"] == 1
