"""`passages` and `decontaminate` against their yardsticks and peers.

It needs linux.jsonl in --data. docs/benchmarks.md says how to install the peers.
"""

import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import OFFLINE, PEERS, header, in_turns, measure, ours, parser_for, show
from inputs import cached, vocabulary, zipf_draws
from isal import igzip

PEER_SHARDS, ITEMS, PLANTED = 8, 100_000, 335


def shards_of(corpus: Path, count: int, every: int = 1) -> Path:
    """Every so-manieth record, in gzipped files with a README among them."""
    folder = corpus.with_name(f"{corpus.stem}-{count}-{every}") / "documents"  # for Dolma
    if not (readme := folder / "README.md").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with corpus.open("rb") as lines:
            for number in range(count):
                some = lines.readlines(corpus.stat().st_size // count + 1)
                with igzip.open(folder / f"shard-{number:02}.jsonl.gz", "wb") as shard:
                    shard.writelines(some[::every])
        readme.write_text(f"# {corpus.stem} in {count} shards\n")
    return folder


def item_lines(corpus: Path) -> Iterator[str]:
    """Items of 5 to 100 words: made up, but for some that are taken from the corpus."""
    rng, words = np.random.default_rng(1), vocabulary(30_000)
    with corpus.open() as lines:
        texts = (json.loads(line)["text"] for line in itertools.islice(lines, 0, None, 25))
        found = (each for text in texts if len(each := re.findall(r"[^\W_]+", text)) > 400)
        sources = list(itertools.islice(found, PLANTED))
    sizes = rng.integers(5, 101, ITEMS).tolist()
    drawn = iter(zipf_draws(rng, words, sum(sizes)))
    for number, size in enumerate(sizes):
        if number < len(sources):
            name, text = f"planted-{number}", sources[number][250 : 250 + size]
        else:
            name, text = f"made-up-{number}", list(itertools.islice(drawn, size))
        yield json.dumps({"id": name, "text": " ".join(text)})


def planted_in(removed: Path) -> int:
    return len(set(re.findall(r"\tplanted-\d+\t", removed.read_text())))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--corpus", default="linux", help="the name of a .jsonl file in --data")
    parser.add_argument("--every", type=int, default=10, help="peers get one document in so many")
    parser.add_argument("--runs", type=int, default=3, help="on the whole corpus, for a median")
    arguments = parser.parse_args()
    corpus, python = arguments.data / f"{arguments.corpus}.jsonl", arguments.peer_python
    tests = cached(arguments.data / f"{corpus.stem}-items.jsonl", lambda: item_lines(corpus))
    scratch = Path(tempfile.mkdtemp())
    part = shards_of(corpus, PEER_SHARDS, arguments.every)
    files, kept, removed = sorted(part.glob("*.gz")), scratch / "kept.jsonl", scratch / "hits.tsv"
    lsh, against = ["--method", "lsh", "--ngram", 5], ["--against", tests]

    def whole(job: str, *more: object, output: Path = kept) -> list[object]:
        return ours(job, "--input", corpus, "--output", output, *more)

    def mirrored(job: str, source: Path, target: str, *more: object) -> list[object]:
        return ours(job, "--input", source, "--output", f"{scratch / target}/", "--mirror", *more)

    runs = {
        "dedup-lsh": whole("dedup", *lsh),
        "passages": whole("passages"),
        "passages-line": whole("passages", "--unit", "line"),
        "join-lsh": whole("join", *lsh, output=scratch / "pairs.tsv"),
        "decontaminate": whole("decontaminate", *against, "--removed", removed),
        "part-words": mirrored("passages", part, "words"),
        "dolma-words": [python, PEERS / "dolma_deduper.py", part, 50],
        "part-lines": mirrored("passages", part, "lines", "--unit", "line"),
        "dolma-lines": [python, PEERS / "dolma_deduper.py", part],
        "part-13": mirrored("decontaminate", part, "13", *against, "--ngram", 13, "--any"),
        "lm-eval": [python, PEERS / "lm_eval_ngrams.py", tests, *files],
    }
    header("Run", "Takes", "Checked")
    try:
        os.environ.update(OFFLINE, HF_HOME=str(scratch / "hf"))
        chosen = {name: runs[name] for name in arguments.only or runs}
        on_whole = {name: command for name, command in chosen.items() if corpus in command}
        timings = in_turns(on_whole, arguments.runs, [corpus], [kept])
        for name, command in chosen.items():
            timing, checked = timings.get(name) or measure(command), ""
            if name == "decontaminate":
                checked = f"{planted_in(removed)} of {PLANTED} planted items found"
            show(name, timing, checked)
    finally:
        shutil.rmtree(scratch)
        shutil.rmtree(part.with_name("attributes"), ignore_errors=True)  # Dolma's output


if __name__ == "__main__":
    main()
