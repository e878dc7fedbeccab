"""What only a process of its own can show."""

import os
import pty
import re
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "beam_ssj.main"]
SLOW_JOIN = """
import sys, time
from beam_ssj.main import main
from beam_ssj.runners import progress
from beam_ssj.join.task import JoinTask
progress._QUIET_SECONDS, matches = 0, JoinTask.matches
JoinTask.matches = lambda task: time.sleep(0.8) or matches(task)
sys.exit(main())
"""
# Numba's compiler has many callbacks from C, and Python drops what is raised in one.
SIGNAL_IN_A_CALLBACK = """
import ctypes, signal, sys, threading
from beam_ssj.cli import run
from beam_ssj.main import main

def run_pipeline(*_):
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.{}))()
    threading.Event().wait(30)

run.run_pipeline = run_pipeline
sys.exit(main())
"""
GUEST = """
import gc, logging, os, signal, socket, sys, threading
import apache_beam as beam, pyarrow

def settings():
    return (
        gc.get_threshold(), sys.getswitchinterval(), dict(os.environ), threading.excepthook,
        signal.getsignal(signal.SIGTERM), socket.getdefaulttimeout(), pyarrow.cpu_count(),
        logging.getLogger().level, [name for name in sys.modules if sys.modules[name] is None],
    )

beam.Pipeline("FnApiRunner").run()
before = settings()
from beam_ssj import SimilarityJoin, Tokenize, pipeline_options
import beam_ssj.runners.worker_pool
with beam.Pipeline(options=pipeline_options()) as p:
    p | beam.Create([("1", "a"), ("2", "a")]) | Tokenize() | SimilarityJoin()
assert settings() == before
"""


def test_help_is_ours_alone_and_loads_no_numba():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "preprocess" in shown.stdout
    assert "--threshold" in shown.stdout
    assert "--staging_location" not in shown.stdout
    assert " numba" not in shown.stderr


def test_progress_is_redrawn_on_a_terminal_and_logged_to_a_pipe(folder, monkeypatch):
    monkeypatch.setenv("BEAM_SSJ_PROGRESS_SECONDS", "0.2")
    (folder / "in.txt").write_text("a\na\n")
    command = [sys.executable, "-c", SLOW_JOIN, "--input", "in.txt", "--output", "o.tsv"]
    reader, terminal = pty.openpty()
    subprocess.run(command, stderr=terminal, check=True)
    assert b"\r\033[Kjoin: " in os.read(reader, 1 << 16)
    logged = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert re.search(r"^join: \d+ s, stage \d+ of \d+, .*SimilarityJoin$", logged, re.M)
    assert "\033" not in logged


def test_a_pipeline_of_the_users_leaves_their_process_as_it_was(folder):
    subprocess.run([sys.executable, "-c", GUEST], check=True)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_that_python_drops_still_ends_the_run(folder, name):
    (folder / "in.txt").write_text("a\n")
    program = SIGNAL_IN_A_CALLBACK.format(name)
    command = [sys.executable, "-c", program, "--input", "in.txt", "--output", "o.tsv"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (130, "beam-ssj: interrupted\n")


def test_a_reader_that_has_seen_enough_ends_the_run_quietly(folder):
    (folder / "in.csv").write_text("id,text\n1,a\n2,a\n")
    job = [*COMMAND, "--input", "in.csv", "--output", "-"]
    with subprocess.Popen(job, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"failed" not in process.stderr.read()
    assert process.returncode == 0


def test_a_warning_is_printed_once(folder):
    (folder / "in.csv").write_text("id,text\n1,a\n")
    job = "decontaminate", "--input", "in.csv", "--against", "in.csv", "--output", "out.csv"
    shown = subprocess.run([*COMMAND, *job], capture_output=True, text=True, check=True)
    assert shown.stderr.count("not searched for") == 1


def test_standard_input_is_refused_with_a_remedy(refused):
    assert "save it to a file first" in refused("--input", "-", "--output", "out.tsv")
