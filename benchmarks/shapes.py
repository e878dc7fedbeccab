"""Inputs that every crawl has, and that cost the square unless something is done about them."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from harness import header, measure, ours, parser_for, read_pairs, show
from inputs import articles_file, cached, vocabulary, zipf_draws

NGRAM = "--ngram", 5
PAIRS_PER_BATCH, PRIME = 100_000, 1_000_003


def _records(texts: Iterator[list[str]]) -> Iterator[str]:
    return (json.dumps({"id": n, "text": " ".join(words)}) for n, words in enumerate(texts))


def templated(pages: int) -> Iterator[list[str]]:
    """One template of 300 words, with one word changed."""
    rng = np.random.default_rng(1)
    template = zipf_draws(rng, vocabulary(30_000), 300)
    for page, place in enumerate(rng.integers(len(template), size=pages).tolist()):
        yield [*template[:place], f"page{page}", *template[place + 1 :]]


def with_header(pages: int) -> Iterator[list[str]]:
    """200 shared words and 100 of its own. One in a hundred nearly repeats the page before."""
    rng, words = np.random.default_rng(1), vocabulary(30_000)
    shared, body = zipf_draws(rng, words, 200), []
    for page in range(pages):
        body = [*body[:-1], "again"] if page % 100 == 1 else zipf_draws(rng, words, 100)
        yield shared + body


def licensed(pages: int) -> Iterator[list[str]]:
    """300 shared words and 20 of its own, so that each matches all the others as a whole."""
    rng, words = np.random.default_rng(1), vocabulary(30_000)
    licence = zipf_draws(rng, words, 300)
    return (licence + zipf_draws(rng, words, 20) for _ in range(pages))


def small_files(folder: Path, files: int) -> Path:
    if not folder.exists():
        rng, words = np.random.default_rng(1), vocabulary(30_000)
        folder.mkdir(parents=True)
        for number in range(files):
            (folder / f"{number}.txt").write_text(" ".join(zipf_draws(rng, words, 20)) + "\n")
    return folder


def one_component(pairs: int, shape: str) -> None:
    """Clusters a star, or a chain whose pairs come in no order, in a budget of 1 GB."""
    import apache_beam as beam
    import pyarrow as pa

    from beam_ssj import pipeline_options
    from beam_ssj.join.transforms.components import cluster_members
    from beam_ssj.steps.batches import Rows
    from beam_ssj.steps.mapping import map_batches

    def batch(start: int) -> Iterator[Rows]:
        lefts = np.arange(start, start + PAIRS_PER_BATCH) * PRIME % pairs
        ends = lefts, lefts + 1 if shape == "chain" else np.full_like(lefts, pairs)
        columns = [pa.array(end).cast(pa.large_string()) for end in ends]
        yield Rows(pa.table(columns, ["left", "right"]))

    def check(members: Rows) -> list[object]:
        if members.table["size"].unique().to_pylist() != [pairs + 1]:
            raise AssertionError("the component came apart")
        return []

    with beam.Pipeline(options=pipeline_options(["--beam_ssj_memory=1G"])) as pipeline:
        starts = pipeline | beam.Create(range(0, pairs, PAIRS_PER_BATCH))
        cluster_members(starts | map_batches(batch)) | map_batches(check)


def crowds(data: Path, make: Callable, count: int, folder: Path) -> dict[str, list[object]]:
    """Gives commands that compare so many pages with as many others."""
    left, right = (
        cached(
            data / f"{make.__name__}-{count}-side-{side}.jsonl",
            lambda side=side: islice(_records(make(2 * count)), side, None, 2),
        )
        for side in (0, 1)
    )
    index = folder / f"index-{make.__name__}-{count}"
    measure(ours("index", "--input", right, "--output", index))
    dedup = ours("dedup", "--input", left, "--output", folder / "kept.jsonl")
    return {
        "--right": [*dedup, "--right", right],
        "--index": [*dedup, "--index", index],
        "--report": [*dedup, "--report", folder / "report.html"],
        "--right and --report": [*dedup, "--right", right, "--report", folder / "report.html"],
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    arguments = parser.parse_args()
    chosen, data = (
        arguments.only or ["template", "header", "files", "crowds", "component", "shards"],
        arguments.data,
    )
    header("Input", "Run", "Takes")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.tsv")

        def pages(make: object, count: int) -> Path:
            return cached(data / f"{make.__name__}-{count}.jsonl", lambda: _records(make(count)))

        for scale in arguments.scales:
            if "template" in chosen:
                source = pages(templated, 20_000 * scale)
                for job, target in ("dedup", out.with_suffix(".jsonl")), ("cluster", out):
                    for method in "prefix", "lsh":
                        flags = *NGRAM, "--method", method, "--output", target
                        timing = measure(ours(job, "--input", source, *flags))
                        show(source.stem, f"{job}, {method}", timing)
            if "header" in chosen:
                source, found = pages(with_header, 50_000 * scale), []
                for method in "prefix", "lsh":
                    flags = *NGRAM, "--method", method, "--output", out
                    timing = measure(ours("--input", source, *flags))
                    found.append(read_pairs(out))
                    show(source.stem, f"join, {method}, {len(found[-1]):,} pairs", timing)
                if found[1] - found[0]:
                    sys.exit("LSH found pairs that the exact join did not")
            if "files" in chosen:
                source = small_files(data / f"files-{20_000 * scale}", 20_000 * scale)
                show(source.name, "join", measure(ours("--input", source, "--output", out)))
            for make in (templated, licensed) if "crowds" in chosen else ():
                for name, command in crowds(data, make, 3000 * scale, Path(folder)).items():
                    pair = f"{3000 * scale:,} {make.__name__} pages a side"
                    show(pair, f"dedup {name}", measure(command))
            for shape in ("star", "chain") if "component" in chosen else ():
                program = f"import shapes; shapes.one_component({10**6 * scale}, {shape!r})"
                paths = os.pathsep.join(sys.path)
                timing = measure([sys.executable, "-c", program], PYTHONPATH=paths)
                show(f"a {shape} of {10**6 * scale:,} pairs", "clustering in 1G", timing)
        for shards in (1, 64, 2048) if "shards" in chosen else ():
            for method in "prefix", "lsh":
                flags = *NGRAM, "--method", method, "--num_shards", shards, "--output", out
                timing = measure(ours("--input", articles_file(data), *flags))
                show("articles", f"join, {method}, {shards:,} shards", timing)


if __name__ == "__main__":
    main()
