import numpy as np
import pyarrow as pa
import pytest

from beam_ssj import TokenSet
from beam_ssj.native.hashing import hash_strings
from beam_ssj.text.tokens import Tokens


def of_tokens(words):
    return Tokens.from_rows([TokenSet("", words)]).hashes(quick=True)


def of_strings(words):
    return hash_strings(pa.array(words), quick=True)


pytestmark = pytest.mark.parametrize("quick", [of_tokens, of_strings])


def test_the_quick_hash_sees_every_byte_and_the_length_and_nothing_else(quick):
    words = ["\0" * size for size in range(130)]
    words += [
        f"{word[:at]}{new}{word[at + 1 :]}"
        for word in words
        for at in range(len(word))
        for new in "ab "
    ]
    assert len(set(quick(words).tolist())) == len(words)
    assert quick(words).tolist() == quick(words[::-1]).tolist()[::-1]


def test_each_bit_of_the_quick_hash_is_even_for_words_that_count_up(quick):
    for pattern in (
        "{}",
        "define reg {} mask 0x",
        "a long way in front of the number {} and then some more",
    ):
        hashes = quick([pattern.format(number) for number in range(20_000)])
        shares = np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64).mean(axis=0)
        assert abs(shares - 0.5).max() < 0.02
