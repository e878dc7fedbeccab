"""`dedup` of a hundred million short made-up documents under a memory budget, against a tenth."""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from harness import header, ours, parser_for, show, size_of
from inputs import vocabulary, zipf_numbers

PER_FILE, PER_BLOCK, COPY_EVERY = 1_000_000, 50_000, 10
SHORTEST, LONGEST = 14, 24  # From 13 words on, two texts that differ in the last are duplicates.
WORDS, QUANTILE_BITS = 30_000, 22
SECONDS_BETWEEN_LOOKS = 0.5


def _hashed(numbers: np.ndarray) -> np.ndarray:
    """The finalizer of SplitMix64. Any file can thus make the words of any document again."""
    mixed = (numbers ^ numbers >> 30) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB
    return mixed ^ mixed >> 31


def _lines(first: int, words: pa.Array, by_quantile: np.ndarray) -> pa.Buffer:
    """Every tenth document is an earlier one, from anywhere, with its last word drawn again."""
    ids = np.arange(first, first + PER_BLOCK, dtype=np.uint64)
    earlier = _hashed(~ids) % np.maximum(ids, 1)
    earlier -= earlier % COPY_EVERY == COPY_EVERY - 1
    originals = np.where(ids % COPY_EVERY == COPY_EVERY - 1, earlier, ids)
    sizes = (SHORTEST + _hashed(originals << 5 | 31) % (LONGEST - SHORTEST + 1)).astype(np.int64)
    places = np.arange(LONGEST, dtype=np.uint64)
    seeds, ends = (originals[:, None] << 5 | places)[places < sizes[:, None]], sizes.cumsum()
    seeds[ends - 1] = ids << 5 | 30
    drawn = words.take(by_quantile[_hashed(seeds) >> 64 - QUANTILE_BITS])
    texts = pc.binary_join(pa.ListArray.from_arrays(np.append(0, ends), drawn), " ")
    numbers = pa.array(ids).cast(pa.string())
    lines = pc.binary_join_element_wise('{"id":', numbers, ',"text":"', texts, '"}\n', "")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def short_documents(folder: Path, files: int) -> list[Path]:
    """JSON Lines of 14 to 24 words by Zipf's law, a million to a file."""
    folder.mkdir(parents=True, exist_ok=True)
    words = pa.array(vocabulary(WORDS))
    by_quantile = zipf_numbers(np.arange(1 << QUANTILE_BITS) / (1 << QUANTILE_BITS), WORDS)
    by_quantile = by_quantile.astype(np.int16)
    paths = [folder / f"{number:04}.jsonl" for number in range(files)]
    for number, path in enumerate(paths):
        if not path.exists():
            with (unfinished := path.with_suffix(".unfinished")).open("wb") as out:
                for first in range(number * PER_FILE, (number + 1) * PER_FILE, PER_BLOCK):
                    out.write(_lines(first, words, by_quantile))
            unfinished.rename(path)
    return paths


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    memory_bytes: int  # the peak of all processes together, with each shared page counted once
    disk_bytes: int  # the peak of the temporary files


def _in_use(run: psutil.Process, temporary: Path) -> tuple[int, int]:
    """Temporary files may have no name, so those that a process has open count too."""
    memory, files, blocks = 0, list(temporary.rglob("*")), {}
    for process in run, *run.children(recursive=True):
        with suppress(psutil.Error, OSError):  # It may have just ended.
            memory += process.memory_full_info().pss
            for link in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(OSError):
                    files += [link] * link.readlink().is_relative_to(temporary)
    for file in files:
        with suppress(OSError):
            status = file.stat()
            blocks[status.st_ino] = status.st_blocks
    return memory, 512 * sum(blocks.values())


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def watched(command: list[object], temporary: Path) -> Usage:
    """Runs the command, on Linux, and looks at it twice a second."""
    started, before, peaks = time.perf_counter(), _processor_seconds(), (0, 0)
    environment = os.environ | {"TMPDIR": str(temporary)}
    with psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            peaks = tuple(map(max, peaks, _in_use(run, temporary)))
            time.sleep(SECONDS_BETWEEN_LOOKS)
    if run.returncode:
        sys.exit(f"{command} failed")
    return Usage(time.perf_counter() - started, _processor_seconds() - before, *peaks)


def _run(sources: list[Path], scratch: Path, arguments: argparse.Namespace) -> tuple[Usage, int]:
    """Gives what the run took and the bytes that it shuffled, if it removed the planted copies."""
    temporary, kept, metrics = scratch / "temporary", scratch / "kept", scratch / "metrics.json"
    temporary.mkdir(exist_ok=True)
    flags = "--output", f"{kept}/", "--memory", arguments.memory, "--temp_location", temporary
    usage = watched(ours("dedup", "--input", *sources, *flags, "--metrics", metrics), temporary)
    shutil.rmtree(kept)
    found = json.loads(metrics.read_text())
    if (removed := found["counters"]["removed"]) != len(sources) * PER_FILE // COPY_EVERY:
        sys.exit(f"{removed:,} documents were removed, and not one in {COPY_EVERY}")
    return usage, found["distributions"]["shuffled_bytes"]["sum"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 100], help="of documents")
    parser.add_argument("--memory", default="8G", help="default: %(default)s")
    arguments, first = parser.parse_args(), None
    header(
        "Documents", "Input", "Takes", "Times the first", "Processor", "Memory", "Shuffled", "Disk"
    )
    for millions in arguments.millions:
        sources = short_documents(arguments.data / "short", millions)
        with tempfile.TemporaryDirectory(dir=arguments.data) as folder:
            usage, shuffled = _run(sources, Path(folder).resolve(), arguments)
        first = first or usage
        sizes = size_of(*sources), usage.memory_bytes, shuffled, usage.disk_bytes
        read, *held = (f"{size / 1e9:.2f} GB" for size in sizes)
        times = f"{usage.seconds:.0f} s", f"{usage.seconds / first.seconds:.1f}"
        show(f"{millions} million", read, *times, f"{usage.processor_seconds:.0f} s", *held)


if __name__ == "__main__":
    main()
