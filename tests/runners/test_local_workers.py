"""A local run's worker processes: when they start, what they run, and how they end."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import apache_beam as beam
import numpy as np
import psutil
import pytest
from apache_beam.metrics import Metrics
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import InputError, pipeline_options
from beam_ssj.native.locks import process_lock
from beam_ssj.runners.forks import Fork
from beam_ssj.runners.internals.local.workers import library_locks
from beam_ssj.runners.sharing import Sharing, share_stage, task_ranges
from beam_ssj.steps.counters import announce_input
from beam_ssj.steps.mapping import map_batches, run_once
from beam_ssj.steps.shuffle import spread

MB = 1 << 20


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setenv("BEAM_SSJ_THREADS", "4")
    before = psutil.Process().children()
    yield
    assert psutil.Process().children() == before


def numbers(pipeline, announced=0, size=1):
    def make():
        announce_input(announced)
        return ((number, np.zeros(size, np.uint8)) for number in range(8))

    return spread(run_once(pipeline, "Make", make, keyed=True), "Spread")


def processes_of(folder, step, options, **made):
    def sign(_):
        (folder / str(os.getpid())).touch()
        return []

    with beam.Pipeline(options=pipeline_options(**options)) as pipeline:
        numbers(pipeline, **made) | step(sign)
    return {int(path.name) for path in folder.iterdir()}


def as_do_fn(function):
    function.__module__ = "beam_ssj.steps"
    return beam.ParDo(type("Mine", (beam.DoFn,), {"process": lambda _, each: function(each)})())


def as_ours(function):
    function.__module__ = "beam_ssj.steps"
    return map_batches(function)


@pytest.mark.parametrize(
    ("step", "options", "made", "workers"),
    [
        (as_ours, {}, {}, 0),
        (as_ours, {}, {"announced": 20 * MB}, 4),
        (as_ours, {}, {"size": 3 * MB}, 4),
        (as_ours, {"workers": 1}, {"announced": 20 * MB}, 0),
        (as_ours, {"memory": "800M"}, {"announced": 20 * MB}, 2),
        (as_ours, {"memory": "256M"}, {"announced": 20 * MB}, 0),
        (map_batches, {}, {"announced": 20 * MB}, 0),
        (as_do_fn, {}, {"announced": 20 * MB}, 0),
        (beam.FlatMap, {}, {"announced": 20 * MB}, 0),
        (beam.FlatMap, {"workers": 3}, {}, 3),
        (beam.FlatMap, {"direct_num_workers": 2, "direct_running_mode": "multi_processing"}, {}, 2),
    ],
)
def test_which_steps_get_how_many_workers(folder, step, options, made, workers):
    found = processes_of(folder, step, {"memory": "4G"} | options, **made)
    assert len(found - {os.getpid()}) == workers
    assert (os.getpid() in found) == (not workers)


def test_a_users_pipeline_keeps_its_meaning_on_workers(folder):
    (folder / "in.txt").write_text("".join(f"{number}\n" for number in range(100)))

    class Finalized(beam.DoFn):
        def process(self, number, shifts, finalizer=beam.DoFn.BundleFinalizerParam):
            Metrics.counter("mine", "seen").inc()
            finalizer.register((folder / f"{number}.done").touch)
            yield number % 2, number + shifts["all"]

    pipeline = beam.Pipeline(options=pipeline_options(workers=2))
    shifts = beam.pvalue.AsDict(pipeline | beam.Create([("all", 1)]))
    read = pipeline | beam.io.ReadFromText(str(folder / "in.txt")) | beam.Reshuffle()
    sums = read | beam.Map(int) | beam.ParDo(Finalized(), shifts) | beam.CombinePerKey(sum)
    assert_that(sums, equal_to([(0, 2500), (1, 2550)]))
    assert [each.result for each in pipeline.run().metrics().query()["counters"]] == [100]
    assert len(list(folder.glob("*.done"))) == 100


def test_no_process_of_a_run_listens():
    launcher = os.getpid()

    def check(_):
        for process in psutil.Process(), psutil.Process(launcher):
            assert psutil.CONN_LISTEN not in [each.status for each in process.net_connections()]
        assert os.getpid() != launcher

    with beam.Pipeline(options=pipeline_options(workers=2)) as pipeline:
        numbers(pipeline) | beam.Map(check)


class Unpicklable(Exception):
    def __reduce__(self):
        raise TypeError


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (lambda _: fail(InputError("line 3")), InputError, "line 3"),
        (lambda _: fail(Unpicklable("odd")), RuntimeError, "Unpicklable: odd"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), RuntimeError, "ended with status -9"),
    ],
)
def test_a_workers_failure_ends_the_run(action, kind, message):
    pipeline = beam.Pipeline(options=pipeline_options(workers=2))
    numbers(pipeline) | beam.Map(action)
    with pytest.raises(kind, match=message):
        pipeline.run()


def answer_of(serve, locks=()):
    fork = Fork(lambda connection: connection.send(serve()), [], locks)
    try:
        return fork.receive() if fork.connection.poll(20) else "no answer"
    finally:
        fork.kill()
        fork.wait()


@pytest.mark.parametrize("which", ["ours", "Beam's", "Numba's"])
def test_a_worker_gets_a_lock_that_another_thread_was_holding(which):
    lock = dict(zip(["Beam's", "Numba's"], library_locks(), strict=True)).get(which, process_lock())
    is_held = threading.Event()

    def hold():
        with lock:
            is_held.set()
            time.sleep(0.2)

    threading.Thread(target=hold).start()
    is_held.wait()
    assert answer_of(lambda: lock.acquire(timeout=1), library_locks()) is True


def test_a_worker_can_print_although_another_thread_was_printing(monkeypatch):
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        printer = threading.Thread(target=stream.write, args=("x" * MB,))
        real_fork = os.fork

        def fork_during_the_write():
            printer.start()
            reader.read(1)  # The write has begun, and waits for room in the pipe.
            return real_fork()

        monkeypatch.setattr(os, "fork", fork_during_the_write)
        answer = answer_of(lambda: sys.stderr.flush() or "flushed")
        reader.read(MB - 1)
        printer.join()
    assert answer == "flushed"


def test_a_worker_ignores_an_interrupt_that_comes_as_it_starts(monkeypatch):
    real_fork = os.fork

    def interrupted_fork():
        if not (process := real_fork()):
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                os._exit(3)
        return process

    monkeypatch.setattr(os, "fork", interrupted_fork)
    assert answer_of(lambda: "alive") == "alive"
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_a_script_needs_no_main_guard_and_prints_each_line_once(folder):
    (folder / "script.py").write_text("""
from typing import NamedTuple
import apache_beam as beam
from beam_ssj import pipeline_options
class Row(NamedTuple):
    number: int
print("begun")
with beam.Pipeline(options=pipeline_options(workers=2)) as pipeline:
    pipeline | beam.Create([Row(1), Row(2), Row(3)]) | beam.Map(lambda row: print(row.number))
""")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert sorted(done.stdout.split()) == ["1", "2", "3", "begun"], done.stderr


def test_workers_print_nothing_of_their_own_and_their_tasks_are_logged(run, refused, folder):
    (folder / "in.csv").write_text(
        "id,text\n1,a\n2,a\n" + "".join(f"x{n},{n}\n" for n in range(999))
    )
    job = "--input", "in.csv", "--output", "out.tsv", "--workers", 2, "--split_size", "1K"
    outcome = run(*job, "--beam_ssj_task_log", "log.jsonl")
    assert outcome.counters["pairs"] == 1
    assert outcome.stderr.count("\n") == 1 + len(outcome.counters)
    stages = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    tasks = [task for stage in stages for task in stage["tasks"]]
    assert {task["worker"] for task in tasks} == {None, 0, 1}
    assert all(task["processor"] > 0 and task["waited"] >= 0 for task in tasks)
    with (folder / "in.csv").open("a") as file:
        file.write("3,a,b\n")
    assert "in.csv, line 1003" in refused(*job)


@pytest.mark.parametrize(("elements", "workers"), [(1, 2), (5, 2), (1000, 16)])
def test_tasks_cover_the_input_in_order_and_end_small(elements, workers):
    ranges = list(task_ranges(elements, workers))
    assert [number for each in ranges for number in each] == list(range(elements))
    assert {len(each) for each in ranges[-workers:]} == {1}


def test_large_elements_get_fewer_workers_with_more_threads():
    assert share_stage(16, 16, 8000 * MB, 100, 100 * MB, 0) == Sharing(16, 1)
    assert share_stage(16, 16, 8000 * MB, 100, 15_000 * MB, 0) == Sharing(4, 4)
    assert share_stage(16, 16, 8000 * MB, 100, 100 * MB, 1000 * MB) == Sharing(1, 16)
    assert share_stage(16, 16, 8000 * MB, 4, 0, 0) == Sharing(4, 8)
