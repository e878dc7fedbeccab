import random
import unicodedata

import mmh3
import pyarrow as pa
import pytest
import reference

from beam_ssj.native.hashing import hash_strings
from beam_ssj.rows import READY_TOKEN
from beam_ssj.text.normal_form import depends_on_neighbours, normalized
from beam_ssj.text.tokenizer import Tokenizer

CHARACTERS = "abAB1 \t\n_'-,.éÉ\u0301ßİΣσﬁＡ²½\u00a0\u2003\x1f中文かカーب\u064eहि😀𠀀\ufdfa\0"


def tokenize(texts, *settings):
    ids = pa.array(map(str, range(len(texts))), pa.large_string())
    batches = Tokenizer(*settings).tokenize(ids, pa.array(["", *texts], pa.large_string())[1:])
    found = dict(row for batch in batches for row in batch.rows())
    return [found[identifier] for identifier in ids.to_pylist()]


@pytest.mark.parametrize("name", ["words", "whitespace", "chars"])
@pytest.mark.parametrize("ngram", [1, 2, 5])
@pytest.mark.parametrize("stopwords", [(), ("a", "b", "中")])
def test_tokens_are_those_of_plain_python(name, ngram, stopwords):
    rng = random.Random(ngram)
    texts = ["".join(rng.choices(CHARACTERS, k=rng.randint(0, 25))) for _ in range(300)]
    expected = [reference.tokens(text, name, ngram, stopwords) for text in texts]
    assert tokenize(texts, name, ngram, stopwords) == expected


@pytest.mark.parametrize("name", ["words", "whitespace"])
def test_long_ascii_runs_are_cut_like_any_other_text(name):
    rng, every_code = random.Random(2), list(map(chr, range(128)))
    parts = [*every_code, "é", "中", "Word" * 40, " " * 70, *["plain words "] * 60]
    texts = ["".join(rng.choices(parts, k=rng.randint(0, 40))) for _ in range(300)]
    assert tokenize(texts, name) == [reference.tokens(text, name) for text in texts]


@pytest.mark.parametrize(
    "text", ["a中" * 999, "中" * 999, "a " * 999 + "a", "a", "", "\ufdfa" * 99]
)
def test_the_densest_texts_fit_their_buffers(text):
    assert tokenize([text, text]) == [reference.tokens(text)] * 2


def test_every_character_is_normalised_as_python_does():
    rng = random.Random(3)
    assigned = [chr(n) for n in range(0x20000) if unicodedata.category(chr(n))[0] != "C"]
    changing = [c for c in assigned if unicodedata.normalize("NFKC", c).lower() != c]
    marks = [character for character in assigned if depends_on_neighbours(character)]
    texts = [f"A{character}Ａ" for character in changing + marks]
    texts += [
        "".join(rng.choices(changing, k=4)) + " Plain" * rng.randrange(30) for _ in range(3000)
    ]
    spelled = normalized(pa.array(texts, pa.large_string())).to_pylist()
    expected = [unicodedata.normalize("NFKC", text).lower() for text in texts]
    assert [text.encode().lower().decode() for text in spelled] == expected


def test_whatever_composes_or_reorders_is_left_to_python():
    seconds = {"\u1161", "\u1175", "\u11a8", "\u11c2"}  # Hangul composes by rule, not by table
    for character in map(chr, range(0x110000)):
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            seconds.add(chr(int(parts[1], 16)))
        if unicodedata.combining(character):
            seconds.add(character)
    assert len(seconds) > 900
    assert [character for character in seconds if not depends_on_neighbours(character)] == []


def test_stopwords_are_normalised_like_the_text():
    assert tokenize(["The cat's hat"], "words", 1, ["THE, s"]) == [["cat", "hat"]]


def test_ready_tokens_are_left_as_they_are():
    ready = READY_TOKEN.join(["", "New York", "ﬁ!"])
    assert tokenize(["New York", ready]) == [["new", "york"], ["New York", "ﬁ!"]]


def test_hashes_are_murmurhash3():
    rng = random.Random(1)
    strings = ["".join(rng.choices(CHARACTERS, k=size)) for size in range(70)]
    strings += ["x" * size for size in range(50)]
    expected = [mmh3.hash64(string, signed=False)[0] for string in strings]
    assert hash_strings(pa.array(strings)).tolist() == expected
