"""Sets against an index that holds a crowd of near-copies."""

import random

import pyarrow as pa
import pytest
import reference
from indexes import change

from beam_ssj.dedup.rule import Rule
from beam_ssj.index import postings
from beam_ssj.index.best import best_matches
from beam_ssj.index.folder import local_folder
from beam_ssj.index.manifest import latest_version, read_manifest
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import NONE, Snapshot
from beam_ssj.index.tables import Meter

TEMPLATE = [f"w{number}" for number in range(40)]


@pytest.fixture(autouse=True)
def small_crowds(monkeypatch):
    monkeypatch.setattr(postings, "CROWDED", 20)


def pages(prefix, count, changes):
    rng, made = random.Random(prefix), {}
    for number in range(count):
        kept = rng.sample(TEMPLATE, len(TEMPLATE) - changes)
        made[f"{prefix}{number}"] = {*kept, *(f"{prefix}{number}x{at}" for at in range(changes))}
    return made


def as_documents(sets):
    return [(identifier, " ".join(sorted(words))) for identifier, words in sets.items()]


def found_in(path, sets, boilerplate=()):
    """Gives the match that each set gets, and the number of comparisons."""
    folder, meter = local_folder(path), Meter()
    snapshot = Snapshot(folder, read_manifest(folder, latest_version(folder)))

    def hashed(sets):
        columns = zip(*as_documents(sets), strict=True)
        arrays = (pa.array(each, pa.large_string()) for each in columns)
        return SortedSets.of(*snapshot.tokenizer.tokenize(*arrays))

    rule = Rule(snapshot.settings.similarity, hashed({"": boilerplate}).lists.hashes)
    pairs, _ = best_matches(hashed(sets), snapshot, rule, meter, NONE)
    return {row["left"]: row["right"] for row in pairs.to_pylist()}, meter.comparisons


def test_the_work_for_a_set_does_not_grow_with_the_crowd(tmp_path):
    new, work = pages("new", 50, 1), []
    for count in 100, 1000:
        change(tmp_path / f"{count}", as_documents(pages("old", count, 1)))
        found, comparisons = found_in(tmp_path / f"{count}", new)
        assert found.keys() == new.keys()
        work.append(comparisons)
    assert work[1] < 1.5 * work[0]


def jaccard(one, other):
    return len(one & other) / len(one | other)


@pytest.mark.parametrize("boilerplate", [set(), set(TEMPLATE[::10])])
def test_no_match_is_lost_and_one_of_few_is_the_best(tmp_path, boilerplate):
    """Three changes on each side make a match only where two of the places agree."""
    old, new = pages("old", 900, 3), pages("new", 60, 3) | pages("far", 5, 6)
    change(tmp_path, as_documents(old))
    change(tmp_path, delete=list(old)[:150])
    old = dict(list(old.items())[150:])
    found, _ = found_in(tmp_path, new, boilerplate)
    counts = []
    for name, words in new.items():
        scores = {key: jaccard(words, each) for key, each in old.items()}
        own = {key: jaccard(words - boilerplate, each - boilerplate) for key, each in old.items()}
        matches = [key for key in old if min(scores[key], own[key]) >= 0.8]
        matches.sort(key=lambda key: (-scores[key], reference.id_key(key)))
        assert found.get(name) in ((matches[:1] or [None]) if len(matches) < 10 else matches)
        counts.append(len(matches))
    assert 0 in counts and max(counts) > 10 and any(1 < count < 10 for count in counts)
    for name in list(new)[:10]:  # However a runner batches them, they get the same.
        assert found_in(tmp_path, {name: new[name]}, boilerplate)[0].get(name) == found.get(name)


def test_a_crowd_that_shares_only_boilerplate_is_not_read(tmp_path):
    """Each page matches all the others as a whole. Ten are copies of the index's last."""
    licence = [f"l{number}" for number in range(150)]

    def licensed(prefix, count):
        return {
            f"{prefix}{number}": {*licence, *(f"{prefix}{number}x{at}" for at in range(10))}
            for number in range(count)
        }

    old, new = licensed("old", 500), licensed("new", 40)
    copied = {f"copy{number}": f"old{number}" for number in range(490, 500)}
    new |= {name: old[of] - {f"{of}x{at}"} | {name} for at, (name, of) in enumerate(copied.items())}
    change(tmp_path, as_documents(old))
    found, comparisons = found_in(tmp_path, new, licence)
    assert found == copied
    assert comparisons < 30 * len(new)
