"""The index without Beam, against the obvious Python."""

import random
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
import reference
from indexes import change

from beam_ssj import Index, InputError
from beam_ssj.index import entries, order, postings, snapshot
from beam_ssj.index.folder import local_folder
from beam_ssj.index.manifest import latest_version, read_manifest
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.tables import Meter, Table, encode, write_file
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity
from beam_ssj.native.arrays import offsets_of


def as_lists(lists):
    sizes = np.array([len(each) for each in lists], np.int64)
    return HashLists(offsets_of(sizes), np.array([v for each in lists for v in each], np.uint64))


def as_documents(sets):
    return [(identifier, " ".join(tokens)) for identifier, tokens in sets]


def pairs_in(path, queries, similarity):
    folder = local_folder(path)
    opened = snapshot.Snapshot(folder, read_manifest(folder, latest_version(folder)))
    ids, texts = (pa.array(c, pa.large_string()) for c in zip(*as_documents(queries), strict=True))
    ours = SortedSets.of(*opened.tokenizer.tokenize(ids, texts)).lists
    rows = []
    for found in opened.matches(ours, similarity, Meter()):
        names = ids.take(found.queries).to_pylist(), opened.ids(found.numbers).to_pylist()
        rows += zip(*names, found.overlaps, ours.sizes[found.queries], found.sizes, strict=True)
    return sorted(rows)


@pytest.mark.parametrize("bits", [27, 43, 60])
def test_lists_come_back_as_they_were(bits, tmp_path):
    rng, top = random.Random(bits), 2**bits - 1
    lists = [sorted(rng.randint(0, top) for _ in range(size)) for size in [*range(70), 5000]]
    lists += [[0], [top], [0, 0, top, top], [top] * 300, [0] * 300]
    folder = local_folder(tmp_path)
    files = [
        write_file(folder, "x", values=encode(as_lists(each), bits)) for each in (lists, lists)
    ]
    rows = np.array(sorted(rng.sample(range(2 * len(lists)), 120)))
    offsets, values = Table(folder, files).lists("values", rows, bits)
    assert [each.tolist() for each in np.split(values, offsets[1:-1])] == [
        lists[row % len(lists)] for row in rows
    ]


def test_a_prefix_is_the_first_tokens_by_level_and_hash():
    rng = random.Random(0)
    tokens = [rng.getrandbits(entries.TOKEN_BITS) for _ in range(60)]
    counts = {token: rng.choice([0, 1, 2, 2, 5, 40]) for token in tokens}
    common = order.common_tokens(np.repeat(np.array(tokens, np.uint64), list(counts.values())))
    sets = [sorted(rng.sample(tokens, rng.randint(0, 30))) for _ in range(200)]
    lengths = [rng.randint(0, len(each)) for each in sets]
    offsets, found = order.Order(common).prefixes(as_lists(sets), np.array(lengths))
    for own, length, prefix in zip(sets, lengths, np.split(found, offsets[1:-1]), strict=True):
        assert set(prefix.tolist()) == set(sorted(own, key=lambda t: max(counts[t], 1))[:length])


def test_size_classes_hold_their_sizes():
    sizes = np.array([*range(5000), 2**20 - 1, 2**20, 2**32 - 1])
    classes = entries.size_classes(sizes)
    assert (entries.LEAST_SIZES[classes] <= sizes).all()
    assert (sizes < entries.LEAST_SIZES[classes + 1]).all()
    assert classes.max() + 1 < 2**entries.CLASS_BITS


@pytest.mark.parametrize("seed", range(18))
def test_any_history_gives_the_pairs_of_the_documents_then_present(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    vocabulary, longest = rng.choice([(30, 12), (30, 12), (400, 400)])
    if seed % 2:  # as a large index: many files, a sampled order, and work in pieces
        monkeypatch.setattr(postings, "FILE_ENTRIES", 60 if longest < 99 else 1500)
        monkeypatch.setattr(postings, "HITS_AT_ONCE", 30)
        monkeypatch.setattr(snapshot, "TOKENS_AT_ONCE", 50)
        monkeypatch.setattr(order, "SAMPLE_TOKENS", 100)
        monkeypatch.setattr(order, "MOST_COMMON_TOKENS", 10)
    measure = ["jaccard", "cosine", "dice"][seed % 3]
    thresholds = sorted(rng.sample(["0.05", "0.3", "0.5", "0.55", "0.7", "0.8", "0.9", "1"], 2))
    sets = reference.random_sets(seed, 90, vocabulary, longest)
    queries, present = rng.sample(sets, 25), {}
    for step in range(5):
        gone = rng.sample(sorted(present), rng.choice([0, len(present) // 3, len(present)]))
        for identifier in gone:
            del present[identifier]
        absent = [each for each in sets if each[0] not in present]
        added = rng.sample(absent, min(len(absent), rng.choice([0, 1, 20, 50])))
        present |= added
        change(
            tmp_path, as_documents(added), [*gone, "unknown"], compact=step and rng.random() < 0.3,
            measure=measure, threshold=str(Fraction(thresholds[0])),
        )  # fmt: skip
        index, threshold = Index(tmp_path), thresholds[step % 2]
        assert len(index) == len(present)
        assert [i in index for i, _ in queries[:5]] == [i in present for i, _ in queries[:5]]
        assert pairs_in(tmp_path, queries, Similarity.parse(measure, threshold)) == reference.pairs(
            queries, present.items(), measure, threshold
        )


@pytest.mark.parametrize("measure", ["jaccard", "cosine", "dice"])
def test_a_pair_on_the_threshold_is_found_when_its_common_tokens_come_last(measure, tmp_path):
    """The worst case for a prefix, for sizes on either side of the size classes' edges."""
    similarity = Similarity.parse(measure, "0.8")

    def shaped(name, size, common):
        return name, [f"c{n}" for n in range(common)] + [
            f"{name}x{n}" for n in range(size - common)
        ]

    sizes = [5, 10, 63, 64, 65, 80, 100, 127, 128, 130, 160, 200]
    shapes = {
        (a, needed)
        for a in sizes
        for b in sizes
        if (needed := similarity.required_overlap(*sorted([a, b]))) <= min(a, b)
    }
    left, right = ([shaped(f"{s}{a}n{c}", a, c) for a, c in sorted(shapes)] for s in "lr")
    change(tmp_path, as_documents(right), measure=measure)
    assert pairs_in(tmp_path, left, similarity) == reference.pairs(left, right, measure, "0.8")


def test_a_query_gives_the_best_first(tmp_path):
    change(tmp_path, [("10", "a b c d"), ("9", "A, b; c d"), ("x", "a b c d e"), ("e", "")])
    index = Index(tmp_path)
    assert index.query("a b c d e") == [("x", 1.0), ("9", 0.8), ("10", 0.8)]
    assert index.query(list("edcba"), threshold=0.9) == [("x", 1.0)]
    assert index.query("") == index.query([]) == index.query("never seen") == []
    with pytest.raises(InputError, match=r"made for jaccard 0\.8, and would lose pairs at 0\.7"):
        index.query("a", threshold=0.7)
    with pytest.raises(InputError, match="not bytes"):
        index.query(b"a")
