"""Every job at two sizes, one ten times the other, under a cap on memory."""

import functools
import json
import resource
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from anchors import FILES, crawl_files
from harness import Timing, header, in_turns, measure, ours, parser_for, show, size_of
from inputs import articles_file, histories_file, sets_file

EXAMPLES = Path(__file__).parent.parent / "examples"
WORDS, QUIZ = EXAMPLES / "words.txt", EXAMPLES / "quiz.jsonl"


class Case(NamedTuple):
    job: str
    corpus: str  # or the name of the case whose output it reads
    output: str
    scale: int  # of the larger run, in benchmark sizes: 1 where ten would break the cap


CASES = {
    "join": Case("join", "zipf", "pairs.tsv", 10),
    "join-shingles": Case("join --ngram 5", "articles", "pairs.tsv", 10),
    "join-lsh": Case("join --ngram 5 --method lsh", "articles", "pairs.tsv", 10),
    "cluster": Case("cluster --ngram 1", "zipf", "clusters.tsv", 10),
    "dedup": Case("dedup --method lsh", "articles", "kept.jsonl", 10),
    "passages": Case("passages", "articles", "cut.jsonl", 10),
    "decontaminate": Case("decontaminate --against_text_field question", "quiz", "clean.jsonl", 10),
    "index": Case("index", "articles", "index/", 10),
    "preprocess": Case("preprocess", "zipf", "sets.txt", 10),
    "lsh": Case("lsh --ngram 5", "articles", "blocks.parquet", 10),
    "evaluate": Case("evaluate --threshold 0.4 --num_hashes 40", "dense", "scores.tsv", 1),
    "sweep": Case("sweep --threshold 0.7 --min_rows 4", "dense", "settings.tsv", 1),
    "generate": Case("generate --top_words 20", "count", "sentences.txt", 10),
    "anchors": Case("anchors", "crawl", "counts.tsv", 10),
    "aggregate": Case("aggregate", "anchors", "merged.tsv", 10),
    "links": Case("links", "crawl", "pages.tsv", 10),
    "edges": Case("edges", "crawl", "edges/", 10),
    "revisions": Case("revisions", "history", "diffs.parquet", 10),
    "reconstruct": Case("reconstruct --output_format parquet", "revisions", "texts/", 10),
    "authors": Case("authors", "history", "authors.tsv", 10),
    "wikilinks": Case("wikilinks", "history", "links.tsv", 10),
}


class Run(NamedTuple):
    timing: Timing
    input_bytes: int
    output_bytes: int
    comparisons: int
    shuffled_bytes: int


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--wat", type=Path, help="a real WAT file, to make the crawl from")
    parser.add_argument("--dump", type=Path, help="a plain XML history, to make the others from")
    parser.add_argument("--gigabytes", type=float, default=20, help="the cap (default: 20)")
    parser.add_argument("--scale", type=int, help="of every larger run, in benchmark sizes")
    arguments = parser.parse_args()
    data, cap = arguments.data, int(arguments.gigabytes * 10**9)
    corpora: dict[str, Callable[[float], list[object]]] = {
        "zipf": lambda scale: [sets_file(data, "zipf", round(2_000_000 * scale))],
        "dense": lambda scale: [sets_file(data, "dense", round(100_000 * scale))],
        "articles": lambda scale: [articles_file(data, round(200 * scale))],
        "quiz": lambda scale: [*corpora["articles"](scale), "--against", QUIZ],
        "crawl": lambda scale: [*crawl_files(data, arguments.wat, round(FILES * scale))],
        "history": lambda scale: [histories_file(data, arguments.dump, scale)],
    }
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    with tempfile.TemporaryDirectory() as folder:
        metrics = Path(folder, "metrics.json")

        def output_of(name: str, scale: float) -> str:
            return f"{folder}/{name}-{scale}-{CASES[name].output}"

        def larger_scale(name: str) -> int:
            return arguments.scale or CASES[name].scale

        @functools.cache
        def run(name: str, scale: float) -> Run:
            job, corpus, _, _ = CASES[name]
            if corpus == "count":
                given = ["--words", WORDS, "--count", round(1_000_000 * scale)]
            elif corpus in corpora:
                given = ["--input", *corpora[corpus](scale)]
            else:
                run(corpus, scale)
                given = ["--input", Path(output_of(corpus, scale))]
            output = output_of(name, scale)
            command = ours(*job.split(), *given, "--output", output, "--metrics", metrics)
            sources = [each for each in given if isinstance(each, Path)]
            # Of three runs the first, which may compile kernels, is not the median.
            runs = 3 if scale < larger_scale(name) else 1
            timing = in_turns({name: command}, runs, sources, [Path(output)])[name]
            counters, distributions, *_ = json.loads(metrics.read_text()).values()
            work = counters.get("comparisons", 0), distributions["shuffled_bytes"]["sum"]
            return Run(timing, size_of(*sources), size_of(Path(output)), *work)

        tiny = "--input", sets_file(data, "dense", 10), "--output", Path(folder, "tiny.tsv")
        print(f"Start-up, which every figure includes: {measure(ours(*tiny), runs=3)}")
        ratios = "Bytes in and out", "Comparisons", "Time", "Memory"
        header("Job", "Input", "Smaller", "Larger", *ratios, "Shuffled")
        for name in arguments.only or CASES:
            scale = larger_scale(name)
            show_growth(name, run(name, scale / 10), run(name, scale))


def show_growth(name: str, small: Run, large: Run) -> None:
    def growth(figure: Callable[[Run], float]) -> str:
        return f"×{figure(large) / figure(small):.1f}" if figure(small) > 0 else ""

    show(
        f"`{CASES[name].job}`",
        f"{large.input_bytes / 10**6:,.0f} MB",
        small.timing,
        large.timing,
        growth(lambda run: run.input_bytes + run.output_bytes),
        growth(lambda run: run.comparisons),
        growth(lambda run: run.timing.seconds),
        growth(lambda run: run.timing.megabytes),
        f"{large.shuffled_bytes / 10**6:,.0f} MB",
    )


if __name__ == "__main__":
    main()
