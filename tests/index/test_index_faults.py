"""Killed and racing updates, and damaged files."""

import re

import pytest
from indexes import begin, change, stage

from beam_ssj import Index, InputError
from beam_ssj.index import tables
from beam_ssj.index.folder import LocalFolder

OLD = [(f"old{n}", f"a{n} b{n} c{n} d{n} shared") for n in range(30)]
NEW = [(f"new{n}", f"e{n} f{n} g{n} h{n} shared") for n in range(30)]


def found(index):
    return [match.id for _, text in OLD + NEW for match in index.query(text)]


def ids(documents):
    return [identifier for identifier, _ in documents]


def unused_files(path):
    used = {file.name for file in begin(path).base.files()}
    return {str(each.relative_to(path)) for each in path.glob("segments/*/*")} - used


@pytest.fixture
def path(tmp_path):
    change(tmp_path / "index", OLD)
    return tmp_path / "index"


@pytest.mark.parametrize("compact", [False, True])
def test_an_update_killed_at_any_write_leaves_one_whole_version(path, compact, monkeypatch):
    write, outcomes = LocalFolder.write, []

    def dying(folder, name, content):
        nonlocal writes_left
        writes_left -= 1
        write(folder, name, content[: len(content) // 2] if writes_left < 0 else content)
        if writes_left < 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(LocalFolder, "write", dying)
    for allowed in range(20):
        writes_left = allowed
        try:
            change(path, NEW, ["old0"], compact=compact)
            break
        except KeyboardInterrupt:
            outcomes.append(found(Index(path)))
    assert len(outcomes) >= 5
    assert outcomes == [ids(OLD)] * len(outcomes)
    assert found(Index(path)) == ids(OLD[1:] + NEW)
    assert unused_files(path) == set()


def test_of_two_updates_one_fails_and_can_be_run_again(path):
    first, second = begin(path), begin(path)
    staged = stage(second, NEW[10:])
    first.commit(*stage(first, NEW[:10]))
    with pytest.raises(InputError, match="another update changed the index first"):
        second.commit(*staged)
    assert found(Index(path)) == ids(OLD + NEW[:10])
    assert unused_files(path) == set()
    change(path, NEW[10:])
    assert found(Index(path)) == ids(OLD + NEW)


def test_a_slow_update_cannot_take_a_number_that_a_compaction_has_passed(path):
    slow = begin(path)
    staged = stage(slow, NEW[10:])
    change(path, NEW[:10])
    change(path, compact=True)
    with pytest.raises(InputError, match="another update"):
        slow.commit(*staged)


def test_clearing_up_spares_an_update_that_began_after_the_commit(path):
    compaction = begin(path, compact=True)
    committed = compaction.commit(*stage(compaction))
    later = begin(path)
    staged = stage(later, NEW)
    compaction.clear_up(committed)
    later.commit(*staged)
    assert found(Index(path)) == ids(OLD + NEW)


def test_a_commit_may_be_retried(path):
    update = begin(path)
    staged = stage(update, NEW, ["old0"])
    update.commit(*staged)
    update.clear_up(update.commit(*staged))
    assert found(Index(path)) == ids(OLD[1:] + NEW)
    assert unused_files(path) == set()


def test_a_reader_keeps_its_version(path):
    reader = Index(path)
    change(path, NEW, ["old0"])
    change(path, compact=True)
    assert found(reader) == ids(OLD)


def test_a_reader_that_a_compaction_overtakes_opens_the_new_version(path, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        change(path, NEW, compact=True)
        return LocalFolder.mapped(*arguments)

    monkeypatch.setattr(LocalFolder, "mapped", overtaken)
    assert found(Index(path)) == ids(OLD + NEW)


def test_compacting_erases_what_was_deleted(path):
    def mentions():
        return sum(b"old17" in each.read_bytes() for each in path.rglob("*") if each.is_file())

    change(path, delete=["old17"])
    assert mentions() == 1
    change(path, compact=True)
    assert mentions() == 0


def test_a_missing_cut_or_swapped_file_is_named(path, tmp_path):
    change(path, NEW, ["old0"])
    files = [*path.glob("segments/*/*"), path / "versions/00000002/manifest.json"]
    assert {file.name.partition("-")[0] for file in files} > {
        "sets",
        "postings",
        "order",
        "deleted",
    }
    for file, other in zip(files, files[1:] + files[:1], strict=True):
        whole = file.read_bytes()
        for content in None, b"", whole[:-9], other.read_bytes():
            file.unlink() if content is None else file.write_bytes(content)
            with pytest.raises(InputError, match=re.escape(str(file))):
                Index(path)
        file.write_bytes(whole)


def test_no_altered_byte_of_a_large_file_changes_an_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SMALL_FILE", 0)
    change(tmp_path, OLD[:3])
    change(tmp_path, delete=["old1"])
    for file in tmp_path.glob("segments/*/*"):
        whole, refusals = file.read_bytes(), 0
        stored = next(each for each in begin(tmp_path).base.files() if each.name in str(file))
        places = [at for column in stored.columns.values() for at in column]
        for at in range(min(filter(None, places)), max(places) + 16):
            file.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
            try:
                index = Index(tmp_path)
                assert [index.query(text) for _, text in OLD[:3]] == [
                    [("old0", 1)],
                    [],
                    [("old2", 1)],
                ]
            except InputError as error:
                refusals += str(error).startswith(f"{file}: has been altered")
        assert refusals > 20
        file.write_bytes(whole)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b"4/5", b"1/5", "is damaged"), (b'"format":1', b'"format":2', "upgrade beam_ssj")],
)
def test_an_altered_or_newer_manifest_is_refused(path, old, new, message):
    manifest = path / "versions/00000001/manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        Index(path)


def test_another_unicode_version_is_warned_of(path, monkeypatch):
    monkeypatch.setattr("unicodedata.unidata_version", "99.0.0")
    with pytest.warns(UserWarning, match="this Python has 99.0.0"):
        Index(path)


def test_an_index_opens_without_madvise_as_on_windows(path, monkeypatch):
    monkeypatch.delattr("mmap.MADV_RANDOM")
    assert found(Index(path)) == ids(OLD)
