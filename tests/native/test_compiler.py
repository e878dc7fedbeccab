import contextlib
import importlib
import logging
import mmap
import os
import subprocess
import sys
import time

import pytest

from beam_ssj.native import compiler, kernel_cache
from beam_ssj.runners.forks import Fork, can_fork

SOURCES = {
    "kernels": "from beam_ssj.near import (\n    FACTOR,\n)\n"
    "from beam_ssj.native.compiler import kernel\n"
    "@kernel\ndef scaled(n):\n    return n * FACTOR\n",
    "near": "from beam_ssj import far\nFACTOR = far.FACTOR\n",
    "far": "FACTOR = 2\n",
    "unused": "",
}


@pytest.fixture
def package(tmp_path):
    (tmp_path / "beam_ssj").mkdir()
    return tmp_path / "beam_ssj"


@pytest.fixture
def in_a_new_run(package, tmp_path, monkeypatch):
    """Loads the kernel anew, and gives its result and whether it came from the cache."""
    for name, text in SOURCES.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.setattr(kernel_cache, "_ROOT", tmp_path)
    monkeypatch.setattr("beam_ssj.__path__", [str(package)])
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def in_a_new_run(number=10):
        kernel_cache._digest_of_sources.cache_clear()
        try:
            scaled = importlib.import_module("beam_ssj.kernels").scaled
            return scaled(number), bool(scaled.stats.cache_hits)
        finally:
            for name in "kernels", "near", "far":
                del sys.modules[f"beam_ssj.{name}"], vars(sys.modules["beam_ssj"])[name]

    return in_a_new_run


def test_a_kernel_is_kept_until_a_source_that_it_uses_changes(package, in_a_new_run):
    assert in_a_new_run() == (20, False)
    (package / "unused.py").write_text("CHANGED = True\n")
    assert in_a_new_run() == (20, True)
    (package / "far.py").write_text("FACTOR = 3\n")
    assert in_a_new_run() == (30, False)


@pytest.mark.parametrize("writes_that_succeed", [0, 1])
def test_an_interrupted_save_leaves_no_old_code_in_use(
    package, in_a_new_run, monkeypatch, writes_that_succeed
):
    in_a_new_run()
    (package / "far.py").write_text("FACTOR = 3\n")
    allowed = [os.replace] * writes_that_succeed

    def replace(*paths):
        if not allowed:
            raise KeyboardInterrupt
        allowed.pop()(*paths)

    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(os, "replace", replace)
        in_a_new_run()
    assert in_a_new_run() == (30, bool(writes_that_succeed))


def test_each_signature_has_a_file_and_one_that_is_cut_short_is_made_again(in_a_new_run, tmp_path):
    assert [in_a_new_run(number) for number in (1, 0.25, 1, 0.25)] == [
        (2, False),
        (0.5, False),
        (2, True),
        (0.5, True),
    ]
    for file in (tmp_path / "cache").rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:1000])
    assert [in_a_new_run(), in_a_new_run()] == [(20, False), (20, True)]


@pytest.mark.skipif(not can_fork(), reason="workers are forks")
def test_one_worker_compiles_and_says_so_while_the_others_wait(in_a_new_run, monkeypatch, caplog):
    monkeypatch.setattr(compiler._AnnounceCompiling, "announced", mmap.mmap(-1, 1))
    caplog.set_level(logging.INFO, compiler.__name__)
    has_begun, save = mmap.mmap(-1, 1), kernel_cache._CacheFiles.save

    def slow_save(*arguments):
        has_begun[0] = True
        time.sleep(0.3)
        save(*arguments)

    def worker(number):
        return Fork(lambda end: end.send((*in_a_new_run(number), len(caplog.messages))), [])

    monkeypatch.setattr(kernel_cache._CacheFiles, "save", slow_save)
    first = worker(1)
    while not has_begun[0] and not first.connection.poll(0.01):
        pass
    workers = [first, worker(2), worker(0.5)]
    assert [each.receive() for each in workers] == [(2, False, 1), (4, True, 0), (1, False, 0)]
    for each in workers:
        each.wait()


BOUNDS = """
import numba, numpy as np
from beam_ssj.native.instructions import *

@numba.njit
def touch(way, content, at):
    other, mask = np.zeros(STRIDE, np.uint8), np.uint64(0)
    if way == 0: load_word(content, at)
    if way == 1: bytes_within(content, at, 0, 1)
    if way == 2: copy_stride(content, at, other, 0)
    if way == 3: copy_stride(other, 0, content, at)
    if way == 4: copy_lowered(content, at, other, 0, mask)
    if way == 5: copy_lowered(other, 0, content, at, mask)
    if way == 6: copy_short_stride(content, at, other, 0)
    if way == 7: copy_short_stride(other, 0, content, at)

def fits(*arguments):
    try:
        touch(*arguments)
    except IndexError:
        return False
    return True

content = np.zeros(300, np.uint8)[100:200]
for way, width in enumerate([8] + [STRIDE] * 5 + [SHORT_STRIDE] * 2):
    allowed = [at for at in range(-5, 105) if fits(way, content, at)]
    assert allowed == list(range(100 - width + 1)), way
"""


def test_bounds_checks_cover_every_wide_load_and_store():
    checking = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, "-c", BOUNDS], env=checking, check=True)
