"""How many of the source files that `dedup` removes with no flags are true copies.

The judge shares no code with the package. It compares a removed file with its survivor by their
runs of five words, without the opening comments, where a licence stands.
"""

import csv
import json
import re
import tempfile
from pathlib import Path

from harness import header, measure, ours, parser_for, show

UNRELATED, TRUE_COPY = 0.3, 0.8
OPENING_COMMENTS = re.compile(r"(?:\s*(?:/\*.*?\*/|//[^\n]*|#(?:[ !#\t][^\n]*)?\n))*", re.S)


def shingles(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[^\W_]+", text[OPENING_COMMENTS.match(text).end() :].lower())
    return {tuple(words[at : at + 5]) for at in range(max(1, len(words) - 4))}


def judged(corpus: Path, removed: Path) -> list[float]:
    with removed.open(newline="") as lines:
        pairs = [(row["id"], row["kept_id"]) for row in csv.DictReader(lines)]
    wanted = {name for pair in pairs for name in pair}
    with corpus.open("rb") as lines:
        texts = {row["id"]: row["text"] for row in map(json.loads, lines) if row["id"] in wanted}
    sets = ((shingles(texts[one]), shingles(texts[other])) for one, other in pairs)
    return [len(one & other) / len(one | other) for one, other in sets]


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    header("Corpus", "Removed", "Unrelated", "True copies", "Saved from boilerplate")
    with tempfile.TemporaryDirectory() as folder:
        kept, removed, metrics = (Path(folder, name) for name in ("k.jsonl", "r.csv", "m.json"))
        for name in arguments.only or ["javafx"]:
            corpus = arguments.data / f"{name}.jsonl"
            outputs = "--output", kept, "--removed", removed, "--metrics", metrics
            measure(ours("dedup", "--input", corpus, *outputs))
            scores = judged(corpus, removed)
            unrelated = sum(score < UNRELATED for score in scores)
            copies = sum(score >= TRUE_COPY for score in scores)
            saved = json.loads(metrics.read_text())["counters"].get("saved_from_boilerplate", 0)
            show(name, len(scores), unrelated, copies, saved)


if __name__ == "__main__":
    main()
