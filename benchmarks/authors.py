"""The job authors against WikiWho and mwreverts. Their results are kept in --data."""

import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from harness import PEERS, measure, ours, parser_for, show
from revisions import LARGE, SMALL, repacked


def peer_result(python: str, script: str, dump: Path) -> Any:
    result = dump.with_suffix(f".{script}.json")
    if not result.exists():
        subprocess.run([python, PEERS / f"{script}.py", dump, result], check=True)
    return json.loads(result.read_text())


def token_agreement(tokens: list[dict], edits: list[dict], pages: dict[str, Any]) -> Counter[str]:
    """Of the pages on which WikiWho ends with the same text: it skips what looks like vandalism."""
    times = {edit["revision_id"]: edit["timestamp"] for edit in edits}
    by_page, found = defaultdict(list), Counter[str]()
    for token in tokens:
        by_page[token["page_id"]].append(token)
    for page_id, own in by_page.items():
        theirs = pages.get(page_id, {}).get("tokens", [])
        if [token["token"] for token in own] != [word for word, _ in theirs]:
            found["on other texts"] += len(own)
            continue
        for token, (_, origin) in zip(own, theirs, strict=True):
            side = "ours earlier" if token["timestamp"] < times[origin] else "ours later"
            found["same" if token["revision_id"] == origin else side] += 1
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
            show("tokens", dict(token_agreement(tokens, edits, wikiwho["pages"])))
            show("reverted revisions", dict(revert_agreement(edits, reverts)))


if __name__ == "__main__":
    main()
