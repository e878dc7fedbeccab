"""A new index gets today's defaults, and one of the last release keeps its own settings."""

import json
import shutil
from pathlib import Path

import pytest

from beam_ssj import Index

pytestmark = pytest.mark.filterwarnings("ignore:.*made with Unicode")

RELEASED = Path(__file__).parent / "format-1"
# As text this is the headline with the id 1. As ready tokens it is nothing like it.
PHRASES = ["Harbour bridge closes", "for repairs", "after winter storm"]


def settings_of(path):
    newest = max(Path(path).glob("versions/*/manifest.json"))
    settings = json.loads(newest.read_text())["index"]["settings"]
    return [settings[name] for name in ("tokenizer", "ngram", "view", "count_boilerplate")]


def saved(name, **texts):
    Path(name).write_text("\n".join(json.dumps({"id": k, "text": t}) for k, t in texts.items()))
    return name


def test_a_released_index_keeps_its_settings_and_takes_lists_as_tokens(run):
    shutil.copytree(RELEASED, "index")
    batch = saved("new.jsonl", phrases=PHRASES, words=" ".join(PHRASES).lower().split())
    kept = run("dedup", "--input", batch, "--index", "index", "--update", "--output", "-").stdout
    assert [json.loads(line)["id"] for line in kept.splitlines()] == ["phrases"]
    assert settings_of("index") == ["words", 2, "tokens", True]
    assert Index("index").query(PHRASES) == [("phrases", 1.0)]


def test_a_new_index_takes_lists_as_text(run):
    run("index", "--input", saved("old.jsonl", phrases=PHRASES), "--output", "index")
    assert settings_of("index") == ["symbols", 5, "content", False]
    assert Index("index").query(" ".join(PHRASES)) == [("phrases", 1.0)]
