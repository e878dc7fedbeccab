"""Timing whole processes, and printing what they took."""

import argparse
import compileall
import contextlib
import functools
import importlib.util
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

PEERS = Path(__file__).parent / "peers"
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


class Timing(NamedTuple):
    seconds: float
    megabytes: int  # the peak of all its processes together
    processor_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,} MB"


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path(tempfile.gettempdir(), "beam_ssj_benchmarks"),
        help="where inputs are kept; those that are missing are made",
    )
    parser.add_argument("--peer_python", default=sys.executable, help="has requirements.txt")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="run just these cases")
    return parser


@functools.cache
def _compile_package() -> None:
    """As installing does. A checkout has no bytecode where Python may not write any."""
    compileall.compile_dir(Path(importlib.util.find_spec("beam_ssj").origin).parent, quiet=1)


def ours(*arguments: object) -> list[object]:
    _compile_package()
    return [sys.executable, "-m", "beam_ssj.main", *arguments]


def measure(command: Sequence[object], runs: int = 1, **environment: str) -> Timing:
    """The median run of a command, which must succeed."""
    return sorted(_run(command, environment) for _ in range(runs))[runs // 2]


def in_turns(
    commands: Mapping[str, Sequence[object]],
    runs: int,
    sources: Sequence[Path] = (),
    outputs: Sequence[Path] = (),
) -> dict[str, Timing]:
    """The median run of each. They take turns, since the machine's speed drifts."""
    timings = {name: [] for name in commands}
    for _, name in itertools.product(range(runs), commands):
        _prepare(sources, outputs)
        timings[name].append(_run(commands[name], {}))
    return {name: sorted(each)[runs // 2] for name, each in timings.items()}


def _files_in(paths: Sequence[Path]) -> list[Path]:
    return [each for path in paths for each in (path, *path.rglob("*")) if each.is_file()]


def size_of(*paths: Path) -> int:
    return sum(file.stat().st_size for file in _files_in(paths))


def _prepare(sources: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Removes the last run's outputs, and reads the sources into the page cache."""
    for output in outputs:
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    for file in _files_in(sources):
        with file.open("rb", buffering=0) as stream:
            while stream.read(1 << 20):
                pass


def _bytes_in(path: str, *names: str) -> int:
    with contextlib.suppress(OSError), open(path) as lines:
        return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(names))
    return 0


def _machine_bytes() -> int:
    """Counts once what processes share, and also the shared memory that none has mapped."""
    return _bytes_in("/proc/meminfo", "AnonPages:", "Shmem:")


def _run(command: Sequence[object], environment: dict[str, str]) -> Timing:
    """Memory is the rise in the whole machine's, so nothing else may run meanwhile."""
    before, peak, ended = _machine_bytes(), 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.02):
            program = _bytes_in(f"/proc/{process.pid}/status", "RssFile:")
            peak = max(peak, _machine_bytes() - before + program)

    with tempfile.TemporaryFile("w+", errors="replace") as printed:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=printed, stderr=printed, env=os.environ | environment
        )
        threading.Thread(target=watch).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
        seconds, process.returncode = time.perf_counter() - started, status
        if status:
            printed.seek(0)
            sys.exit(f"{command} failed:\n{printed.read()[-3000:]}")
    return Timing(seconds, peak // 10**6, usage.ru_utime + usage.ru_stime)


def read_pairs(path: Path) -> set[tuple[int, ...]]:
    """The first two columns of a TSV file of numeric ids, with or without a header."""
    with path.open() as lines:
        rows = (line.split()[:2] for line in lines if line[0].isdigit())
        return {tuple(sorted(map(int, row))) for row in rows}


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*columns: str) -> None:
    print()
    show(*columns)
    show(*["---"] * len(columns))
