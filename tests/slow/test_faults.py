"""A run that is killed, interrupted, out of disk or retried."""

import os
import resource
import signal
import subprocess
import sys
import time
from fnmatch import fnmatch

import pytest
from processes import survivors

from beam_ssj.main import main

COMMAND = [sys.executable, "-m", "beam_ssj.main", "--input", "in.txt"]


def files(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(params=["o.tsv", "parts/"])
def earlier(request, run, folder):
    """The output's name, and the files after a run. The input then grows to 12 million pairs."""
    (folder / "in.txt").write_text("a\na\n")
    run("--input", "in.txt", "--output", request.param)
    (folder / "in.txt").write_text("a\n" * 5000)
    return request.param, files(folder)


def is_writing(folder):
    # Unlike rglob, os.walk passes over a folder that the run removes meanwhile.
    return any(
        fnmatch(os.path.basename(path), ".*beam_ssj-*") and (folders or names)
        for path, folders, names in os.walk(folder)
    )


def stop_while_writing(folder, output, send, signal_number, *options):
    command = [*COMMAND, "--output", output, *options]
    temporary = folder / "temporary"  # in sight of `files`
    temporary.mkdir()
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(temporary)},
    )
    while not is_writing(folder):
        assert process.poll() is None
        time.sleep(0.01)
    send(process.pid, signal_number)
    message = process.communicate(timeout=60)[1]  # ends once no worker holds the pipe
    assert survivors(temporary, seconds=10) == []
    return process, message


# A terminal signals the workers too; a scheduler, only the process that it started.
@pytest.mark.parametrize(
    ("earlier", "how"),
    [
        ("o.tsv", (os.killpg, signal.SIGINT)),
        ("parts/", (os.kill, signal.SIGTERM)),
        ("parts/", (os.killpg, signal.SIGINT, "--workers", "2")),
        ("o.tsv", (os.kill, signal.SIGTERM, "--workers", "2")),
    ],
    indirect=["earlier"],
)
def test_ctrl_c_or_a_request_to_end_leaves_no_file_and_no_process(earlier, folder, how):
    output, before = earlier
    process, message = stop_while_writing(folder, output, *how)
    assert (process.returncode, message) == (130, "beam-ssj: interrupted\n")
    assert files(folder) == before


@pytest.mark.parametrize(
    ("earlier", "options"), [("o.tsv", []), ("parts/", ["--workers", "2"])], indirect=["earlier"]
)
def test_a_killed_run_changes_no_output_and_the_next_clears_up(earlier, folder, run, options):
    output, before = earlier
    stop_while_writing(folder, output, os.kill, signal.SIGKILL, *options)
    assert {name: data for name, data in files(folder).items() if "beam_ssj-" not in name} == before
    (folder / "in.txt").write_text("a\na\n")
    run("--input", "in.txt", "--output", output)
    assert not any(folder.rglob(".*"))


def test_a_write_that_fails_gives_one_line_and_leaves_no_file(earlier, folder):
    output, before = earlier
    failed = subprocess.run(
        [*COMMAND, "--output", output],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert "File too large" in failed.stderr
    assert files(folder) == before


def test_metrics_that_cannot_be_written_leave_the_earlier_ones(folder):
    (folder / "in.txt").write_text("a\na\n")
    call = ["--input", "in.txt", "--output", "parts/", "--metrics", "parts/m.json"]
    assert main(call) == 0
    before = (folder / "parts/m.json").read_bytes()
    failed = subprocess.run(
        [*COMMAND[:3], *call],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert b"File too large" in failed.stderr
    assert (folder / "parts/m.json").read_bytes() == before
    assert not any(folder.rglob(".*"))


@pytest.mark.parametrize(
    "call", ["join --output o/", "dedup --method lsh --output o.txt", "cluster --output o.tsv"]
)
def test_running_every_bundle_twice_doubles_no_row(run, folder, call):
    (folder / "in.txt").write_text("a b\nA b\nc\nc\na b\nd\n")
    run(*call.split(), "--input", "in.txt")
    once = sorted(files(folder).values())
    run(*call.split(), "--input", "in.txt", "--direct_runner_bundle_repeat=1")
    assert sorted(files(folder).values()) == once


@pytest.mark.parametrize("error", [MemoryError(), AssertionError("OutputStream realloc failed.")])
def test_running_out_of_memory_is_called_that(folder, monkeypatch, capsys, error):
    def fail(_task):
        raise error

    monkeypatch.setattr("beam_ssj.join.task.JoinTask.matches", fail)
    (folder / "in.txt").write_text("a\na\n")
    assert main(["--input", "in.txt", "--output", "o.tsv"]) == 1
    assert "failed: out of memory" in capsys.readouterr().err
