"""The stored index: building it, a batch against it, and single queries against datasketch.

The corpus and its next release are JSON Lines with `id` and `text`. The batch is 1% of the corpus's
size, drawn from the next release.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import PEERS, Timing, header, in_turns, measure, ours, parser_for, show, size_of
from inputs import articles_file, cached

from beam_ssj.main import main as run

# The defaults of `index`, which `join --right` must be told to give the same pairs.
RULE = "--tokenizer", "symbols", "--ngram", 5, "--threshold", 0.8
CASES = "build", "batch", "query", "equal", "updates", "growth"
UPDATES = 50


def drawn(corpus: Path, size: int, start: int = 0) -> Iterator[str]:
    """Lines at even steps, of about this many bytes, under ids of their own."""
    with corpus.open() as lines:
        for line in itertools.islice(lines, start, None, corpus.stat().st_size // size):
            record = json.loads(line)
            yield json.dumps({"id": f"new-{record['id']}", "text": record["text"]})


def join(batch: Path, other: Path, output: Path) -> list[object]:
    files = "--output", output, "--metrics", output.with_suffix(".json")
    return ours(
        "join", "--input", batch, "--index" if other.is_dir() else "--right", other, *RULE, *files
    )


def both(one: list[object], other: list[object], runs: int = 5) -> list[Timing]:
    return list(in_turns({"one": one, "other": other}, runs).values())


def compare(work: str, took: Timing, other: str, against: Timing) -> None:
    show(work, took, f"{other}, {against}", f"{took.seconds / against.seconds:.2f}")


def require_same(one: Path, other: Path) -> None:
    if one.read_bytes() != other.read_bytes():
        sys.exit(f"{one} and {other} differ")


def build(corpus: Path, index: Path) -> Timing:
    shutil.rmtree(index, ignore_errors=True)
    return measure(ours("index", "--input", corpus, *RULE, "--output", index))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--corpus", type=Path, help="default: linux.jsonl in --data")
    parser.add_argument("--next", type=Path, help="default: linux-next.jsonl in --data")
    parser.add_argument(
        "--articles", type=int, default=140, help="MB of the smaller made-up corpus"
    )
    arguments = parser.parse_args()
    chosen, data = arguments.only or CASES, arguments.data
    corpus = arguments.corpus or data / "linux.jsonl"
    arguments.next = arguments.next or data / "linux-next.jsonl"
    share, index = corpus.stat().st_size // 100, data / f"{corpus.stem}.index"
    batch = cached(data / f"{corpus.stem}-batch.jsonl", lambda: drawn(arguments.next, share))
    header("Work", "Takes", "Against", "Ratio")
    with tempfile.TemporaryDirectory(dir=data) as folder:
        pairs, theirs = Path(folder, "pairs.tsv"), Path(folder, "theirs.tsv")
        if "build" in chosen:
            itself = measure(ours("join", "--input", corpus, *RULE, "--output", pairs))
            compare("building", build(corpus, index), "the self-join", itself)
            with corpus.open() as lines:
                text = sum(len(json.loads(line)["text"].encode()) for line in lines)
            size = size_of(index)
            show(
                "its size",
                f"{size // 10**6:,} MB",
                f"the text, {text // 10**6:,} MB",
                f"{size / text:.2f}",
            )
        elif not index.exists() and set(chosen) != {"growth"}:
            build(corpus, index)
        if "batch" in chosen:
            took, right = both(join(batch, index, pairs), join(batch, corpus, theirs))
            require_same(pairs, theirs)
            compare("a batch of 1%", took, "`--right`", right)
            read = json.loads(pairs.with_suffix(".json").read_text())["counters"][
                "index_bytes_read"
            ]
            show(
                "what it reads", f"{read // 10**6} MB", "the index", f"{read / size_of(index):.2f}"
            )
        if "query" in chosen:
            command = [arguments.peer_python, PEERS / "index_queries.py", index, batch]
            exact, sketch = map(float, subprocess.check_output(command).split())
            show(
                "`Index.query`, 4 kB",
                f"{exact:.2f} ms",
                f"datasketch, {sketch:.2f} ms",
                f"{exact / sketch:.2f}",
            )
        if "equal" in chosen:
            took, right = both(
                join(arguments.next, index, pairs), join(arguments.next, corpus, theirs), 1
            )
            compare("all of the next release", took, "`--right`", right)
            require_same(pairs, theirs)
        if "updates" in chosen:
            updated = data / f"{corpus.stem}-updated.index"
            if not updated.exists():
                update_often(
                    shutil.copytree(index, Path(folder, "copy"), copy_function=os.link),
                    arguments.next,
                    share,
                ).rename(updated)
            took, before = both(join(batch, updated, pairs), join(batch, index, pairs))
            compare(f"the batch, after {UPDATES} updates of 1%", took, "before", before)
        if "growth" in chosen:
            growth(data, arguments.articles, pairs)


def update_often(index: Path, source: Path, size: int) -> Path:
    update = index.with_name("update.jsonl")
    for number in range(1, UPDATES + 1):
        update.write_text("\n".join(drawn(source, size, number)))
        if run(["index", f"--input={update}", f"--output={index}", "--update"]):
            sys.exit("an update failed")
    return index


def growth(data: Path, megabytes: int, pairs: Path) -> None:
    """The smaller corpus is the start of the larger, and the batch a tenth of it."""
    corpora = [articles_file(data, size) for size in (megabytes, 10 * megabytes)]
    batch = cached(
        data / f"articles-{megabytes}-batch.jsonl", lambda: drawn(corpora[0], megabytes * 10**5)
    )
    for corpus in corpora:
        if not corpus.with_suffix(".index").exists():
            build(corpus, corpus.with_suffix(".index"))
    small, large = both(*(join(batch, each.with_suffix(".index"), pairs) for each in corpora))
    compare(f"a batch against {10 * megabytes:,} MB of articles", large, f"{megabytes} MB", small)


if __name__ == "__main__":
    main()
