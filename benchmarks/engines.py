"""`dedup` on embedded Flink and Spark, or on a cluster, against the local run."""

import argparse
import hashlib
import itertools
import sys
import tempfile
from pathlib import Path

from harness import header, in_turns, ours, parser_for, show

ENGINES = "Flink", "Spark"


def dedup_a_corpus(arguments: argparse.Namespace, scratch: Path) -> None:
    corpus, kept = arguments.data / "linux.jsonl", scratch / "kept.jsonl"
    start = scratch / "start.jsonl"
    with corpus.open("rb") as lines:
        start.write_bytes(b"".join(itertools.islice(lines, 10)))
    runners = [f"--runner={engine}Runner" for engine in ENGINES]
    cluster = arguments.cluster
    commands = {}
    for number, flags in enumerate(["", *([cluster] if cluster else runners)]):
        for source in start, corpus:
            files = "--input", source, "--output", kept.with_stem(f"{source.stem}-{number}")
            commands[flags, source] = ours("dedup", *files, *flags.split())
    in_turns({key: each for key, each in commands.items() if key[1] == start}, 1)  # warms up
    timings = in_turns(commands, arguments.runs, [corpus])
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


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--cluster", help="the flags that runners/*/cluster prints, in quotes")
    parser.add_argument("--runs", type=int, default=1, help="to take the median of")
    with tempfile.TemporaryDirectory() as folder:
        dedup_a_corpus(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
