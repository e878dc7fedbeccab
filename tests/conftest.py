import json
import logging
import os
import re
import shutil
import signal
from pathlib import Path
from typing import NamedTuple

import pytest

# The cloud clients, which Beam imports if they are installed, would probe for a metadata server.
os.environ |= {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true"}

from apache_beam.runners.portability.prism_runner import PrismJobServer
from apache_beam.testing.test_pipeline import TestPipeline
from apache_beam.transforms import userstate
from job_commands import COMMANDS, Commands

from beam_ssj.cli.job_table import DEFAULT_JOB, JOBS
from beam_ssj.cli.parser import job_parser
from beam_ssj.main import main
from beam_ssj.runners.internals.argument_parsers import flags_of
from beam_ssj.runners.internals.beam_flags import beam_parser
from beam_ssj.steps.transform import Step

REPOSITORY = Path(__file__).parent.parent
DATA = Path(os.environ.get("BEAM_SSJ_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
PRISM = os.environ.get("BEAM_SSJ_TEST_PRISM")

# Or a busy machine would add lines to what a test expects to be printed.
os.environ["BEAM_SSJ_PROGRESS_SECONDS"] = "3600"

# A shell's background job ignores Ctrl-C, and so would the processes that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _prism_binary(_server):
    if not PRISM:
        raise FileNotFoundError("the tests download no Prism")
    return PRISM


# A plain `beam.Pipeline()` then runs on that binary, or falls back to the in-process runner.
PrismJobServer._get_executable_path = _prism_binary
# Beam logs Prism's end at exit, when pytest has closed the stream.
logging.getLogger("apache_beam.utils.subprocess_server").setLevel(logging.ERROR)


def _specs_by_class(step, search=userstate.get_dofn_specs, known={}):  # noqa: B006
    if not isinstance(step, Step):
        return search(step)
    return known.get(type(step)) or known.setdefault(type(step), search(step))


# Half of a tiny pipeline's time goes into Beam searching each step for state, eight times over,
# and into argparse looking for translations. The tests run thousands of such pipelines.
userstate.get_dofn_specs = _specs_by_class
os.environ["LANGUAGE"] = "C"


def pytest_addoption(parser):
    parser.addoption(
        "--take_turns",
        action="store_true",
        help="run each of job_commands.py on only Flink or Spark, and a third as templates",
    )


def pytest_collection_modifyitems(config, items):
    def is_others_turn(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        if "case" not in given:
            return False
        if "engine" in given:
            return given["engine"] != ("Flink", "Spark")[list(COMMANDS).index(given["case"]) % 2]
        return "template" in item.fixturenames and list(COMMANDS).index(given["case"]) % 3 > 0

    if config.getoption("take_turns"):
        config.hook.pytest_deselected(items=list(filter(is_others_turn, items)))
        items[:] = [item for item in items if not is_others_turn(item)]


@pytest.fixture
def pipeline():
    return TestPipeline(runner="PrismRunner" if PRISM else "FnApiRunner", argv=[])


@pytest.fixture(scope="session")
def commands(data, tmp_path_factory):
    return Commands(data, tmp_path_factory.mktemp("commands"))


@pytest.fixture(scope="session")
def data():
    """The folder of public test files, which are not part of the project."""
    if not DATA.is_dir():
        stop = pytest.fail if os.environ.get("BEAM_SSJ_REQUIRE_TEST_DATA") else pytest.skip
        stop(f"the public test files are not in {DATA}; BEAM_SSJ_TEST_DATA names their folder")
    return DATA.resolve()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


class Outcome(NamedTuple):
    counters: dict
    distributions: dict
    stdout: str
    stderr: str

    @property
    def rows(self):
        """The cells of the TSV on standard output, without its header."""
        return [line.split("\t") for line in self.stdout.splitlines()[1:]]


@pytest.fixture
def run(folder, capfd):
    """Runs the command, which must succeed, in this process and in `folder`."""

    def run(*arguments):
        metrics = folder.parent / "metrics.json"
        status = main([*map(str, arguments), "--metrics", str(metrics)])
        printed = capfd.readouterr()
        assert status == 0, printed.err
        found = json.loads(metrics.read_text())
        return Outcome(found["counters"], found["distributions"], *printed)

    return run


def _flags_that_the_job_lacks(message, arguments):
    """Advice must name no flag that would be refused in its turn."""
    typed = {word.partition("=")[0] for word in arguments}
    job = next((word for word in arguments[:1] if word in JOBS), DEFAULT_JOB)
    known = flags_of(job_parser(job)) | flags_of(beam_parser())
    named = set(re.findall(r"(?<![\w-])--[a-z]\w*[a-z]\b", message)) - typed - set(known)
    return {flag for flag in named if f"did you mean {flag}" not in message and flag != "--job"}


@pytest.fixture
def refused(folder, capfd):
    """Runs the command, which must end with status 2 and change no file, and gives its one line."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    def refused(*arguments):
        before = contents()
        status = main(list(map(str, arguments)))
        message = capfd.readouterr().err
        assert (status, message.count("\n")) == (2, 1), message
        assert contents() == before
        assert _flags_that_the_job_lacks(message, list(map(str, arguments))) == set()
        return message

    return refused


@pytest.fixture
def checkout(folder):
    """A working folder with the project's examples, as a reader of the manual has."""
    for name in "examples", "transforms":
        shutil.copytree(REPOSITORY / name, folder / name)
    return folder
