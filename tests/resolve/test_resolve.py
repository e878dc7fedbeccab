"""The job `resolve` and the transform `Resolve`."""

import csv
import json
import random
import re
from pathlib import Path

import apache_beam as beam
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to
from job_commands import EXAMPLES

from beam_ssj import InputError, Resolve

CUSTOMERS = EXAMPLES / "customers.csv"
DUPLICATES = {"6": "1", "19": "1", "10": "2", "13": "4", "17": "7", "21": "11", "23": "9"}
ENTITIES = {str(number): str(number) for number in range(1, 25)} | DUPLICATES


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


def entities(path="marked.csv"):
    return {row["id"]: row["entity"] for row in read(path)}


@pytest.fixture
def resolve(run):
    return lambda table, *flags: run("resolve", "--input", table, "--output", "marked.csv", *flags)


def test_the_example_is_marked_merged_scored_and_reported(resolve):
    write("gold.csv", [{"id": id, "entity": entity} for id, entity in ENTITIES.items()])
    outcome = resolve(CUSTOMERS, "--merged", "merged.csv", "--gold", "gold.csv")
    assert entities() == ENTITIES
    lines = Path("marked.csv").read_text().splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines] == CUSTOMERS.read_text().splitlines()
    for row in read("marked.csv"):
        is_alone = row["id"] not in {*DUPLICATES, *DUPLICATES.values()}
        assert row["match_probability"] == "" if is_alone else float(row["match_probability"]) > 0.9
    merged = {row["entity"]: row for row in read("merged.csv")}
    assert list(merged) == list(dict.fromkeys(ENTITIES.values()))
    assert list(merged["1"].values()) == [
        *("1", "Margaret", "Okafor", "14 Linden Road", "Leeds", "0113 496 0142", "1971-03-08"),
        *("2023-01-16", "3"),
    ]
    assert "precision 1.000 (8/8), recall 1.000 (8/8)" in outcome.stderr
    assert "warning" not in outcome.stderr


def test_keep_takes_the_preferred_records_values_and_fills_its_gaps(resolve):
    rows = [row | {"owes, net": f"-{row['id']}.5"} for row in read(CUSTOMERS)]
    resolve(write("in.csv", rows), "--merged", "merged.csv", "--keep", "max:updated")
    merged = {row["entity"]: row for row in read("merged.csv")}
    assert (merged["1"]["phone"], merged["1"]["city"]) == ("0113 496 0124", "Leeds")
    assert (merged["7"]["first_name"], merged["7"]["born"]) == ("FATIMA", "1994-12-02")
    assert merged["7"]["owes, net"] == "-17.5"


def test_labels_are_obeyed_and_the_report_keeps_text_as_text(resolve):
    rows = [row | {"street": row["street"] + " <b>"} for row in read(CUSTOMERS)]
    Path("labels.csv").write_text("left,right,match\n4,13,no\n24,3,Yes\n1,2,\n")
    resolve(write("in.csv", rows), "--labels", "labels.csv", "--report", "report.html")
    assert entities() == ENTITIES | {"13": "13", "24": "3"}
    page = Path("report.html").read_text()
    assert "24 records stand for 17 entities" in page
    assert "11 and 21: probability" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_saved_model_gives_the_same_bytes_and_an_edited_one_is_used(resolve):
    resolve(CUSTOMERS, "--save_model", "model.json")
    learnt = Path("marked.csv").read_bytes()
    resolve(CUSTOMERS, "--model", "model.json", "--num_shards", 7, "--split_size", 300)
    assert Path("marked.csv").read_bytes() == learnt
    model = json.loads(Path("model.json").read_text())
    model["columns"]["street"]["weights"] |= {"different": -50, "barely alike": -50}
    Path("model.json").write_text(json.dumps(model))
    resolve(CUSTOMERS, "--model", "model.json")
    assert entities() == ENTITIES | {"21": "21"}


def test_earlier_names_stay_where_they_apply(resolve):
    earlier = ENTITIES | {"1": "6", "6": "6", "19": "6"}  # a name that is not the smallest id
    earlier |= {"2": "gone", "10": "gone"}  # its record is gone
    earlier |= {"13": "13"}  # merges with 4
    earlier |= {"3": "5"}  # splits from 5
    del earlier["7"], earlier["24"]
    earlier["17"] = "17"  # 7 is new, and takes that name
    write("earlier.csv", [{"id": id, "entity": entity} for id, entity in earlier.items()])
    outcome = resolve(CUSTOMERS, "--previous", "earlier.csv")
    renamed = {"1": "6", "2": "gone", "7": "17"}
    assert entities() == {id: renamed.get(entity, entity) for id, entity in ENTITIES.items()}
    assert "22 records known, 1 merges, 1 splits" in outcome.stderr


def test_two_tables_whose_ids_clash_are_resolved_together(run):
    rows = read(CUSTOMERS)
    write("a.csv", rows[:12])
    write("b.csv", [row | {"id": int(row["id"]) - 12} for row in rows[12:]])
    Path("gold.csv").write_text("ours,theirs\n4,1\n7,5\n3,12\n")
    flags = "--output", "marked.csv", "--gold", "gold.csv"
    outcome = run("resolve", "--input", "a.csv", "b.csv", *flags)
    names = [
        f"a.csv:{n}" if n <= 12 else f"b.csv:{n - 12}"
        for n in map(int, map(ENTITIES.get, map(str, range(1, 25))))
    ]
    assert [row["entity"] for row in read("marked.csv")] == [
        name.replace("a.csv:2", "a.csv:10")
        for name in names  # such ids are ordered as text
    ]
    assert "precision 0.250 (2/8), recall 0.667 (2/3)" in outcome.stderr
    assert "warning" not in outcome.stderr


def test_text_field_limits_the_columns_and_block_on_the_pairs(resolve):
    resolve(CUSTOMERS, "--text_field", "last_name,street")
    assert (entities()["8"], entities()["21"]) == ("1", "21")
    outcome = resolve(CUSTOMERS, "--block_on", "city")
    assert entities() == ENTITIES | {"19": "19"}
    assert "1 records have nothing in city" in outcome.stderr


def test_json_and_parquet_keep_their_format(run):
    rows = read(CUSTOMERS)
    nested = [
        {"id": row.pop("id"), "about": {name: row[name] for name in row if row[name]}}
        for row in rows
    ]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in nested))
    run("resolve", "--input", "in.jsonl", "--output", "marked.jsonl")
    marked = list(map(json.loads, Path("marked.jsonl").read_text().splitlines()))
    assert {row["id"]: row["entity"] for row in marked} == ENTITIES
    pq.write_table(pyarrow.csv.read_csv(CUSTOMERS), "in.parquet")
    run("resolve", "--input", "in.parquet", "--output", "marked.parquet")
    assert {
        str(row["id"]): row["entity"] for row in pq.read_table("marked.parquet").to_pylist()
    } == ENTITIES


def test_crowds_of_copies_are_whole_and_nearly_empty_records_stay_apart(resolve):
    rows = read(CUSTOMERS)
    blank = dict.fromkeys(rows[0], "")
    more = [rows[0], rows[5]] * 150 + [blank, blank | {"city": "Leeds"}] * 3
    resolve(write("in.csv", rows + [row | {"id": str(100 + at)} for at, row in enumerate(more)]))
    found = entities()
    assert {found[str(number)] for number in range(100, 400)} == {"1"}
    assert all(found[str(number)] == str(number) for number in range(400, 406))


def test_records_that_only_their_codes_tell_apart_stay_apart(resolve):
    rng = random.Random(1)
    rows = [
        {"id": at, "order": rng.randbytes(6).hex(), "status": ("open", "paid")[at % 2]}
        for at in range(200)
    ]
    assert resolve(write("in.csv", rows)).counters["entities"] == 200


def test_gold_pairs_may_have_the_tables_unusual_delimiter(resolve):
    Path("in.csv").write_text(CUSTOMERS.read_text().replace(",", "#"))
    Path("gold.csv").write_text("1#6\n")
    assert (
        "recall 1.000 (1/1)" in resolve("in.csv", "--delimiter", "#", "--gold", "gold.csv").stderr
    )


@pytest.mark.parametrize("rows", ["", "1,Ada,London\n", "1,,\n2,,\n"])
def test_a_table_with_nothing_to_compare(resolve, rows):
    Path("in.csv").write_text(f"id,name,city\n{rows}")
    resolve("in.csv", "--merged", "merged.csv", "--report", "r.html", "--save_model", "m.json")
    assert entities() == {row["id"]: row["id"] for row in read("in.csv")}
    assert len(read("merged.csv")) == len(entities())


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        (["--threshold", "80"], "", "threshold is a probability"),
        (["--keep", "longest"], "", "needs --merged"),
        (["--merged", "m.csv", "--keep", "max:day"], "", "no column 'day'"),
        (["--block_on", "town"], "", "no column 'town'"),
        (["--labels", "given.csv"], "left,right,match\n1,99,yes\n", "the id '99', which no record"),
        (["--labels", "given.csv"], "left,right,match\n1,2,maybe\n", "line 2: match must be yes"),
        (["--model", "given.csv"], '{"format": "beam_ssj.resolve", "version": 2}', "in version 2"),
        (["--input", "given.csv"], "id,colour\n1,red\n", "share no column"),
    ],
)
def test_bad_input_is_named(refused, flags, content, message):
    Path("given.csv").write_text(content)
    assert message in refused("resolve", "--input", CUSTOMERS, "--output", "marked.csv", *flags)


def test_own_rows_may_have_different_fields_and_types(pipeline):
    rows = [{name: cell for name, cell in row.items() if cell} for row in read(CUSTOMERS)]
    rows = [{"key": int(row.pop("id")), **row} for row in rows]
    with pipeline:
        given = {
            "records": pipeline | beam.Create(rows),
            "previous": pipeline | "Earlier" >> beam.Create([{"id": 5, "entity": "old"}]),
        }
        result = given | Resolve(
            id="key", labels=[(3, 24, True)], with_merged=True, keep=lambda row: row["key"]
        )
        members = result.members | beam.Map(lambda row: (row.id, row.entity))
        assert_that(members, equal_to(list((ENTITIES | {"5": "old", "24": "3"}).items())))
        streets = result.merged | beam.FlatMap(
            lambda row: [row["street"]] * (row["entity"] == "11")
        )
        assert_that(streets, equal_to(["17 Quarry Hill"]), label="Merged")


def test_arguments_are_checked_when_the_transform_is_made():
    with pytest.raises(InputError, match="two ids and True or False"):
        Resolve(labels=[("a", "b", "no")])


def f1_of(outcome):
    return float(re.search(r"F1 ([\d.]+)", outcome.stderr)[1])


@pytest.mark.parametrize(
    ("name", "least"),
    [("febrl3", 0.995), ("restaurants", 0.92), ("childcare", 0.92), ("cora", 0.85), ("discs", 0.6)],
)
def test_public_tables_need_no_settings(resolve, data, name, least):
    folder = data / "records/dirty"
    assert (
        f1_of(resolve(folder / f"{name}.csv", "--gold", folder / f"{name}-entities.csv")) >= least
    )


@pytest.mark.parametrize(("name", "most"), [("restaurants", 0.01), ("historical", 0.05)])
def test_a_table_without_duplicates_is_left_so(resolve, data, name, most):
    right = entities(data / f"records/dirty/{name}-entities.csv")
    rows = list(
        {right[row["id"]]: row for row in read(data / f"records/dirty/{name}.csv")}.values()
    )
    resolve(write("in.csv", rows))
    assert sum(bool(row["match_probability"]) for row in read("marked.csv")) <= most * len(rows)


def test_columns_that_say_nothing_or_repeat_others_do_no_harm(resolve, data):
    rng, folder = random.Random(1), data / "records/dirty"
    rows = [
        row
        | {"number": f"C{at}", "joined": f"2020-{rng.randint(1, 12)}-{rng.randint(1, 28)}"}
        | {"balance": f"{rng.random() * 900:.2f}", "billing": row["address"], "town": row["city"]}
        for at, row in enumerate(read(folder / "restaurants.csv"))
    ]
    assert (
        f1_of(resolve(write("in.csv", rows), "--gold", folder / "restaurants-entities.csv")) >= 0.92
    )


def test_the_people_of_a_household_stay_apart(resolve, data):
    right = entities(data / "records/dirty/febrl3-entities.csv")
    rows = list({right[row["id"]]: row for row in read(data / "records/dirty/febrl3.csv")}.values())
    for row, relative in zip(rows[1:900:3], rows[:900:3], strict=True):
        row |= {
            name: relative[name]
            for name in row
            if name not in ("id", "given_name", "date_of_birth", "soc_sec_id")
        }
    assert resolve(write("in.csv", rows[:900])).counters["entities"] >= 880


def test_remarks_agents_and_times_are_left_out_and_cost_nothing(resolve, data):
    rng, table = random.Random(1), data / "records/dirty/restaurants.csv"
    resolve(table)
    without = entities()
    words = ["".join(rng.choices("abdeiklmnorstu", k=rng.randint(2, 8))) for _ in range(2000)]
    rows = [
        row
        | {"remark": " ".join(rng.choices(words, k=rng.randint(0, 30)))}
        | {"agent": " ".join(words[(agent := rng.randrange(60)) :: 1000]), "login": words[agent]}
        | {"entered": f"2021-03-{rng.randint(10, 28)}T{rng.randint(10, 23)}:{rng.randint(10, 59)}"}
        | {"invoice": f"INV {rng.randbytes(3).hex()}", "amount": rng.randrange(5000)}
        for row in read(table)
    ]
    resolve(write("in.csv", rows), "--report", "r.html")
    assert entities() == without
    assert "compared: remark, agent, login, entered, invoice, amount." in Path("r.html").read_text()


def households(data):
    """Gives 600 people's names and addresses. Every third lives with the one before."""
    right = entities(data / "records/dirty/febrl3-entities.csv")
    rows = list({right[row["id"]]: row for row in read(data / "records/dirty/febrl3.csv")}.values())
    rows = [{name: row[name] for name in list(row)[:7]} for row in rows if all(row.values())][:600]
    for row, relative in zip(rows[1::3], rows[::3], strict=True):
        row |= relative | {"id": row["id"], "given_name": row["given_name"]}
    return rows


@pytest.mark.parametrize("layout", [None, "{} {}", "Dr {} {}", "{1}, {0}"])
def test_names_and_addresses_alone_tell_relatives_from_duplicates(resolve, data, layout):
    rows = households(data)
    misspelt = [(row, "suburb") for row in rows[2::6]] + [(row, "given_name") for row in rows[::12]]
    copies = [row | {"id": f"copy {row['id']}", at: row[at] + "x"} for row, at in misspelt]
    for row in rows + copies if layout else []:
        row["name"] = layout.format(row.pop("given_name"), row.pop("surname"))
    resolve(write("in.csv", rows + copies))
    found = entities()
    assert len({found[row["id"]] for row in rows}) >= 585  # some relatives' names are much alike
    assert sum(found[row["id"]] == found[f"copy {row['id']}"] for row, _ in misspelt) >= 145


def test_a_few_labels_teach_what_the_table_cannot(resolve, data):
    """Only its user knows that the people of a household are one customer."""
    rows = households(data)
    pairs = zip(rows[1:24:3], rows[:24:3], strict=True)
    labels = [{"left": one["id"], "right": other["id"], "match": 1} for one, other in pairs]
    outcome = resolve(write("in.csv", rows), "--labels", write("labels.csv", labels))
    assert 400 <= outcome.counters["entities"] < 440


def test_the_bytes_do_not_depend_on_how_the_work_is_divided(resolve, data, monkeypatch):
    """The samples are made smaller than the table, as they are for a large one."""
    monkeypatch.setattr("beam_ssj.resolve.transforms.records._SAMPLED_RECORDS", 400)
    monkeypatch.setattr("beam_ssj.resolve.transforms.pairs._RECORDS_LEARNT_FROM", 300)
    results = []
    for flags in ("--num_shards", 1), ("--num_shards", 9, "--split_size", "20K"):
        resolve(
            data / "records/dirty/cora.csv", "--merged", "merged.csv", "--report", "r.html", *flags
        )
        results.append([Path(name).read_bytes() for name in ("marked.csv", "merged.csv", "r.html")])
    assert results[0] == results[1]
