"""The package needs no name that Python lacks on Windows. No test runs on Windows itself."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

JOBS = """
import importlib, pkgutil, sys
import beam_ssj
from beam_ssj.main import main
from beam_ssj.native import threads
from beam_ssj.runners.internals.local import runner

assert not hasattr(threads.os, "sysconf")
for module in pkgutil.walk_packages(beam_ssj.__path__, "beam_ssj."):
    importlib.import_module(module.name)
runner._WAITING_SHARE = 0  # so that everything spills
sys.exit(main())
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_every_module_loads_and_a_job_spills(folder, monkeypatch, workers):
    hiding = Path(__file__).with_name("without_unix")
    monkeypatch.setenv("PYTHONPATH", str(hiding), prepend=os.pathsep)
    lines = [" ".join(f"w{line}x{word}" for word in range(30)) + "\n" for line in range(200)]
    (folder / "in.txt").write_text("".join(lines + lines[:50]))
    job = "dedup", "--input=in.txt", "--output=out.txt", "--split_size=16K", f"--workers={workers}"
    subprocess.run([sys.executable, "-c", JOBS, *job], check=True)
    assert (folder / "out.txt").read_text() == "".join(lines)
