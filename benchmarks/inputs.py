"""Seeded inputs. Each is written once, and a file that is already there is used as it is."""

import functools
import json
import math
import string
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def cached(path: Path, make_lines: Callable[[], Iterable[str]]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".unfinished")
        with unfinished.open("w", encoding="utf-8") as out:
            out.writelines(f"{line}\n" for line in make_lines())
        unfinished.rename(path)
    return path


def vocabulary(size: int) -> np.ndarray:
    """Distinct made-up words, the commoner the shorter."""
    rng = np.random.default_rng(0)
    letters = list(string.ascii_lowercase)
    words: dict[str, None] = {}
    while len(words) < size:
        words["".join(rng.choice(letters, 2 + int(np.log(len(words) + 1) / 1.8)))] = None
    return np.array(list(words), object)


@functools.cache
def _zipf_weights(size: int) -> np.ndarray:
    return np.cumsum(1 / np.arange(1, size + 1))


def zipf_numbers(chances: np.ndarray, size: int) -> np.ndarray:
    """Turns even chances from 0 to 1 into numbers below `size`, by Zipf's law."""
    weights = _zipf_weights(size)
    return np.searchsorted(weights, chances * weights[-1])


def zipf_draws(rng: np.random.Generator, words: np.ndarray, count: int) -> list[str]:
    return words[zipf_numbers(rng.random(count), len(words))].tolist()


def _dense(lines: int) -> Iterator[str]:
    rng, words = np.random.default_rng(1), vocabulary(50)
    for size in rng.integers(5, 11, lines):
        yield " ".join(dict.fromkeys(words[rng.integers(50, size=size)]))


def _zipf(lines: int) -> Iterator[str]:
    rng, words = np.random.default_rng(1), vocabulary(30_000)
    sizes = rng.integers(8, 31, lines)
    width = sizes.max()
    drawn = np.full((lines, width), -1, np.int16)  # the words' numbers
    blocks = [slice(start, start + 50_000) for start in range(0, lines, 50_000)]
    for block in blocks:
        numbers = zipf_numbers(rng.random(sizes[block].sum()), len(words))
        drawn[block][np.arange(width) < sizes[block, None]] = numbers
    for line in np.flatnonzero(rng.random(lines) < 0.1)[1:]:
        earlier = rng.integers(line)
        sizes[line] = size = sizes[earlier]
        drawn[line] = drawn[earlier]
        drawn[line, : size - 1] = drawn[earlier, 1:size]
        drawn[line, size - 1] = rng.integers(len(words))
    spelled = pa.array(words)
    for block in blocks:
        places = drawn[block].T.copy()
        is_new = [(each != places[:at]).all(0) & (each >= 0) for at, each in enumerate(places)]
        chosen = np.transpose(is_new)
        offsets = np.concatenate([[0], chosen.sum(1).cumsum()])
        sets = pa.ListArray.from_arrays(offsets, spelled.take(drawn[block][chosen]))
        yield from pc.binary_join(sets, " ").to_pylist()


def sets_file(folder: Path, kind: str, lines: int) -> Path:
    """One set a line.

    dense: 5 to 10 draws from 50 equally likely words, so that no token is rare.
    zipf: 8 to 30 draws by Zipf's law; a tenth of the lines are an earlier one, one word changed.
    """
    make = {"dense": _dense, "zipf": _zipf}[kind]
    return cached(folder / f"{kind}-{lines}.txt", lambda: make(lines))


def _articles(megabytes: int) -> Iterator[str]:
    rng, words = np.random.default_rng(1), vocabulary(100_000)
    earlier: list[list[str]] = []
    written = 0
    while written < megabytes * 10**6:
        if earlier and rng.random() < 0.1:
            article = list(earlier[rng.integers(len(earlier))])
            edits = int(len(article) * rng.uniform(0, 0.03))
            for place, word in zip(
                rng.integers(len(article), size=edits), rng.choice(words, edits), strict=True
            ):
                article[place] = word
        else:
            article = zipf_draws(rng, words, rng.integers(200, 1200))
        earlier.append(article)
        line = json.dumps({"id": len(earlier), "text": " ".join(article)})
        written += len(line) + 1
        yield line


def articles_file(folder: Path, megabytes: int = 200) -> Path:
    """JSON Lines of 200 to 1,200 words. A tenth are earlier ones with up to 3% of words changed."""
    return cached(folder / f"articles-{megabytes}.jsonl", lambda: _articles(megabytes))


def _histories(dump: Path, scale: float) -> Iterator[str]:
    for copy in range(math.ceil(scale)):
        budget = (scale - copy) * dump.stat().st_size
        with dump.open(encoding="utf-8") as lines:
            header = "".join(iter(lines.readline, "  <page>\n"))
            yield "  <page>" if copy else header + "  <page>"
            for line in lines:
                budget -= len(line)
                if line.lstrip().startswith(("<id>", "<parentid>", "<title>")):
                    line = line.replace(">", f">{copy + 10}", 1)
                if line.startswith("  </page>"):
                    break
                yield line[:-1]
                if budget < 0 and line == "    </revision>\n":
                    break
            yield "  </page>"
    yield "</mediawiki>"


def histories_file(folder: Path, dump: Path, scale: float) -> Path:
    """The start of a dump of one page or, above a scale of 1, copies of it under other ids."""
    return cached(folder / f"histories-{scale:g}.xml", lambda: _histories(dump, scale))
