"""`resolve`: quality on public tables beside Splink, what the search misses, and growth."""

import csv
import itertools
import re
import resource
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import PEERS, header, measure, ours, parser_for, show
from inputs import cached, zipf_draws
from match import TABLES as PAIRS_OF_TABLES

from beam_ssj.native.hashing import hash_strings
from beam_ssj.resolve import candidates
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import arrays, with_values

TABLES = "febrl3", "restaurants", "childcare", "cora", "historical", "discs"
WITH_SPLINK = "febrl3", "restaurants", "historical"  # peers/splink_dedupe.py has their models


def people(count: int) -> Iterator[str]:
    """Makes up people, some of them in one household, with up to four records each.

    An id is the person's number, a hyphen and the record's. A later record has a few errors.
    """
    rng = np.random.default_rng(1)
    onsets = "b", "br", "c", "ch", *"dfghjklmnprs", "st", *"tvw"
    syllables = list(map("".join, itertools.product(onsets, "aeiou", ["", *"lnrst"])))

    def names(size: int, length: int) -> list[str]:
        made = rng.choice(syllables, (size, length))
        return zipf_draws(rng, np.array(list(map("".join, made.tolist())), object), count)

    columns = [names(5_000, 2), names(200_000, 3), rng.integers(1, 200, count).tolist()]
    columns += [names(50_000, 3), names(10_000, 3), rng.integers(10**6, 10**7, count).tolist()]
    columns.append(np.datetime64("1930-01-01") + rng.integers(0, 27_000, count))

    def records() -> Iterator[str]:
        cells: list[str] = []
        for person, own in enumerate(zip(*columns, strict=True)):
            last, cells = cells, list(map(str, own))
            if last and rng.random() < 0.2:
                cells[1:5] = last[1:5]
            for copy in range(rng.choice([1, 1, 1, 1, 2, 2, 3, 4])):
                yield ",".join([f"{person}-{copy}", *(_spoilt(cells, rng) if copy else cells)])

    yield "id,given,family,number,street,town,phone,born"
    yield from rng.permutation(np.array(list(itertools.islice(records(), count)), object))


def _spoilt(cells: list[str], rng: np.random.Generator) -> list[str]:
    cells = list(cells)
    for column in rng.integers(len(cells), size=rng.integers(1, 4)):
        cell, at = cells[column], rng.integers(len(cells[column]) or 1)
        wrong = "7" if cell[:1].isdigit() else "x"
        cells[column] = "" if rng.random() < 0.3 else cell[:at] + wrong + cell[at + 1 :]
    if rng.random() < 0.05:
        cells[:2] = cells[1::-1]
    return cells


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _entities(path: Path) -> dict[str, str]:
    return {row["id"]: row["entity"] for row in _rows(path)}


def _pairs(groups: Iterable[object]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


def f1(found: dict[str, str], right: dict[str, str]) -> str:
    hits = _pairs((found[record], right[record]) for record in right)
    return f"{2 * hits / (_pairs(found.values()) + _pairs(right.values())):.3f}"


def timed(command: Sequence[object]) -> str:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    timing = measure(command)
    return f"{timing}, {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f} s busy"


def quality(folder: Path, python: str, output: Path) -> None:
    header("Table", "F1", "Takes", "Splink's F1", "Takes", "Merged, of one record an entity")
    for name in TABLES:
        table, right = folder / f"{name}.csv", _entities(folder / f"{name}-entities.csv")
        takes = timed(ours("resolve", "--input", table, "--output", output))
        cells = [f1(_entities(output), right), takes, "", ""]
        if name in WITH_SPLINK:
            takes = timed([python, PEERS / "splink_dedupe.py", table, output])
            cells[2:] = f1(_entities(output), right), takes
        firsts = list({right[row["id"]]: row for row in _rows(table)[::-1]}.values())
        with (single := output.with_name("single.csv")).open("w", newline="") as file:
            csv.writer(file).writerows([firsts[0], *(row.values() for row in firsts)])
        measure(ours("resolve", "--input", single, "--output", output))
        merged = sum(bool(row["match_probability"]) for row in _rows(output))
        show(name, *cells, f"{merged / len(firsts):.1%}")


def two_tables(records: Path, output: Path) -> None:
    header("Tables", "F1")
    for name, (folder, *files, delimiter) in PAIRS_OF_TABLES.items():
        *tables, gold = (records / folder / file for file in files)
        command = ours("resolve", "--input", *tables, "--delimiter", delimiter, "--gold", gold)
        command += "--output", output
        summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        show(name, re.search(r"F1 ([\d.]+)", summary)[1])


def search(folder: Path, output: Path) -> None:
    header("Table", "True pairs among the candidates", "Among the exact 20 nearest")
    for name in TABLES:
        table, right = folder / f"{name}.csv", _entities(folder / f"{name}-entities.csv")
        measure(ours("match", "--input", table, "--top_k", 20, "--output", output))
        exact = {frozenset((row["left"], row["right"])) for row in _rows(output)}
        shares = (
            sum(right[one] == right[other] for one, other in pairs) / _pairs(right.values())
            for pairs in (_candidates(_rows(table)), exact)
        )
        show(name, *(f"{share:.3f}" for share in shares))


def _candidates(rows: list[dict[str, str]]) -> set[frozenset[str]]:
    table = pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(rows[0], pa.large_string())))
    names, nodes = sorted(set(rows[0]) - {"id"}), hash_strings(table["id"])
    cells = [table[name].combine_chunks() for name in names]
    profile = Profile(names, cells, len(rows))
    records = with_values(pa.table({"node": nodes, "block": 0 * nodes}), profile.values(cells))
    found = candidates.neighbours(
        candidates.key_entries(records, profile), profile.distinct_records
    )
    # A record is compared in the name of all its copies.
    copies = {node: [each] for node, each in zip(nodes, table["id"].to_pylist(), strict=True)}
    lefts, rights, is_copy = arrays(candidates.nearest_pairs(found), "left", "right", "is_copy")
    for original, copy in zip(lefts[is_copy], rights[is_copy], strict=True):
        copies[original] += copies.pop(copy)
    groups = [
        (copies[one], copies[other])
        for one, other in zip(lefts[~is_copy], rights[~is_copy], strict=True)
    ]
    groups += [(each, each) for each in copies.values()]
    pairs = (frozenset(pair) for group in groups for pair in itertools.product(*group))
    return {pair for pair in pairs if len(pair) == 2}


def growth(data: Path, counts: list[int], output: Path) -> None:
    header("Records", "F1", "Takes")
    for count in counts:
        table = cached(data / f"dirty-people-{count}.csv", lambda: people(count))  # noqa: B023
        takes = timed(ours("resolve", "--input", table, "--memory", "4G", "--output", output))
        found = _entities(output)
        show(f"{count:,}", f1(found, {each: each.split("-")[0] for each in found}), takes)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--records", type=Path, help="the folder of the public tables")
    parser.add_argument("--counts", type=int, nargs="*", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    cases = arguments.only or ["quality", "two", "search", "growth"]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "marked.csv")
        if arguments.records and "quality" in cases:
            quality(arguments.records / "dirty", arguments.peer_python, output)
        if arguments.records and "two" in cases:
            two_tables(arguments.records, output)
        if arguments.records and "search" in cases:
            search(arguments.records / "dirty", output)
        if "growth" in cases:
            growth(arguments.data, arguments.counts, output)


if __name__ == "__main__":
    main()
