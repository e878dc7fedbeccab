"""Replacing an output: who may read it, and what happens when two runs try at once."""

import itertools
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj import Document, InputError, ReadDocuments, WriteTable, pipeline_options
from beam_ssj.errors import StorageError, root_cause
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.storage.files import Location, locations_of
from beam_ssj.io.write import commit_lock, write_table
from beam_ssj.io.write.destination import Destination


def write(output, text):
    with beam.Pipeline(options=pipeline_options()) as pipeline:
        pipeline | beam.Create([Document("1", text)]) | WriteTable(output)


def files(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize(("output", "file"), [("o.tsv", "o.tsv"), ("o/", "o/part-00000-ssj.tsv")])
def test_a_replaced_output_keeps_its_mode(folder, output, file):
    write(output, "old")
    (folder / "plain").touch()
    assert mode(file) == mode("plain")
    os.chmod(file, 0o600)
    write(output, "new")
    assert (mode(file), files(folder)[file]) == (0o600, "id\ttext\n1\tnew\n")


@pytest.mark.parametrize("output", ["o.tsv", "o/", "-"])
def test_staging_is_private(folder, output):
    destination = Destination(Location.of(output), None, "run")
    assert mode(os.path.dirname(destination.staged("x"))) == 0o700
    destination.discard_staging(of_earlier_runs=False)


@pytest.mark.parametrize("output", ["o.tsv", "o/"])
def test_a_run_that_is_overtaken_fails_and_leaves_the_winners_output(folder, monkeypatch, output):
    finished, won = write_table.finished_files, {}

    def overtaken(*arguments):
        monkeypatch.setattr(write_table, "finished_files", finished)
        with ThreadPoolExecutor() as pool:
            pool.submit(write, output, "quick").result()
        won.update(files(folder))
        return finished(*arguments)

    monkeypatch.setattr(commit_lock, "_LONGEST_PAUSE", 0)
    monkeypatch.setattr(write_table, "finished_files", overtaken)
    with pytest.raises(Exception, match="another run") as failure:
        write(output, "slow")
    assert root_cause(failure.value).startswith(f"{output}: another run wrote this output")
    assert files(folder) == won
    assert "id\ttext\n1\tquick\n" in won.values()


def test_of_runs_that_ask_at_the_same_moment_one_wins(folder, monkeypatch):
    monkeypatch.setattr(commit_lock, "_LONGEST_PAUSE", 0.1)
    together = threading.Barrier(2)

    def wins(lock):
        lock._mark("request")
        together.wait()
        try:
            lock.acquire([])
        except StorageError:
            return False
        return True

    locks = [
        commit_lock.CommitLock(Destination(Location.of("o/"), None, run), frozenset())
        for run in "ab"
    ]
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(wins, locks)) == [False, True]


@pytest.mark.parametrize("output", ["o.tsv", "o/"])
def test_two_launches_of_one_graph_are_two_runs(folder, monkeypatch, output):
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | ReadDocuments("in.txt") | WriteTable(output)
    graph, finished = pipeline.to_runner_api(), write_table.finished_files

    def launch(text):
        (folder / "in.txt").write_text(text)
        beam.Pipeline.from_runner_api(graph, pipeline.runner, PipelineOptions([])).run()

    def overtaken(*arguments):
        monkeypatch.setattr(write_table, "finished_files", finished)
        with ThreadPoolExecutor() as pool:
            pool.submit(launch, "quick").result()
        return finished(*arguments)

    monkeypatch.setattr(commit_lock, "_LONGEST_PAUSE", 0)
    monkeypatch.setattr(write_table, "finished_files", overtaken)
    monkeypatch.setattr(Destination, "discard_staging", lambda *_, **__: None)  # It comes later.
    with pytest.raises(Exception, match="another run wrote this output"):
        launch("slow")
    (written,) = folder.rglob("[op]*.tsv")
    assert written.read_text() == "id\ttext\n1\tquick\n"


OLD = {"a.txt": "old", "b.txt": "old", "gone/c.txt": "old"}
NEW = {"a.txt": "new", "b.txt": "new", "more/d.txt": "new"}


def stage(contents, run):
    destination, names = Destination(Location.of("out/"), None, run), {}
    for number, (name, content) in enumerate(contents.items()):
        Path(path := destination.staged(str(number))).write_text(content)
        names[path] = name
    return destination, partial(destination.commit, list(names), names)


def parts(folder):
    return {name: text for name, text in files(folder / "out").items() if name[0] not in "._"}


@pytest.fixture
def after_each_step(folder, monkeypatch):
    """Commits OLD, and gives a list of functions to call after each later move or deletion."""
    destination, commit = stage(OLD, "first")
    commit()
    destination.discard_staging(of_earlier_runs=True)
    (folder / "out/.mine").write_text("mine")
    hooks = []

    def watched(step, *arguments):
        step(*arguments)
        for hook in hooks:
            hook()

    for name in "replace", "remove":
        monkeypatch.setattr(os, name, partial(watched, getattr(os, name)))
    return hooks


def test_a_folder_on_a_disk_is_whole_at_every_moment(folder, after_each_step):
    seen = []
    after_each_step.append(lambda: seen.append((parts(folder), os.path.exists("out/_SUCCESS"))))
    os.chmod("out", 0o750)
    _, commit = stage(NEW, "second")
    commit()
    assert len(seen) > 6
    assert seen == [(OLD, True)] * len(seen)
    commit()  # as a retry would
    assert (parts(folder), mode("out"), os.listdir()) == (NEW, 0o750, ["out"])
    assert (folder / "out/.mine").read_text() == "mine"


@pytest.mark.parametrize("steps", range(1, 10))
@pytest.mark.parametrize("ending", [KeyboardInterrupt, SystemExit])
def test_a_commit_in_steps_never_mixes_and_isfinished_files(
    folder, after_each_step, monkeypatch, steps, ending
):
    def end():
        if next(counter) == steps:
            raise ending

    counter = itertools.count(1)
    monkeypatch.delattr(os, "chown")  # as on Windows, which cannot exchange folders
    after_each_step.append(end)
    destination, commit = stage(NEW, "second")
    with pytest.raises(ending):
        commit()
    assert len(set(parts(folder).values())) <= 1
    if ending is SystemExit:  # It stands for a worker that is killed.
        for given in "out", "out/*.txt":
            with pytest.raises(InputError, match=r"killed while replacing|no file matches"):
                find_documents(locations_of(given), ReadOptions())
    if ending is SystemExit or steps == 1:
        destination.discard_staging(of_earlier_runs=False)
    assert parts(folder) == NEW
    assert [file.name for file in find_documents(locations_of("out"), ReadOptions())] == [
        f"out/{name}" for name in NEW
    ]


def test_parts_of_an_earlier_release_are_replaced(folder):
    (folder / "o").mkdir()
    (folder / "o/part-00000-ssj0123456789ab.tsv").touch()
    write("o/", "new")
    assert sorted(files(folder)) == ["o/_SUCCESS", "o/part-00000-ssj.tsv"]
