"""An index keeps its rule for lists. format-1-lists was made from TAGS before there were two."""

import json
import shutil
from pathlib import Path

from beam_ssj import Index

TAGS = {"a": ["New York", "Rome", "Oslo"], "b": ["Lima", "New Delhi"]}
SHUFFLED, AS_TEXT = ["Oslo", "Rome", "New York"], "new york, rome, oslo"


def saved(path, rows):
    path.write_text("\n".join(json.dumps({"id": id, "text": text}) for id, text in rows.items()))
    return path


def test_an_earlier_index_of_ready_tokens_goes_on_taking_lists_as_tokens(run, folder):
    shutil.copytree(Path(__file__).parent / "format-1-lists", "old")
    new = saved(folder / "new.jsonl", {"c": SHUFFLED, "d": ["x y", "z"], "e": ["x", "y z"]})
    kept = run("dedup", "--input", new, "--index", "old", "--update", "--output", "-").stdout
    assert [json.loads(line)["id"] for line in kept.splitlines()] == ["d", "e"]
    index = Index("old")
    assert [index.query(each) for each in (SHUFFLED, ["z", "x y"], AS_TEXT)] == [
        [("a", 1.0)],
        [("d", 1.0)],
        [],
    ]


def test_a_new_index_takes_a_list_as_text(run, folder):
    run("index", "--input", saved(folder / "tags.jsonl", TAGS), "--output", "new")
    index = Index("new")
    assert index.query(AS_TEXT) == index.query(TAGS["a"]) == [("a", 1.0)]
    assert index.query(SHUFFLED) == []
