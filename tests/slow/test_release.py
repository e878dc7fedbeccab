"""Files that users stored with the release 0.1.0 still open.

That release made every file in release-0.1.0/ but the inputs, by the lines of commands.txt.
Never make them again: users have files like them.
"""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

RELEASE = Path(__file__).parents[1] / "product" / "release-0.1.0"
COMMANDS = (RELEASE / "commands.txt").read_text().splitlines()


def content(path):
    return pq.read_table(path).to_pylist() if path.suffix == ".parquet" else path.read_bytes()


@pytest.mark.parametrize("command", COMMANDS, ids=lambda line: line.split("--output ")[1][:20])
def test_a_command_reads_the_stored_files_and_writes_the_same(folder, run, command):
    words = command.split()
    written = [
        words[at + 1] for at, w in enumerate(words) if w in ("--output", "--save_frequencies")
    ]
    shutil.copytree(RELEASE, folder, ignore=shutil.ignore_patterns(*written), dirs_exist_ok=True)
    run(*words)
    for name in written:
        assert content(folder / name) == content(RELEASE / name), name
