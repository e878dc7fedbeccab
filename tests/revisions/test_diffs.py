import bz2
import io
import json
import random
import tracemalloc

import pytest
import rapidfuzz
from msgspec.json import encode
from plain_edits import Aligner
from wiki_dumps import revisions, steps

from beam_ssj.revisions import diffs, edits
from beam_ssj.revisions.bz2_blocks import _BLOCK, _find_marks, blocks
from beam_ssj.revisions.rebuild import Fault, rebuild
from beam_ssj.revisions.rows import Diff, Revision, RevisionHeader, RevisionPair, SourceRevision
from beam_ssj.revisions.selection import Selection, Significance
from beam_ssj.revisions.workspace import Limits

PARTS = ["a", "b", "ab", " ", " ", "\n", "\r\n", "\r", "😀", "😁", "é", "è", "漢", ",", "\u3000"]
PARTS += ["\xa0", "\x1f", "\x00", '"\\', "\t", "—", "long_word" * 9]


def diffs_of(texts):
    return list(diffs.settled(diffs.drafts(steps(texts), with_deleted_text=True)))


@pytest.mark.parametrize("seed", range(100))
def test_random_edits_rebuild_and_are_measured(monkeypatch, seed):
    rng = random.Random(seed)
    if seed % 2:  # run out of each kind of work
        limit = {rng.choice(Limits._fields): rng.choice([1, 4, 60])}
        monkeypatch.setattr(edits, "LIMITS", Limits(**limit))
    monkeypatch.setattr(diffs, "_BATCH_BYTES", rng.choice([1, 4000, 1 << 20]))
    parts, texts = rng.choices(PARTS, k=rng.choice([0, 5, 300])), []
    for _ in range(20):
        for _ in range(rng.randrange(4)):
            at, size = rng.randint(0, len(parts)), rng.randrange(4)
            parts[at : at + size] = rng.choices(PARTS, k=rng.choice([size, 0, 5]))
        texts.append("".join(parts))
    rows = diffs_of(texts)
    assert [revision.text for _, revision in rebuild(rows)] == texts
    for old, new, row in zip(texts, texts[1:], rows[1:], strict=False):
        before, after = set(old.split()), set(new.split())
        assert row.similarity == (
            len(before & after) / len(before | after) if before | after else 1
        )
        assert row.added - row.removed == len(new.encode()) - len(old.encode())
        assert row.checksum == diffs.checksum_of(new.encode())
        plain = Aligner(edits.LIMITS).edits(old.encode(), new.encode())
        listed = encode([(at, len(deleted), inserted.decode()) for at, deleted, inserted in plain])
        assert (
            row.edits
            == (listed.decode() if len(listed) <= len(new.encode()) or not plain else None)
            or row.kind == "revert"
        )
        assert json.loads(row.deleted_text) == [
            [at, gone.decode()] for at, gone, _ in plain if gone
        ]


@pytest.mark.skipif(rapidfuzz.__version__ < "4", reason="it breaks ties in another way")
@pytest.mark.parametrize("sizes", [(1500, 9000), (7000, 7000), (12_000, 12_000)])
def test_long_rewrites_get_the_plain_edits(sizes):
    rng = random.Random(0)
    old, new = (" ".join(f"w{int(9 / rng.random())}" for _ in range(n)).encode() for n in sizes)
    plain = Aligner(edits.LIMITS).edits(old, new)
    (found,) = edits.compared(old, [new], with_deleted_text=True)
    assert json.loads(found.deleted_text) == [[at, gone.decode()] for at, gone, _ in plain if gone]
    assert len(plain) > 500


def test_far_apart_edits_of_a_long_list_stay_small():
    lines = [f"item {number}\n" for number in range(60_000)]
    row = diffs_of(["".join(lines), "".join(["top\n", *lines[:-1]])])[1]
    assert (row.kind, row.added, row.removed) == ("diff", 4, len(lines[-1]))


def test_a_revert_is_a_pointer_only_within_reach():
    texts = [f"{'word ' * 20}{number}" for number in range(70)]
    rows = diffs_of([*texts, texts[68], texts[0]])
    assert [(row.kind, row.restores_id) for row in rows[-2:]] == [("revert", "68"), ("diff", "0")]


@pytest.mark.parametrize("seed", range(20))
def test_dropping_reverted_texts_in_the_parts_of_a_page_changes_no_row(monkeypatch, seed):
    monkeypatch.setattr(diffs, "_CHAIN_LENGTH", 7)
    monkeypatch.setattr(diffs, "REVERT_REACH", 4)
    rng = random.Random(seed)
    texts = rng.choices(["", *(f"{'word ' * 20}{number}" for number in range(4))], k=60)
    drafts, cut = list(diffs.drafts(steps(texts))), rng.randrange(60)
    light = [
        *diffs.without_reverted_texts(drafts[:cut]),
        *diffs.without_reverted_texts(drafts[cut:]),
    ]
    assert light != drafts
    assert list(diffs.settled(light)) == list(diffs.settled(drafts))


def test_a_damaged_diff_gives_no_text():
    rows = diffs_of(["word " * 20 + end for end in ("a", "b", "c")])
    rows[1] = rows[1]._replace(edits=rows[1].edits.replace("b", "x"))
    _, damaged, dependent = rebuild(rows)
    assert isinstance(damaged, Fault) and "revision 1 is damaged" in damaged.cause
    assert "revision 2 builds on revision 1" in dependent.cause


def test_edits_that_were_tampered_with_give_the_right_text_or_none():
    rng, filler = random.Random(0), "word " * 30
    texts = [f"a {filler}b\n{filler}c", f"é {filler}\n{filler}😀 d"]
    first, second = diffs_of(texts)
    faults = 0
    for _ in range(1000):
        at = rng.randrange(len(second.edits))
        noise = rng.choice([*'[],"-019\\', "", "9" * 30, "1.5", "null", "\\ud800"])
        changed = second.edits[:at] + noise + second.edits[at + rng.randrange(2) :]
        _, found = rebuild([first, second._replace(edits=changed)])
        faults += isinstance(found, Fault)
        assert (
            "revision 1 is damaged" in found.cause if len(found) == 3 else found[1].text == texts[1]
        )
    assert faults > 800


@pytest.mark.parametrize(
    "listed", [[[2, 0, ""], [1, 0, ""]], [[-1, 0, ""]], [[1, -1, ""]], [[3, 1, ""]]]
)
def test_edits_must_ascend_within_the_text(listed):
    with pytest.raises(ValueError, match="out of place"):
        edits.apply_edits(b"abc", listed)


def test_the_edits_of_one_revision_are_bounded(monkeypatch):
    monkeypatch.setattr(edits, "LIMITS", Limits(matches=10))
    old = "".join(f"line number {number} of a list\n" for number in range(100))
    row = diffs_of([old, old.replace("5 of", "5 in")])[1]
    assert 0 < len(json.loads(row.edits)) <= 11


def test_rebuilding_holds_no_more_texts_in_a_longer_history():
    def peak(length):
        rows = diffs_of([f"{'x' * 20_000} {number}" for number in range(length)])
        tracemalloc.start()
        try:
            assert sum(not isinstance(found, Fault) for found in rebuild(rows)) == length
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 1.1 * peak(100)


@pytest.mark.parametrize("row", [Revision, RevisionPair, Diff, SourceRevision])
def test_rows_begin_with_the_header(row):
    header = list(RevisionHeader.__annotations__.items())
    assert list(row.__annotations__.items())[: len(header)] == header


def test_significant_keeps_the_last_of_each_run():
    words = [f"w{number:03}" for number in range(200)]
    texts = [words, [*words, "x"], words[:190] + ["y"] * 60, words[5:190] + ["y"] * 60, words[:30]]
    made = revisions(map(" ".join, texts))
    made.append(made[0]._replace(revision_id="5", minor=True))
    for rule, kept in (Significance(), "135"), (Significance(min_similarity=0.99), "1235"):
        chosen = Selection(rule=rule).of_whole_page(made, [])
        assert "".join(revision.revision_id for revision in chosen) == kept


def test_a_chance_magic_in_bz2_is_passed_over(monkeypatch):
    content = random.Random(0).randbytes(230_000)
    packed = bz2.compress(content, 1)

    def with_chance(data):
        at = data.find(packed[5000:5016])
        return sorted(_find_marks(data) + [(8 * at + 3, _BLOCK)] * (at >= 0))

    monkeypatch.setattr("beam_ssj.revisions.bz2_blocks._find_marks", with_chance)
    found = list(blocks(io.BytesIO(packed), 0))
    assert b"".join(block.content for block in found) == content
    assert list(blocks(io.BytesIO(packed), 4000)) == found[1:]
