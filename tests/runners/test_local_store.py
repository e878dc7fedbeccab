"""The local runner's store: what waits costs one copy, spills, and is freed."""

import contextlib
import gc
import glob
import os
import resource
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apache_beam as beam
import numpy as np
import psutil
import pyarrow as pa
import pytest

from beam_ssj import Document, InputError, WriteTable, pipeline_options
from beam_ssj.native.machine import budget_in_bytes, processor_quota, usable_memory
from beam_ssj.native.packing import pack, pack_apart, unpack, unpack_apart
from beam_ssj.runners import store as stores
from beam_ssj.runners.forks import Fork
from beam_ssj.runners.internals.local import runner
from beam_ssj.runners.store import Store, open_stores
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.options import memory_budget
from beam_ssj.steps.shuffle import map_groups, merged, spread

MB = 1 << 20
TABLE = pa.table({"n": range(100_000), "text": [f"row {n}" for n in range(100_000)]})


def spilled_bytes(folder, launcher):
    """In files without a name, which only the descriptors of the run's processes show."""
    total = 0
    processes = psutil.Process(launcher), *psutil.Process(launcher).children()
    for path in (path for each in processes for path in glob.glob(f"/proc/{each.pid}/fd/*")):
        with contextlib.suppress(OSError):  # it has been closed meanwhile
            if os.readlink(path).startswith(f"{folder}/"):
                assert os.stat(path).st_mode & 0o077 == 0
                total += os.stat(path).st_size
    return total


@pytest.mark.parametrize("allowance", [0, 100 * MB])
@pytest.mark.parametrize(
    "whole", [TABLE, TABLE.to_batches()[0], TABLE["text"], TABLE["text"].chunk(0)], ids=type
)
@pytest.mark.parametrize("rows", [0, 1000])
def test_a_slice_of_arrow_data_travels_without_its_parent(tmp_path, allowance, whole, rows):
    value, store = whole.slice(50_000, rows), Store(str(tmp_path), allowance, collections=2)
    store.add_collection(1, is_read_once=False)
    assert unpack_apart(store.get(store.put(1, pack_apart(value)))).equals(value)
    assert unpack(pack(value)).equals(value)
    assert max(store.size_of(1), len(pack(value))) < 30_000


@pytest.mark.parametrize("allowance", [0, MB])
def test_arrays_come_back_aligned_and_writable(tmp_path, allowance):
    source = np.arange(30_001, dtype=np.uint8), np.ones((100, 70)).T, np.arange(9000)[::2]
    store = Store(str(tmp_path), allowance, collections=2)
    store.add_collection(1, is_read_once=True)
    handle = store.put(1, pack_apart(source))
    for found, array in zip(unpack_apart(store.get(handle)), source, strict=True):
        assert np.array_equal(found, array)
        assert found.flags.aligned
        assert found.flags.writeable
    store.close()


def test_a_worker_can_hold_values_of_more_files_than_it_may_open(tmp_path):
    store, handles = Store(str(tmp_path), 100 * MB, collections=200, forks=1), []
    store.share()
    for number in range(200):
        store.add_collection(number)
        handles.append(store.put(number, pack_apart(np.full(20_000, number))))

    def serve(connection):
        store.enter_fork(0)
        resource.setrlimit(resource.RLIMIT_NOFILE, (180, 180))
        values = [unpack_apart(store.get(handle)) for handle in handles]
        connection.send([int(value[-1]) for value in values])

    fork = Fork(serve, [])
    try:
        assert fork.receive() == list(range(200))
    finally:
        fork.kill()
        fork.wait()
        store.close()


def test_a_view_waits_without_the_array_that_it_is_part_of(tmp_path):
    whole, store = np.arange(100_000), Store(str(tmp_path), MB, collections=2)
    store.add_collection(1, is_read_once=True)
    handle, alive = store.put(1, pack_apart(whole[:1000])), weakref.ref(whole)
    del whole
    assert alive() is None
    assert np.array_equal(unpack_apart(store.get(handle)), np.arange(1000))


@pytest.mark.parametrize("allowance", [0, 100 * MB])
@pytest.mark.parametrize("length", [1001, 100_001])
def test_a_forks_values_come_back_whole_and_have_no_file_names(tmp_path, allowance, length):
    store = Store(str(tmp_path), allowance, collections=2, forks=1)
    store.add_collection(1)
    store.share()
    values = [(np.ones(length, np.uint8), np.full(length, number)) for number in range(20)]

    def serve(connection):
        store.enter_fork(0)
        with ThreadPoolExecutor(4) as pool:
            connection.send(list(pool.map(lambda value: store.put(1, pack_apart(value)), values)))
        connection.recv()

    fork = Fork(serve, [])
    try:
        handles = fork.receive()
        found = [unpack_apart(store.get(handle)) for handle in handles]
        assert all(array.flags.aligned and array.flags.writeable for _, array in found)
        found[3][1][0] = -1
        assert store.size_of(1) > 20 * 9 * length
        assert os.listdir(tmp_path) == []
    finally:
        fork.kill()
        fork.wait()
    store.close()
    found[3][1][0] = 3
    assert np.array_equal(found, values)


def blocks(_):
    return ((number, np.full(MB // 8, number)) for number in range(20))


def shifted(values, extras):
    shift = sum(int(extra[0]) for extra in extras)
    return ((0, int(value[-1]) + shift) for value in values)


@pytest.mark.parametrize(
    "flags",
    [["--beam_ssj_workers=1"], ["--direct_runner_bundle_repeat=1"], ["--beam_ssj_workers=2"]],
)
def test_values_spill_reach_every_reader_and_are_freed(tmp_path, monkeypatch, flags):
    monkeypatch.setattr(runner, "_WAITING_SHARE", 5 / 1598)
    folder, launcher = str(tmp_path / "scratch"), os.getpid()

    def shifted_while_spilled(values, extras):
        assert spilled_bytes(folder, launcher) > 20 * MB
        assert os.listdir(folder) == []
        return shifted(values, extras)

    def check(values):
        assert sorted(values) == sorted(2 * [number + 190 for number in range(20)])
        (store,) = stores.open_stores.values()
        deadline = time.monotonic() + 10  # Workers free their shares while the next stage begins.
        while spilled_bytes(folder, launcher) or store._in_memory.any():
            assert time.monotonic() < deadline
        (tmp_path / "checked").touch()
        return []

    options = pipeline_options(flags, memory="2G", temp_location=folder)
    with beam.Pipeline(options=options) as pipeline:
        made = pipeline | beam.Impulse() | map_batches(blocks, keyed=True)
        extras = beam.pvalue.AsIter(spread(made, "Spread"))
        again = pipeline | "Again" >> beam.Impulse() | "More" >> map_batches(blocks, keyed=True)
        both = merged([made, again], "Both")
        sums = map_groups(both, "Shift", shifted_while_spilled, extras, keyed=True)
        map_groups(sums, "Check", check)
    assert (tmp_path / "checked").exists()
    assert not open_stores


def test_a_value_with_one_reader_lives_no_longer_than_that_needs_it():
    class Watch(beam.DoFn):
        def start_bundle(self):
            self.seen = []

        def process(self, block):
            while isinstance(block.base, np.ndarray):
                block = block.base
            self.seen.append(weakref.ref(block))
            assert sum(each() is not None for each in self.seen) <= 2

    with beam.Pipeline(options=pipeline_options(workers=1)) as pipeline:
        made = pipeline | beam.Impulse() | map_batches(blocks, keyed=True)
        _ = spread(made, "Spread") | beam.ParDo(Watch())


@pytest.mark.parametrize(
    ("size", "expected"),
    [("2G", 2 << 30), ("1.5 GiB", 3 << 29), ("512mb", 1 << 29), (10**9, 10**9)],
)
def test_sizes(size, expected):
    assert budget_in_bytes(size) == expected
    for_data = memory_budget(beam.Pipeline(options=pipeline_options(memory=size)))
    assert for_data == max(expected - (450 << 20), expected // 2)


@pytest.mark.parametrize("size", ["2", 0, "-1G", "lots", "100M"])
def test_a_budget_that_cannot_be_meant_is_refused(size):
    with pytest.raises(InputError, match="a size from 256M"):
        pipeline_options(memory=size)


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/pod/job", "pod/memory.max"), ("4:memory:/gone", "memory/memory.limit_in_bytes")],
)
def test_the_default_is_half_of_what_a_container_allows(tmp_path, line, file):
    for name, text in ("proc/self/cgroup", line), (f"sys/fs/cgroup/{file}", "300000000\n"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert usable_memory(tmp_path) == 300_000_000
    assert budget_in_bytes(None) == usable_memory() // 2 <= psutil.virtual_memory().total // 2


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/pod/job", {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, line, files, cores):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (named | {"proc/self/cgroup": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert processor_quota(tmp_path) == cores


def test_parts_are_the_same_whichever_worker_is_quicker(folder):
    def parts(slow):
        flags = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]
        with beam.Pipeline(options=pipeline_options(flags)) as pipeline:
            keys = pipeline | beam.Impulse() | map_batches(lambda _: [(0, 0), (1, 1)], keyed=True)
            delayed = map_batches(
                lambda n: (
                    time.sleep(0.2 * (n == slow)) or [(9 * n + k, 9 * n + k) for k in range(3)]
                ),
                keyed=True,
            )
            numbers = spread(spread(keys, "Spread") | "Delay" >> delayed, "Again")
            rows = numbers | beam.Map(lambda n: Document(str(n), "")).with_output_types(Document)
            rows | WriteTable(f"{slow}/")
        return {path.name: path.read_text() for path in (folder / str(slow)).iterdir()}

    first = parts(slow=0)
    assert len(first) > 2
    assert parts(slow=1) == first


def test_no_shared_memory_stays_mapped_until_a_garbage_collection(run, folder, request):
    page = " ".join(f"w{number}" for number in range(200))
    (folder / "in.txt").write_text("".join(f"{page} x{number}\n" for number in range(2000)))
    gc.collect()
    gc.disable()
    request.addfinalizer(gc.enable)
    job = "dedup", "--input", "in.txt", "--output", "out.txt", "--split_size", "1M"
    assert run(*job, "--workers", 2).counters["kept"] == 1
    assert "memfd:beam_ssj" not in Path("/proc/self/maps").read_text()
