"""With `group_by`, each group gets the result that it would get alone."""

import itertools
import json

import apache_beam as beam
import pyarrow as pa
import pytest
from apache_beam.testing.util import assert_that, equal_to
from duplicate_oracle import licensed_texts

from beam_ssj import (
    Cluster,
    Deduplicate,
    FrequencyOrder,
    PairwiseJoin,
    PrefixIndex,
    ReadDocuments,
    RemovePassages,
    SimilarityJoin,
    Tokenize,
    WriteIndex,
)
from beam_ssj.errors import InputError
from beam_ssj.fields.access import FIELD_PREFIX
from beam_ssj.fields.groups import Groups
from beam_ssj.steps.groups import GROUP, salts_of

TEXT = " ".join(f"w{number}" for number in range(60))
GROUPS = [("a", "en"), ("b", "en"), ("a", "en"), ("a", "de"), ("é", "en"), ("é", "en")]
ROWS = [
    {"id": str(number), "text": TEXT, "tenant": tenant, "lang": lang}
    for number, (tenant, lang) in enumerate(GROUPS)
]
PAIRS = [("0", "2"), ("4", "5")]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_a_readers_fields_give_the_salts_of_own_rows():
    values = ["a", "", None, 'a", "b', "é", "\\", "a\n", "\x7f", "7"]
    rows = [{"x": x, "y": y} for x, y in itertools.product(values, repeat=2)]
    columns = {
        FIELD_PREFIX + n: pa.array([row[n] for row in rows], pa.large_string()) for n in "xy"
    }
    groups = Groups.of("x,y")
    own = salts_of(pa.table({GROUP: pa.array(map(groups.key, rows), pa.large_string())}), groups)
    assert salts_of(pa.table(columns), groups).tolist() == own.tolist()
    assert len(set(own.tolist())) == len(rows)


@pytest.mark.parametrize("method", ["prefix", "lsh", "pairwise", "identical"])
def test_dedup_stays_within_groups(run, folder, method):
    flags = f"--method {method} --group_by tenant,lang --keep max:lang_rank,first"
    write(folder / "in.jsonl", [row | {"lang_rank": 1} for row in ROWS])
    removed = run("dedup", "--input=in.jsonl", "--output=out.jsonl", "--removed=-", *flags.split())
    assert [(kept, gone) for gone, kept, _ in removed.rows] == PAIRS
    assert (folder / "out.jsonl").read_text().count("tenant") == 4


def test_the_other_jobs_stay_within_groups(run, folder):
    write(folder / "in.jsonl", ROWS)
    flags = "--input=in.jsonl", "--group_by=tenant,lang"
    assert [tuple(row[:2]) for row in run("join", *flags, "--output=-").rows] == PAIRS
    members = run("cluster", *flags, "--output=-", "--report=report.html").rows
    assert sorted(row[:2] for row in members) == [["0", "0"], ["2", "0"], ["4", "4"], ["5", "4"]]
    for unit in "words", "line":
        cuts = run("passages", *flags, "--unit", unit, f"--output={unit}.jsonl", "--removed=-").rows
        assert [(first, gone) for gone, _, _, first in cuts] == PAIRS


def test_a_field_that_no_record_has_is_refused(refused, folder):
    write(folder / "in.jsonl", ROWS)
    for job in "dedup", "cluster", "passages":
        assert "'tenat'" in refused(job, "--input=in.jsonl", "--group_by=tenat", "--output=o.jsonl")


def test_boilerplate_is_that_of_each_group(pipeline):
    """The small group has too few rows for its header to be boilerplate."""
    texts = {"large": licensed_texts(3, 130, "l"), "small": licensed_texts(3, 130, "s")[:18]}
    rows = [(key, text, name) for name, each in texts.items() for key, text in each]
    fields = {"id": lambda row: row[0], "text": lambda row: row[1], "with_removed": True}
    with pipeline:
        given = pipeline | beam.Create(rows)
        alone = [
            (
                given
                | name >> beam.Filter(lambda r, n: r[2] == n, name)
                | f"{name}?" >> Deduplicate(**fields)
            ).removed
            for name in texts
        ]
        grouped = (given | Deduplicate(group_by=lambda row: row[2], **fields)).removed

        def check(_, found, wanted):
            assert sorted(found) == sorted(wanted)
            assert {row.id[0] for row in found} == {"l", "s"}

        both = beam.pvalue.AsList(grouped), beam.pvalue.AsList(alone | beam.Flatten())
        pipeline | beam.Impulse() | beam.Map(check, *both)


@pytest.mark.parametrize("method", ["prefix", "identical"])
def test_a_reference_removes_only_in_its_own_groups(pipeline, folder, method):
    write(folder / "in.jsonl", ROWS)
    with pipeline:
        left = pipeline | ReadDocuments("in.jsonl", fields="tenant,lang")
        right = pipeline | beam.Create([ROWS[0], ROWS[4]])
        kept = {"left": left, "right": right} | Deduplicate(
            method=method, group_by=["tenant", "lang"]
        )
        assert_that(kept | beam.Map(lambda row: row.id), equal_to(["1", "3"]))


def test_groups_survive_a_users_steps(pipeline):
    def ends(pair):
        return pair[:2]

    with pipeline:
        sets = pipeline | beam.Create(ROWS) | Tokenize(ngram=2, group_by=["tenant", "lang"])
        moved = sets | beam.Map(lambda row: (row.id, row.tokens[::-1])) | beam.Reshuffle()
        ordered = moved | FrequencyOrder() | "Again" >> beam.Reshuffle()
        assert_that(ordered | PrefixIndex() | PairwiseJoin() | beam.Map(ends), equal_to(PAIRS))
        across = {"left": sets, "right": moved} | SimilarityJoin(1) | "Across" >> beam.Map(ends)
        wanted = [
            (a, b) for a, b in itertools.product(range(6), repeat=2) if GROUPS[a] == GROUPS[b]
        ]
        assert_that(across, equal_to([(str(a), str(b)) for a, b in wanted]), label="two sides")
        members = moved | Cluster(SimilarityJoin()) | "Members" >> beam.Map(ends)
        assert_that(members, equal_to(list(zip("0245", "0044", strict=True))), label="clusters")


def test_passages_of_own_rows_stay_within_groups(pipeline):
    with pipeline:
        kept = pipeline | beam.Create(ROWS) | RemovePassages(group_by=lambda row: row["tenant"])
        assert_that(kept, equal_to([ROWS[0], ROWS[1], ROWS[4]]))


def test_what_knows_no_groups_refuses_them(tmp_path):
    with pytest.raises(InputError, match="knows no groups"):
        WriteIndex(tmp_path, tokenizer=Tokenize(group_by="tenant"))
    with pytest.raises(InputError, match="give group_by to Deduplicate"):
        Deduplicate(tokenizer=Tokenize(group_by="tenant"))
