"""What --metrics says of a run besides its counters."""

import json
from pathlib import Path

import pytest

from beam_ssj import __version__
from beam_ssj.cli.run_record import _without_secrets
from beam_ssj.main import main

A, B = "the café by the bridge closes for repairs", "night trains return in may"


@pytest.mark.parametrize(
    ("call", "removed"),
    [
        ("dedup --threshold 0.9", {"documents": 1, "characters": len(A)}),
        ("passages --min_words 5", {"documents": 1, "characters": 2 * len(A)}),
        ("decontaminate --against tests.txt", {"documents": 1, "characters": len(B)}),
    ],
)
def test_the_record_of_a_run(folder, call, removed):
    texts = [A, B, A, f"{A}, or so they tell us"] if "passages" in call else [A, B, A]
    Path("in.txt").write_text("\n".join(texts), "utf-8")
    Path("tests.txt").write_text(B)
    flags = "--input in.txt --output out.txt --metrics m.json --s3_secret_access_key hunter2"
    assert main(f"{call} {flags}".split()) == 0
    record = json.loads(written := Path("m.json").read_text())
    assert "hunter2" not in written
    assert (record["version"], record["job"]) == (__version__, call.split()[0])
    assert record["settings"]["output"] == "out.txt"
    assert {"path": "in.txt", "files": 1, "bytes": Path("in.txt").stat().st_size} in record[
        "inputs"
    ]
    assert record["read"] == {"documents": len(texts), "characters": sum(map(len, texts))}
    assert record["removed"] == removed
    left = Path("out.txt").read_text("utf-8").replace("\n", "")
    assert len(left) == record["read"]["characters"] - removed["characters"]


def test_addresses_lose_their_passwords_and_signatures():
    given = {"input": ["https://me:p@ss@example.org/a.csv?signature=1", "hf://datasets/a/b@v1/c?"]}
    assert _without_secrets(given) == {"input": ["https://example.org/a.csv", given["input"][1]]}
