"""The joins and `dedup` on linux.jsonl and dictionary.jsonl, which --data must hold."""

import argparse
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import PEERS, Timing, measure, ours, parser_for, show
from inputs import cached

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


def dealt(source: Path, every: int) -> Path:
    """A folder with every so-manieth record, in a file for each core."""
    folder, cores = source.with_name(f"{source.stem}-1-in-{every}"), os.cpu_count()
    for core in range(cores):
        with source.open(encoding="utf-8") as lines:
            own = itertools.islice(lines, core * every, None, cores * every)
            cached(folder / f"{core}.jsonl", lambda own=own: (line[:-1] for line in own))
    return folder


class Runs:
    """Each method is a case. A ratio is the other run's time over this one's."""

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self._arguments, self._scratch = arguments, scratch
        self._linux, self._done = arguments.data / "linux.jsonl", {}

    def _ours(self, job: str, source: Path, *flags: object) -> Timing:
        if (key := (job, source, flags)) not in self._done:
            kept = "kept.parquet" if source.suffix == ".parquet" else "kept.jsonl"
            target = self._scratch / (kept if job == "dedup" else "pairs.tsv")
            command = ours(job, "--input", source, *flags, "--output", target)
            self._done[key] = measure(command, self._arguments.runs)
        return self._done[key]

    def _minhash(self, library: str, source: Path, *settings: object) -> Timing:
        bands, rows, ngram, threshold = settings
        flags = library, source, bands, rows, ngram, self._scratch / "theirs.tsv", threshold
        return measure([self._arguments.peer_python, PEERS / "minhash.py", *flags])

    def gaoya(self) -> None:
        peer = self._minhash("gaoya", self._linux, 16, 6, 5, 0.8)
        for job in "join", "dedup":
            _compare(f"exact {job}", self._ours(job, self._linux, *NGRAM), "gaoya", peer)
        lsh = self._ours("join", self._linux, *NGRAM, "--method", "lsh")
        _compare("LSH join", lsh, "gaoya", peer)

    def forms(self) -> None:
        for source, job in itertools.product(
            (zstd_shards(self._linux), as_parquet(self._linux)), ("join", "dedup")
        ):
            plain = self._ours(job, self._linux, *NGRAM)
            _compare(f"{job}, {source.name}", self._ours(job, source, *NGRAM), "one file", plain)

    def thresholds(self) -> None:
        for threshold in 0.7, 0.5:
            lower = self._ours("join", self._linux, *NGRAM, "--threshold", threshold)
            _compare(f"join at {threshold}", lower, "0.8", self._ours("join", self._linux, *NGRAM))

    def identical(self) -> None:
        lsh = self._ours("dedup", self._linux, *NGRAM, "--method", "lsh")
        identical = self._ours("dedup", self._linux, "--method", "identical")
        _compare("dedup, identical", identical, "LSH", lsh)

    def dictionary(self) -> None:
        source = self._arguments.data / "dictionary.jsonl"
        exact = self._ours("join", source, "--ngram", 3, "--threshold", 0.7)
        for library in "gaoya", "rensa":
            peer = self._minhash(library, source, 18, 4, 3, 0.7)
            _compare("dictionary, exact join", exact, library, peer)

    def pipelines(self) -> None:
        part, python = dealt(self._linux, self._arguments.every), self._arguments.peer_python
        exact, name = self._ours("dedup", part, *NGRAM), f"exact dedup, {part.name}"
        tables = self._scratch / "tables"  # its reader of JSON fails on this corpus
        tables.mkdir()
        for file in part.iterdir():
            as_parquet(Path(shutil.copy(file, tables))).with_suffix(".jsonl").unlink()
        command = [python, "-m", "text_dedup.minhash", "--path", "parquet", "--data_dir", tables]
        command += ["--split", "train", "--column", "text", *NGRAM, "--threshold", 0.8]
        command += ["--num_perm", 96, "--b", 16, "--r", 6, "--hash_func", "xxh3", "--hash_bits", 32]
        command += ["--cache_dir", self._scratch / "cache", "--output", self._scratch / "theirs"]
        offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
        _compare(name, exact, "text-dedup", measure(command, **offline))
        stages = PEERS / "datatrove_minhash.py", part, self._scratch / "datatrove"
        _compare(name, exact, "datatrove", measure([python, *stages], **offline))


def _compare(name: str, timing: Timing, other: str, theirs: Timing) -> None:
    show(name, timing, f"{other}: {theirs}", f"{theirs.seconds / timing.seconds:.2f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of ours, to take the median of")
    parser.add_argument("--every", type=int, default=10, help="slow peers get 1 record in so many")
    arguments = parser.parse_args()
    show("Run", "Takes", "Against", "Times as fast")
    show(*["---"] * 4)
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(arguments, Path(folder))
        for case in arguments.only or [name for name in vars(Runs) if name[0] != "_"]:
            getattr(runs, case)()


if __name__ == "__main__":
    main()
