import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from processes import survivors

from beam_ssj.runners.job_server import stop_servers


@pytest.fixture(scope="module", params=["Flink", "Spark"])
def engine(request):
    """An engine's name. A module's tests share its job server."""
    yield request.param
    stop_servers()


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


@pytest.fixture(name="wait_until")
def wait_until_fixture():
    return wait_until


class Task(NamedTuple):
    worker: str
    process: str
    module: str
    import_path: str


class Probe:
    """The other end of probe/sitecustomize.py."""

    def __init__(self, folder):
        shutil.copy(Path(__file__).parent / "probe" / "sitecustomize.py", folder)
        self.environment = {"PYTHONPATH": str(folder), "JOIN_PROBE": str(folder)}
        self.hold, self.fail, self._log = folder / "hold", folder / "fail", folder / "tasks"

    def reset(self):
        self._log.write_text("")
        self.hold.unlink(missing_ok=True)
        self.fail.unlink(missing_ok=True)

    def tasks(self):
        return [Task(*line.split("\t")) for line in self._log.read_text().splitlines()]

    def workers(self):
        return {task.worker for task in self.tasks()}


@pytest.fixture(scope="session")
def shared_probe(tmp_path_factory):
    return Probe(tmp_path_factory.mktemp("probe"))


@pytest.fixture
def probe(shared_probe):
    shared_probe.reset()
    yield shared_probe
    shared_probe.reset()


class Command:
    """The command in a process group, as in a terminal, and with a temporary folder, of its own."""

    def __init__(self, arguments, environment, scratch):
        self._scratch = scratch
        self.process = subprocess.Popen(
            [sys.executable, "-m", "beam_ssj.main", *map(str, arguments)],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"TMPDIR": str(scratch)} | environment,
            start_new_session=True,
            # A shell makes its background jobs, such as a CI run, ignore Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def wait_until(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.stderr.read()

    def finish(self):
        """The exit status and the lines printed. No process or folder of ours may remain."""
        printed = self.process.communicate(timeout=900)[1]
        assert survivors(self._scratch, seconds=10) == []
        assert list(self._scratch.glob("beam_ssj*")) == []
        lines = [line for line in printed.splitlines() if "later runs skip this" not in line]
        return self.process.returncode, lines


@pytest.fixture
def start(folder, tmp_path_factory):
    """Starts the command in `folder`."""
    started = []

    def start(*arguments, **environment):
        started.append(Command(arguments, environment, tmp_path_factory.mktemp("scratch")))
        return started[-1]

    yield start
    for command in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(command.process.pid, signal.SIGKILL)
        command.process.wait()
