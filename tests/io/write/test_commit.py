"""Replacing an output: who may read it, and what happens when two runs try at once."""

import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import pytest

from beam_ssj import Document, WriteTable, pipeline_options
from beam_ssj.errors import StorageError, root_cause
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write import rivals, write_table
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
    finished, won = write_table._finished, {}

    def overtaken(*arguments):
        monkeypatch.setattr(write_table, "_finished", finished)
        with ThreadPoolExecutor() as pool:
            pool.submit(write, output, "quick").result()
        won.update(files(folder))
        return finished(*arguments)

    monkeypatch.setattr(rivals, "_LONGEST_PAUSE", 0)
    monkeypatch.setattr(write_table, "_finished", overtaken)
    with pytest.raises(Exception, match="another run") as failure:
        write(output, "slow")
    assert root_cause(failure.value).startswith(f"{output}: another run wrote this output")
    assert files(folder) == won
    assert "id\ttext\n1\tquick\n" in won.values()


def test_of_runs_that_ask_at_the_same_moment_one_wins(folder, monkeypatch):
    monkeypatch.setattr(rivals, "_LONGEST_PAUSE", 0.1)
    together = threading.Barrier(2)

    def wins(run):
        destination = Destination(Location.of("o/"), None, run)
        rivals._mark(destination, "asking")
        together.wait()
        try:
            rivals.win(destination, frozenset(), [])
        except StorageError:
            return False
        return True

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(wins, "ab")) == [False, True]


def test_parts_of_an_earlier_release_are_replaced(folder):
    (folder / "o").mkdir()
    (folder / "o/part-00000-ssj0123456789ab.tsv").touch()
    write("o/", "new")
    assert sorted(files(folder)) == ["o/_SUCCESS", "o/part-00000-ssj.tsv"]
