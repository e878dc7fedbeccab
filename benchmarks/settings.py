"""What the n-gram, threshold and tokenizer do to the answers: the tables of docs/settings.md."""

import gzip
import json
from pathlib import Path

import apache_beam as beam
from harness import parser_for, show

from beam_ssj import (
    GoldScore,
    MatchRecords,
    ReadDocuments,
    ScorePairs,
    SimilarityJoin,
    Tokenize,
    find_pairs,
    pipeline_options,
)

THRESHOLDS = 0.7, 0.8, 0.9
TABLES = {  # left, right, gold, separator
    "DBLP-ACM": ("DBLP2.csv", "ACM.csv", "DBLP-ACM_perfectMapping.csv", ","),
    "Amazon-Google": (*(f"amazon-google/{name}.csv" for name in ("amazon", "gp", "gt")), "#"),
}


def news(path: Path) -> None:
    """Headlines are not compared, so they are a second opinion on whether a pair is one story."""
    with gzip.open(path, "rt") as lines:
        articles = [json.loads(line) for line in lines]
    texts = [article["text"] or "" for article in articles]
    titles = [set((article["title"] or "").lower().split()) for article in articles]

    def have_other_headlines(pair: dict) -> bool:
        left, right = titles[pair["left"]], titles[pair["right"]]
        return 2 * len(left & right) < len(left | right)

    show("--ngram", *THRESHOLDS)
    for ngram in 1, 2, 3, 5, 8:
        found, cells = find_pairs(texts, THRESHOLDS[0], ngram=ngram).to_pylist(), []
        for threshold in THRESHOLDS:
            pairs = [pair for pair in found if pair["similarity"] >= threshold]
            cells.append(f"{len(pairs):,} ({sum(map(have_other_headlines, pairs)):,})")
        show(ngram, *cells)


def records(folder: Path) -> None:
    """One to one, with the threshold that suits each method and table best."""
    join = {"threshold": 0.2, "measure": "cosine", "one_to_one": True}
    methods = {
        "words": lambda: Tokenize() | SimilarityJoin(**join),
        "3 characters": lambda: Tokenize("chars", ngram=3) | SimilarityJoin(**join),
        "match": lambda: MatchRecords(threshold=0.1, one_to_one=True),
    }
    for name, (left, right, gold, separator) in TABLES.items():
        for method, transform in methods.items():
            with beam.Pipeline(options=pipeline_options()) as pipeline:
                sides = {
                    side: pipeline
                    | side >> ReadDocuments(folder / file, text_field="*", delimiter=separator)
                    for side, file in (("left", left), ("right", right))
                }
                pairs = sides | "Pairs" >> transform()
                score = {"pairs": pairs, **sides} | ScorePairs(folder / gold, delimiter=separator)
                score | beam.Map(_show_score, name, method)


def _show_score(score: GoldScore, *names: str) -> None:
    show(*names, f"{score.best_f1:.2f} at {score.best_threshold:.2f}")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--news", type=Path, help="Reuters-21578, as .jsonl.gz with title and text")
    parser.add_argument("--records", type=Path, help="the folder of the public tables")
    arguments = parser.parse_args()
    if arguments.news:
        news(arguments.news)
    if arguments.records:
        records(arguments.records)
