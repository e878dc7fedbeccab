"""`dedup` of a hundred million short made-up documents under a memory budget, against a tenth."""

import json
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from harness import Timing, header, measure, ours, parser_for, show, size_of
from inputs import vocabulary, zipf_numbers

PER_FILE, PER_BLOCK, COPY_EVERY = 1_000_000, 50_000, 10
SHORTEST, LONGEST = 14, 24  # From 13 words on, two texts that differ in the last are duplicates.
WORDS, QUANTILE_BITS = 30_000, 22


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


@contextmanager
def watching_disk(folder: Path) -> Iterator[list[int]]:
    """Lists the bytes of the files in the folder that our processes have open, once a second.

    A run's temporary files have no names, so this is the only way to see them.
    """
    sizes, ended = [0], threading.Event()

    def watch() -> None:
        while not ended.wait(1):
            blocks = {}
            for process in psutil.Process().children(recursive=True):
                with suppress(OSError):  # It may have just ended, or closed a file.
                    for link in Path(f"/proc/{process.pid}/fd").iterdir():
                        if link.readlink().is_relative_to(folder):
                            blocks[link.stat().st_ino] = link.stat().st_blocks
            sizes.append(512 * sum(blocks.values()))

    threading.Thread(target=watch).start()
    try:
        yield sizes
    finally:
        ended.set()


def dedup(sources: list[Path], scratch: Path, memory: str) -> tuple[Timing, int, int]:
    """Gives the timing, the shuffled bytes and the peak of temporary files, if the run is right."""
    temporary, metrics = scratch / "temporary", scratch / "metrics.json"
    flags = "--output", f"{scratch}/kept/", "--temp_location", temporary, "--metrics", metrics
    with watching_disk(temporary) as sizes:
        timing = measure(ours("dedup", "--input", *sources, "--memory", memory, *flags))
    found = json.loads(metrics.read_text())
    if (removed := found["counters"]["removed"]) != len(sources) * PER_FILE // COPY_EVERY:
        sys.exit(f"{removed:,} documents were removed, and not one in {COPY_EVERY}")
    return timing, found["distributions"]["shuffled_bytes"]["sum"], max(sizes)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 100], help="of documents")
    parser.add_argument("--memory", default="8G", help="default: %(default)s")
    arguments, first = parser.parse_args(), None
    header("Documents", "Input", "Takes", "Times the first", "Processor", "Shuffled", "On disk")
    for millions in arguments.millions:
        sources = short_documents(arguments.data / "short", millions)
        with tempfile.TemporaryDirectory(dir=arguments.data) as folder:
            timing, *sizes = dedup(sources, Path(folder).resolve(), arguments.memory)
        first = first or timing
        read, *held = (f"{size / 1e9:.2f} GB" for size in (size_of(*sources), *sizes))
        ratio, processor = timing.seconds / first.seconds, f"{timing.processor_seconds:.0f} s"
        show(f"{millions} million", read, timing, f"{ratio:.1f}", processor, *held)


if __name__ == "__main__":
    main()
