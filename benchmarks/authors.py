"""The job authors against wikiwho_rs, and its agreement with WikiWho and mwreverts.

The results of those two are kept in --data. wikiwho_rs is installed by
`cargo install wikiwho --version 0.3.6 --features cli`.
"""

import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import mwxml
import numpy as np
import pyarrow.parquet as pq
from harness import PEERS, in_turns, measure, ours, parser_for, show
from revisions import EXAMPLE, LARGE, SMALL, repacked

from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of
from beam_ssj.revisions.authorship.tokens import tokenized

PHRASE = 5  # tokens


def peer_result(python: str, script: str, dump: Path) -> Any:
    result = dump.with_suffix(f".{script}.json")
    if not result.exists():
        subprocess.run([python, PEERS / f"{script}.py", dump, result], check=True)
    return json.loads(result.read_text())


class Dispute(NamedTuple):
    earlier: str  # of the two revisions that are named
    is_ours_earlier: bool
    phrases: list[tuple[str, ...]]  # of the final text, around the token


def tokens_in(sentences: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """All the tokens, and how many each sentence has."""
    found = tokenized(sentences)
    return found.spellings.take(found.words).to_pylist(), found.sizes


def phrases_of(words: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(words[at:] for at in range(PHRASE)), strict=False))


def token_agreement(
    tokens: list[dict], edits: list[dict], pages: dict[str, Any], dump: Path
) -> Counter[str]:
    """Of the pages on which WikiWho ends with the same text: it skips what looks like vandalism."""
    turns = {edit["revision_id"]: (edit["timestamp"], int(edit["revision_id"])) for edit in edits}
    by_page, found, disputes = defaultdict(list), Counter[str](), []
    for token in tokens:
        by_page[token["page_id"]].append(token)
    for page_id, own in by_page.items():
        words, theirs = [token["token"] for token in own], pages.get(page_id, {}).get("tokens", [])
        # WikiWho takes a whole phrase of a script without spaces as one token.
        parts, sizes = tokens_in(word for word, _ in theirs)
        origins = np.repeat([origin for _, origin in theirs], sizes).tolist()
        if words != parts:
            found["on other texts"] += len(own)
            continue
        for at, (token, origin) in enumerate(zip(own, origins, strict=True)):
            if token["revision_id"] == origin:
                found["same"] += 1
                continue
            earlier = min(token["revision_id"], origin, key=turns.get)
            around = phrases_of(words[max(0, at - PHRASE + 1) : at + PHRASE])
            disputes.append(Dispute(earlier, earlier != origin, around))
    return found + judged(disputes, dump)


def judged(disputes: list[Dispute], dump: Path) -> Counter[str]:
    """Whether the earlier revision already had the token in a phrase of the final text."""
    by_revision, found = defaultdict(list), Counter[str]()
    for dispute in disputes:
        by_revision[dispute.earlier].append(dispute)
    with dump.open("rb") as stream:
        for revision in chain.from_iterable(mwxml.Dump.from_file(stream)):
            if own := by_revision.get(str(revision.id)):
                sentences = chain.from_iterable(map(sentences_of, paragraphs_of(revision.text)))
                had = set(phrases_of(tokens_in(sentences)[0]))
                for _, is_ours, phrases in own:
                    place = "alone" if had.isdisjoint(phrases) else "in its phrase"
                    found[f"{'ours' if is_ours else 'WikiWho'} earlier, {place}"] += 1
    return found


def revert_agreement(edits: list[dict], reverts: dict[str, Any]) -> Counter[str]:
    found = Counter[str]()
    for edit in edits:
        theirs, is_blank = reverts.get(edit["revision_id"], (None, False))
        if theirs or edit["reverted_by"]:
            found[
                "same" if theirs == edit["reverted_by"] else "blank" if is_blank else "other"
            ] += 1
    return found


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("dumps", type=Path, help=f"the folder of {LARGE} and {SMALL}")
    parser.add_argument("--wikiwho_rs", default="wikiwho-cli", help="its command")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    cases = {"large": LARGE, "chwiki": SMALL}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "rows.parquet")
        start = ours("authors", "--input", EXAMPLE, "--output", output)
        show("start-up", measure(start, arguments.runs))
        for case in arguments.only or cases:
            dump = repacked(arguments.dumps / cases[case], arguments.data)
            job = ours("authors", "--input", dump, "--output", output)
            peer = [arguments.wikiwho_rs, dump, "--quiet", "--output", Path(folder, "theirs.jsonl")]
            timings = in_turns({"authors": job, "wikiwho_rs": peer}, arguments.runs, [dump])
            show(case, *(f"{name} {timing}" for name, timing in timings.items()))
            tokens = pq.read_table(output).to_pylist()
            measure([*job, "--by", "revision"])
            edits = pq.read_table(output).to_pylist()
            wikiwho = peer_result(arguments.peer_python, "wiki_authors", dump)
            reverts = peer_result(arguments.peer_python, "wiki_reverts", dump)
            show("tokens", dict(token_agreement(tokens, edits, wikiwho["pages"], dump)))
            show("reverted revisions", dict(revert_agreement(edits, reverts)))


if __name__ == "__main__":
    main()
