"""However the command ends on an embedded engine, it says little and leaves nothing running."""

import os
import signal

import psutil
import pytest
from processes import listening_addresses, open_to_the_network

pytestmark = pytest.mark.engines


@pytest.fixture
def job(engine, folder):
    (folder / "in.csv").write_text("id,text\n1,a b\n2,b a\n")
    return "--input", "in.csv", "--output", "out.tsv", f"--runner={engine}Runner"


def test_a_run_listens_on_loopback_alone_and_prints_only_the_summary(start, job, probe):
    probe.hold.touch()
    command = start(*job, **probe.environment)
    command.wait_until(probe.tasks)
    listeners = listening_addresses(psutil.Process(command.process.pid))
    assert len(listeners) >= 9  # two of the job server, six for a worker, and the worker pool
    assert open_to_the_network(listeners) == []
    probe.hold.unlink()
    status, (headline, *counters) = command.finish()
    assert (status, headline[:13]) == (0, "join: done in")
    assert dict(map(str.split, counters))["pairs"] == "1"


def test_a_broken_row_gets_the_same_line_as_locally(start, job, folder, refused):
    (folder / "in.csv").write_text("id,text\n1,a\n2,a,b\n")
    assert start(*job).finish() == (2, refused(*job[:-1]).splitlines())
    assert os.listdir(folder) == ["in.csv"]


def test_ctrl_c(engine, start, job, folder, probe):
    probe.hold.touch()
    command = start(*job, **probe.environment)
    command.wait_until(probe.tasks)
    # A terminal signals the whole group, and `kill` one process.
    send = os.killpg if engine == "Flink" else os.kill
    send(command.process.pid, signal.SIGINT)
    assert command.finish() == (130, ["beam-ssj: interrupted"])
    assert os.listdir(folder) == ["in.csv"]


def test_a_killed_command_takes_its_job_server_along(start, job, probe):
    probe.hold.touch()
    command = start(*job, **probe.environment)
    command.wait_until(probe.tasks)
    command.process.kill()
    assert command.finish() == (-signal.SIGKILL, [])


def test_a_jar_that_is_no_job_server(start, job, engine, folder):
    (folder / "other.jar").write_text("something else")
    status, (line,) = start(*job, f"--{engine.lower()}_job_server_jar=other.jar").finish()
    assert status == 2
    assert "the job server did not start: Error: Invalid or corrupt jarfile other.jar" in line
