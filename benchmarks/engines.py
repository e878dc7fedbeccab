"""Embedded Flink and Spark against the local run and against peers; shuffled bytes; balance."""

import argparse
import functools
import hashlib
import itertools
import json
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from harness import PEERS, header, in_turns, measure, ours, parser_for, read_pairs, show
from inputs import cached, sets_file

ENGINES = "Flink", "Spark"
MANY_SHARDS = 64


class Run(NamedTuple):
    seconds: float
    pairs: set[tuple[int, ...]]
    distributions: dict[str, Any]


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.found = arguments, scratch / "pairs.tsv"
        self._metrics = scratch / "metrics.json"
        self.input = functools.partial(sets_file, arguments.data)
        self.start_up = functools.cache(lambda runner: self.join(runner, self.input("dense", 10)))
        self.join("Direct", self.input("dense", 10))  # compiles the kernels

    def join(self, runner: str, source: Path, *flags: object) -> Run:
        files = "--input", source, "--output", self.found, "--metrics", self._metrics
        timing = measure(ours(f"--runner={runner}Runner", *files, *flags), self.arguments.runs)
        distributions = json.loads(self._metrics.read_text())["distributions"]
        return Run(timing.seconds, read_pairs(self.found), distributions)


def require_same(run: Run, expected: set[tuple[int, ...]], what: str) -> None:
    if run.pairs != expected:
        sys.exit(f"{what}: {len(run.pairs ^ expected)} pairs differ")


def shuffled(run: Run, source: Path) -> str:
    return f"{run.distributions['shuffled_bytes']['sum'] / source.stat().st_size:.2f}"


def against_local(bench: Bench) -> None:
    source = bench.input("zipf", 2_000_000)
    header(
        "zipf 2,000,000, 0.8", "Whole", "Ten lines", "Rest / whole local run", "Shuffled / input"
    )
    local = bench.join("Direct", source)
    for runner in "Direct", *ENGINES:
        idle = bench.start_up(runner).seconds
        run = local if runner == "Direct" else bench.join(runner, source)
        require_same(run, local.pairs, runner)
        ratio = f"{(run.seconds - idle) / local.seconds:.2f}"
        show(runner, f"{run.seconds:.1f} s", f"{idle:.1f} s", ratio, shuffled(run, source))


def dedup_a_corpus(bench: Bench) -> None:
    """On the embedded engines, or with --cluster on that alone."""
    corpus, kept = bench.arguments.data / "linux.jsonl", bench.found.with_name("kept.jsonl")
    start = bench.found.with_name("start.jsonl")
    with corpus.open("rb") as lines:
        start.write_bytes(b"".join(itertools.islice(lines, 10)))
    runners = [f"--runner={engine}Runner" for engine in ENGINES]
    cluster = bench.arguments.cluster
    commands = {}
    for number, flags in enumerate(["", *([cluster] if cluster else runners)]):
        for source in start, corpus:
            files = "--input", source, "--output", kept.with_stem(f"{source.stem}-{number}")
            commands[flags, source] = ours("dedup", *files, *flags.split())
    in_turns({key: each for key, each in commands.items() if key[1] == start}, 1)  # warms up
    timings = in_turns(commands, bench.arguments.runs, [corpus])
    digests = set()
    for output in kept.parent.glob(f"{corpus.stem}-*"):
        with output.open("rb") as written:
            digests.add(hashlib.file_digest(written, "md5").digest())
    if len(digests) != 1:
        sys.exit("an engine's output differs from the local run's")
    header("`dedup` of linux", "Whole", "Ten documents", "Rest / whole local run")
    for flags in dict.fromkeys(flags for flags, _ in commands):
        idle, whole = (timings[flags, source].seconds for source in (start, corpus))
        ratio = f"{(whole - idle) / timings['', corpus].seconds:.1f}"
        show(flags or "Local", f"{whole:.1f} s", f"{idle:.1f} s", ratio)


def against_baseline(bench: Bench) -> None:
    if not bench.arguments.baseline:
        return
    source = bench.input("dense", 300_000)
    theirs = measure([*shlex.split(bench.arguments.baseline), source, 70, bench.found]).seconds
    expected = read_pairs(bench.found)
    header("dense 300,000, 0.7", "Whole", "Baseline", "Baseline / ours", "Shuffled / input")
    for engine in ENGINES:
        run = bench.join(engine, source, "--threshold", 0.7)
        require_same(run, expected, engine)
        times = f"{run.seconds:.1f} s", f"{theirs:.1f} s", f"{theirs / run.seconds:.1f}"
        show(engine, *times, shuffled(run, source))


def against_mllib(bench: Bench) -> None:
    source = bench.input("zipf", 50_000)
    idle, run = bench.start_up("Spark").seconds, bench.join("Spark", source)
    peer = bench.arguments.peer_python, PEERS / "mllib_minhash.py"
    their_idle, theirs = (
        measure([*peer, each, 0.8, bench.found]).seconds
        for each in (bench.input("dense", 10), source)
    )
    found = read_pairs(bench.found)
    if found - run.pairs:
        sys.exit(f"MLlib finds {len(found - run.pairs)} pairs that we do not")
    header("zipf 50,000, 0.8", "Whole", "Ten lines", "Rest", "Pairs")
    sides = ("beam_ssj", run.seconds, idle, run.pairs), ("MLlib", theirs, their_idle, found)
    for name, whole, ten, pairs in sides:
        show(name, *(f"{each:.1f} s" for each in (whole, ten, whole - ten)), f"{len(pairs):,}")
    ratio = (theirs - their_idle) / max(1, run.seconds - idle)  # start-up varies by a second
    print(
        f"\nMLlib takes {ratio:.0f} times as long, at a recall of {len(found) / len(run.pairs):.4f}"
    )


def balance(bench: Bench) -> None:
    """The plan is the same on every runner, so this runs locally."""
    lines = (f"hot a{n % 701} b{n % 709} c{n % 719} d{n % 727}" for n in range(100_000))
    hot = cached(bench.arguments.data / "hot-100000.txt", lambda: lines)
    cases = {
        bench.input("zipf", 2_000_000): (),
        bench.input("dense", 300_000): ("--threshold", 0.7),
        hot: ("--measure", "containment"),  # the only one that probes the commonest token's list
        **dict.fromkeys(bench.arguments.sets, ()),
    }
    header(f"{MANY_SHARDS} shards", "Tasks", "Most work / mean", "Shuffled / input")
    for source, flags in cases.items():
        run = bench.join("Direct", source, "--num_shards", MANY_SHARDS, *flags)
        work = run.distributions["task_work"]
        skew = work["max"] * work["count"] / work["sum"]
        show(source.stem, work["count"], f"{skew:.2f}", shuffled(run, source))


CASES = {
    "local": against_local,
    "dedup": dedup_a_corpus,
    "baseline": against_baseline,
    "mllib": against_mllib,
    "balance": balance,
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--baseline", help="a command that takes INPUT PERCENT PAIRS")
    parser.add_argument("--cluster", help="the flags that runners/*/cluster prints, in quotes")
    parser.add_argument("--sets", type=Path, nargs="+", default=[], help="more inputs to balance")
    parser.add_argument("--runs", type=int, default=1, help="take the median of so many of ours")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        for name in arguments.only or CASES:
            CASES[name](bench)


if __name__ == "__main__":
    main()
