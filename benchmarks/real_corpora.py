"""The joins and `dedup` on linux.jsonl and dictionary.jsonl, which --data must hold."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import (
    PEERS,
    Timing,
    header,
    in_turns,
    ours,
    parser_for,
    show,
)

SHARDS, ROWS_PER_GROUP = 64, 1000
NGRAM = "--ngram", 5


def zstd_shards(source: Path) -> Path:
    folder = source.with_name(f"{source.stem}-zstd")
    if not folder.exists():
        folder.mkdir()
        with source.open("rb") as lines:
            for shard in range(SHARDS):
                with pa.output_stream(folder / f"{shard:02}.jsonl.zst") as out:
                    out.writelines(lines.readlines(source.stat().st_size // SHARDS + 1))
    return folder


def as_parquet(source: Path) -> Path:
    target, schema = source.with_suffix(".parquet"), pa.schema({"id": "string", "text": "string"})
    if not target.exists():
        with source.open("rb") as lines, pq.ParquetWriter(target, schema) as out:
            while group := list(itertools.islice(lines, ROWS_PER_GROUP)):
                out.write_table(pa.Table.from_pylist(list(map(json.loads, group)), schema))
    return target


class Runs:
    """Each method is a case. A ratio is the other run's time over this one's."""

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self._arguments, self._scratch = arguments, scratch
        self._linux, self._outputs = arguments.data / "linux.jsonl", scratch / "ours"
        self._theirs = scratch / "theirs.jsonl"

    def _ours(self, job: str, source: Path, *flags: object) -> list[object]:
        kept = "kept.parquet" if source.suffix == ".parquet" else "kept.jsonl"
        target = self._outputs / (kept if job == "dedup" else "pairs.tsv")
        return ours(job, "--input", source, *flags, "--output", target)

    def _minhash(self, library: str, source: Path, *settings: object) -> list[object]:
        bands, rows, ngram, threshold = settings
        flags = library, source, bands, rows, ngram, self._scratch / "theirs.tsv", threshold
        return [self._arguments.peer_python, PEERS / "minhash.py", *flags]

    def _against_first(self, commands: dict[str, list[object]], *sources: Path) -> None:
        timings = in_turns(commands, self._arguments.runs, sources, [self._outputs, self._theirs])
        (first, theirs), *others = timings.items()
        for name, timing in others:
            _compare(name, timing, first, theirs)

    def gaoya(self) -> None:
        commands = {
            "gaoya": self._minhash("gaoya", self._linux, 16, 6, 5, 0.8),
            "exact join": self._ours("join", self._linux, *NGRAM),
            "exact dedup": self._ours("dedup", self._linux),
            "LSH join": self._ours("join", self._linux, *NGRAM, "--method", "lsh"),
        }
        self._against_first(commands, self._linux)

    def _dedup_against(self, library: str) -> None:
        script = self._arguments.peer_python, PEERS / "minhash_dedup.py"
        commands = {
            library: [*script, library, self._linux, self._theirs],
            "exact dedup": self._ours("dedup", self._linux),
            "LSH dedup": self._ours("dedup", self._linux, "--method", "lsh"),
        }
        self._against_first(commands, self._linux)

    def rensa(self) -> None:
        self._dedup_against("rensa")

    def daft(self) -> None:
        self._dedup_against("daft")

    def forms(self) -> None:
        sources = self._linux, zstd_shards(self._linux), as_parquet(self._linux)
        for job in "join", "dedup":
            commands = {f"{job}, {each.name}": self._ours(job, each, *NGRAM) for each in sources}
            self._against_first(commands, *sources)

    def thresholds(self) -> None:
        job = "join", self._linux, *NGRAM, "--threshold"
        commands = {f"join at {each}": self._ours(*job, each) for each in (0.8, 0.7, 0.5)}
        self._against_first(commands, self._linux)

    def identical(self) -> None:
        commands = {
            "LSH dedup": self._ours("dedup", self._linux, "--method", "lsh"),
            "identical": self._ours("dedup", self._linux, "--method", "identical"),
        }
        self._against_first(commands, self._linux)

    def dictionary(self) -> None:
        source = self._arguments.data / "dictionary.jsonl"
        exact = {"dictionary": self._ours("join", source, "--ngram", 3, "--threshold", 0.7)}
        for library in "gaoya", "rensa":
            self._against_first({library: self._minhash(library, source, 18, 4, 3, 0.7), **exact})


def _compare(name: str, timing: Timing, other: str, theirs: Timing) -> None:
    show(name, timing, f"{other}: {theirs}", f"{theirs.seconds / timing.seconds:.2f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=3, help="to take the median of")
    arguments = parser.parse_args()
    header("Run", "Takes", "Against", "Times as fast")
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(arguments, Path(folder))
        for case in arguments.only or [name for name in vars(Runs) if name[0] != "_"]:
            getattr(runs, case)()


if __name__ == "__main__":
    main()
