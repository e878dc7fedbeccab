"""What only a process of its own can show."""

import os
import pty
import subprocess
import sys

COMMAND = [sys.executable, "-m", "beam_ssj.main"]
SLOW_JOIN = """
import sys, time
from beam_ssj.main import main
from beam_ssj.cli import progress
from beam_ssj.join.task import JoinTask
progress._QUIET_SECONDS, matches = 0, JoinTask.matches
JoinTask.matches = lambda task: time.sleep(0.8) or matches(task)
sys.exit(main())
"""


def test_help_is_ours_alone_and_loads_no_numba():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "preprocess" in shown.stdout
    assert "--threshold" in shown.stdout
    assert "--staging_location" not in shown.stdout
    assert " numba" not in shown.stderr


def test_progress_is_shown_on_a_terminal_and_a_pipe_gets_only_the_summary(folder):
    (folder / "in.txt").write_text("a\na\n")
    command = [sys.executable, "-c", SLOW_JOIN, "--input", "in.txt", "--output", "o.tsv"]
    reader, terminal = pty.openpty()
    subprocess.run(command, stderr=terminal, check=True)
    assert b"\r\033[Kjoin: " in os.read(reader, 1 << 16)
    piped = subprocess.run([*COMMAND, *command[3:]], capture_output=True, text=True, check=True)
    headline, *counters = piped.stderr.splitlines()
    assert headline.startswith("join: done in")
    assert all(len(line.split()) == 2 for line in counters)
