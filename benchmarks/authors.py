"""The job authors against WikiWho and mwreverts. Their results are kept in --data."""

import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import mwxml
import pyarrow.parquet as pq
from harness import PEERS, measure, ours, parser_for, show
from revisions import LARGE, SMALL, repacked

from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of, tokens_of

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
        theirs = [(part, origin) for word, origin in theirs for part in tokens_of(word)]
        if words != [word for word, _ in theirs]:
            found["on other texts"] += len(own)
            continue
        for at, (token, (_, origin)) in enumerate(zip(own, theirs, strict=True)):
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
                had = set(phrases_of(list(chain.from_iterable(map(tokens_of, sentences)))))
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
    arguments = parser.parse_args()
    cases = {"large": LARGE, "chwiki": SMALL}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "rows.parquet")
        for case in arguments.only or cases:
            dump = repacked(arguments.dumps / cases[case], arguments.data)
            job = ours("authors", "--input", dump, "--output", output)
            timing, tokens = measure(job), pq.read_table(output).to_pylist()
            measure([*job, "--by", "revision"])
            edits = pq.read_table(output).to_pylist()
            wikiwho = peer_result(arguments.peer_python, "wiki_authors", dump)
            reverts = peer_result(arguments.peer_python, "wiki_reverts", dump)
            show(case, timing, f"WikiWho {wikiwho['seconds']:.0f} s")
            show("tokens", dict(token_agreement(tokens, edits, wikiwho["pages"], dump)))
            show("reverted revisions", dict(revert_agreement(edits, reverts)))


if __name__ == "__main__":
    main()
