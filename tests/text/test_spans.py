import random

import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.text.tokenizer import Tokenizer

PIECES = [*"aB7 \n.=<_éÉßİΣσ½ﬁ℀ﷺ中かｶﾞก้า한ᄒ𐌰𝐀😀Ａ™", "\u0301", "\u0338", "\u200d", "\xad", "\ufeff"]
PIECES += ["\u1161", "\u11ab", "\xa0", "\u3000", "\u0e33", "plain words of ASCII " * 4]


def spelled(tokenizer, texts):
    """Each text's words as they were written."""
    spans = tokenizer.spans(pa.array(["sliced off é", *texts], pa.large_string())[1:])
    words = np.arange(spans.offsets[-1])
    found = [
        bytes(spans.content[start:end]).decode()
        for start, end in zip(spans.starts(words), spans.ends(words), strict=True)
    ]
    return [
        found[start:stop] for start, stop in zip(spans.offsets, spans.offsets[1:], strict=False)
    ]


def test_a_span_is_the_word_as_written():
    texts = ["«Straße», CAFE\u0301\xa0ΟΔΟΣ!", "", "ﬁne co\xadop\u200e ＡＢ 中文", "\ufeffİz 1½"]
    assert spelled(Tokenizer(), texts) == [
        ["Straße", "CAFE\u0301", "ΟΔΟΣ"],
        [],
        ["ﬁne", "co\xadop", "ＡＢ", "中", "文"],
        ["İz", "1½", "½"],
    ]


def test_every_symbol_has_a_span():
    tokenizer, rng = Tokenizer("symbols"), random.Random(1)
    assert spelled(tokenizer, ["Well-known: x−2³ ❤\ufe0f🇸🇪!"]) == [
        ["Well", "known", "x", "−", "2", "³", "³", "❤\ufe0f", "🇸🇪"]
    ]
    pieces = [*PIECES, *"--!()+*—´²🇸🇪\ufe0f🏴", "====", "🏴\U000e0067\U000e007f", "\U000e0067"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 12))) for _ in range(3000)]
    words = tokenizer.words(pa.array(texts, pa.large_string()))
    assert list(map(len, spelled(tokenizer, texts))) == np.diff(words.offsets).tolist()


@pytest.mark.parametrize(
    ("name", "folds"), [("words", False), ("words", True), ("whitespace", False)]
)
def test_every_word_of_the_tokenizer_has_a_span_that_holds_it(name, folds):
    tokenizer, rng = Tokenizer(name, fold_accents=folds), random.Random(1)
    texts = ["".join(rng.choices(PIECES, k=rng.randint(0, 12))) for _ in range(3000)]
    words = tokenizer.words(pa.array(texts, pa.large_string()))
    written = spelled(tokenizer, texts)
    assert list(map(len, written)) == np.diff(words.offsets).tolist()
    again = tokenizer.words(
        pa.array([each for text in written for each in text], pa.large_string())
    )
    for word, row in zip(words.strings().to_pylist(), again.rows(), strict=True):
        assert word.replace("ς", "σ") in " ".join(row.tokens).replace("ς", "σ")
