"""`match` and `join --top_k`: quality on public tables, speed beside sparse_dot_topn, growth."""

import csv
import itertools
import random
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import PEERS, measure, ours, parser_for, show
from inputs import cached, zipf_draws

from beam_ssj import match_tables

TABLES = {
    "Amazon-Google": ("amazon-google", "amazon.csv", "gp.csv", "gt.csv", "#"),
    "Walmart-Amazon": ("walmart-amazon", "walmart.csv", "amazon.csv", "gt.csv", "|"),
    "DBLP-ACM": (".", "DBLP2.csv", "ACM.csv", "DBLP-ACM_perfectMapping.csv", ","),
}
ENTRIES = 100_000
DIRTY_TABLES, PARTNER_SHARES = ("febrl3", "historical", "restaurants"), (0, 0.05, 0.2, 0.5, 1)


def people(count: int, side: int) -> Iterator[str]:
    """Names and addresses. Four in five of the second side are of the first, with a typo."""
    rng = np.random.default_rng(1)
    onsets = "b", "br", "c", "ch", *"dfghjklmnprs", "st", *"tvw"
    parts = onsets, "aeiou", ["", *"lnrst"]
    syllables = list(map("".join, itertools.product(*parts)))

    def names(size: int, length: int) -> list[str]:
        made = rng.choice(syllables, (size, length))
        return zipf_draws(rng, np.array(list(map("".join, made.tolist())), object), count)

    first = [names(5_000, 2), names(200_000, 3), names(50_000, 3), names(10_000, 3)]
    first.append(rng.integers(1, 200, count).astype(str).tolist())
    yield "id,given,family,street,town,number"
    for number, row in enumerate(rng.permutation(count).tolist() if side else range(count)):
        cells = [column[row] for column in first]
        if side and number % 5:
            cells[number % 4] = cells[number % 4][:-2] + "x" + cells[number % 4][-1:]
        elif side:
            cells = [column[rng.integers(count)] for column in first]
        yield ",".join([str(number), *cells])


def quality(records: Path, output: Path) -> None:
    show("Tables", "F1, no flags", "Recall at 10")
    for name, (folder, *files, delimiter) in TABLES.items():
        left, right, gold = (records / folder / file for file in files)
        command = ours("match", "--input", left, "--right", right, "--delimiter", delimiter)
        command += "--gold", gold, "--output", output
        summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        show(name, *(re.search(rf"{each} ([\d.]+)", summary)[1] for each in ("F1", "at 10:")))


def _rows(path: Path) -> list[list[str]]:
    with path.open(newline="", errors="replace") as file:
        return list(csv.reader(file))


def _entities(records: Path) -> Iterator[tuple[str, list[list[list[str]]]]]:
    """Gives each public table's name, and for each of its entities one or two rows of cells."""
    for name in DIRTY_TABLES:
        entity_of = dict(_rows(records / "dirty" / f"{name}-entities.csv"))
        members = defaultdict(list)
        for identifier, *cells in _rows(records / "dirty" / f"{name}.csv")[1:]:
            members[entity_of[identifier]].append(cells)
        yield name, [rows[:2] for rows in members.values()]
    left, right, gold = (_rows(records / file) for file in TABLES["DBLP-ACM"][1:4])
    dblp, acm = ({row[0]: row[1:] for row in rows} for rows in (left, right))
    yield "DBLP-ACM", [[dblp[ours], acm[theirs]] for ours, theirs in gold]


def partners(records: Path) -> None:
    """Of the entities with two rows, a share is on both sides. All others are on one side."""
    show("Table", *(f"{share:.0%}" for share in PARTNER_SHARES))
    for name, entities in _entities(records):
        random.Random(1).shuffle(entities)
        entities.sort(key=len, reverse=True)
        twice, scores = sum(len(rows) == 2 for rows in entities), []
        for share in PARTNER_SHARES:
            both = round(share * twice)
            tables = []
            for side in 0, 1:
                numbers = [*range(both), *range(both + side, len(entities), 2)]
                columns = zip(*(entities[number][-side] for number in numbers), strict=True)
                tables.append(
                    pa.table({"id": numbers, **{str(n): c for n, c in enumerate(columns)}})
                )
            found = [match_tables(*tables, mutual=mutual).to_pylist() for mutual in (False, True)]
            hits = [sum(pair["left"] == pair["right"] for pair in pairs) for pairs in found]
            default, mutual = (
                f"{2 * right / (len(pairs) + both):.2f}" if both else f"{len(pairs)} pairs"
                for pairs, right in zip(found, hits, strict=True)
            )
            scores.append(f"{default} ({mutual})")
        show(name, *scores)


def _best(path: Path) -> dict[str, dict[str, float]]:
    best: dict[str, dict[str, float]] = {}
    for line in path.read_text().splitlines():
        left, right, score, *_ = line.split("\t")
        if left != "left":
            best.setdefault(left, {})[right] = float(score)
    return best


def speed(dictionary: Path, python: str, output: Path) -> None:
    sides = [output.with_name(f"{side}.jsonl") for side in ("left", "right")]
    with dictionary.open() as lines:
        for side in sides:
            side.write_text("".join(itertools.islice(lines, ENTRIES)))
    theirs, common = output.with_name("peer.tsv"), ("--input", sides[0], "--right", sides[1])
    common += "--top_k", 10, "--output", output
    show("Run", "Takes", "The peer", "Ratio", "Of the peer's lists, ours have the same scores")
    for views, job in [
        ("both", ["match"]),
        ("words", ["match", "--tokenizer", "words"]),
        (None, ["join", "--measure", "cosine", "--threshold", 0.1]),
    ]:
        timing, agreement = measure(ours(*job, *common)), ""
        if views:
            script = PEERS / "tfidf_top_k.py"
            peer = measure([python, script, *sides, theirs, views])
            found, expected = _best(output), _best(theirs)
            same = sum(
                len(found.get(left, ())) == len(best)
                and np.allclose(sorted(found[left].values()), sorted(best.values()), atol=1e-4)
                for left, best in expected.items()
            )
            agreement = f"{same:,} of {len(expected):,}"
        show(
            " ".join(map(str, job)), timing, peer, f"{peer.seconds / timing.seconds:.1f}", agreement
        )


def growth(data: Path, counts: list[int], output: Path) -> None:
    show("Records a side", "Takes", "Pairs", "With --block_on town")
    for count in counts:
        left, right = (
            cached(data / f"people-{count}-{side}.csv", lambda: people(count, side))  # noqa: B023
            for side in (0, 1)
        )
        sides = "--input", left, "--right", right
        command = ours("match", *sides, "--memory", "4G", "--output", output)
        blocked, timing = measure([*command, "--block_on", "town"]), measure(command)
        show(f"{count:,}", timing, f"{len(output.read_text().splitlines()) - 1:,}", blocked)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--records", type=Path, help="the folder of the public tables")
    parser.add_argument("--dictionary", type=Path, help="GCIDE as JSON Lines, a paragraph a record")
    parser.add_argument("--counts", type=int, nargs="*", default=[100_000, 200_000, 1_000_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "pairs.tsv")
        if arguments.records:
            quality(arguments.records, output)
            partners(arguments.records)
        if arguments.dictionary:
            speed(arguments.dictionary, arguments.peer_python, output)
        growth(arguments.data, arguments.counts, output)


if __name__ == "__main__":
    main()
