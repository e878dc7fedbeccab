"""Programs and stored files of the release 0.1.0 keep working.

That release made every file in release-0.1.0/ but the inputs, by the lines of commands.txt.
Never make them again: users have files like them.
"""

import ast
import importlib
import inspect
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import beam_ssj
from beam_ssj.cli.parser import job_parser

RELEASE = Path(__file__).parents[1] / "product" / "release-0.1.0"
SURFACE = (RELEASE / "public_surface.txt").read_text().splitlines()
CALLS = [line for line in SURFACE if " --" not in line]
COMMANDS = (RELEASE / "commands.txt").read_text().splitlines()
# None now stands for these, so that a stored index can supply its own.
DEFAULTS_OF_NONE = {"Deduplicate": {"threshold", "measure", "tokenizer", "ngram"}}


def signature_of(call):
    namespace = {}
    exec(f"def {call}: ...", namespace)
    return inspect.signature(namespace[call.partition("(")[0]])


def positional(signature):
    parameters = signature.parameters.values()
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]


@pytest.mark.parametrize(
    "call", [call for call in CALLS if "(" in call], ids=lambda call: call[:20]
)
def test_every_call_still_means_the_same(call):
    name = call.partition("(")[0]
    public = getattr(beam_ssj, name)
    then, now = signature_of(call), inspect.signature(public)
    assert positional(now)[: len(positional(then))] == positional(then)
    if hasattr(public, "_fields"):  # programs unpack rows
        assert list(public._fields) == list(then.parameters)
    expected = {key: (each.kind, each.default) for key, each in then.parameters.items()}
    expected |= {key: (expected[key][0], None) for key in DEFAULTS_OF_NONE.get(name, ())}
    found = {key: (each.kind, each.default) for key, each in now.parameters.items()}
    assert {key: found.get(key) for key in expected} == expected
    added = [now.parameters[key] for key in found.keys() - expected]
    assert [each.name for each in added if each.default is each.empty] == []


def test_deduplicate_keeps_its_defaults():
    words = "a b c d e f g h i j"
    reordered, at_four_fifths, below = words[::-1], words[:15], "k l m " + words[:17]
    texts = [words, reordered, at_four_fifths, below]
    assert beam_ssj.drop_duplicates(texts, None, None) == [words, below]


@pytest.mark.parametrize("line", [line for line in SURFACE if " --" in line], ids=lambda x: x[:9])
def test_every_job_has_its_flags(line):
    job, *flags = line.split()
    assert set(flags) - set(job_parser(job)._option_string_actions) == set()


def test_the_import_paths_of_its_manual_hold():
    transforms = importlib.import_module("beam_ssj.transforms")
    for name in (call.partition("(")[0] for call in CALLS):
        assert getattr(transforms, name) is getattr(beam_ssj, name)
    assert importlib.import_module("beam_ssj.errors").InputError is beam_ssj.InputError
    assert issubclass(beam_ssj.InputError, ValueError)
    for program in "beam_ssj.main", "beam_ssj.runners.worker_pool":  # both run with python -m
        last = ast.parse(inspect.getsource(importlib.import_module(program))).body[-1]
        assert ast.unparse(last.test) == "__name__ == '__main__'"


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
