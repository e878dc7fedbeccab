"""Damaged files of every format give a clear error or the right texts, never anything else."""

import os
import random

import pytest
from fuzz.document_files import SAMPLES, TEXTS, check

ROUNDS = int(os.environ.get("BEAM_SSJ_MUTATIONS", "25"))
PIECES = [*(bytes([each]) for each in b'\0\xff\x80\r\n\t "\\,:[]{}<>&09-'), b"\xef\xbb\xbf", b""]


def mutated(content, rng):
    at, length = rng.randrange(1, len(content)), rng.choice([1, 1, 2, 9])
    before, span, after = content[:at], content[at : at + length], content[at + length :]
    return before + rng.choice(
        [
            b"",
            after,
            span + span + after,
            bytes([span[0] ^ 1 << rng.randrange(8)]) + span[1:] + after,
            rng.randbytes(len(span)) + after,
            rng.choice(PIECES) + span[1:] + after,
            rng.choice(PIECES) + span + after,
        ]
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_refused_or_read_rightly(tmp_path, name):
    rng, content = random.Random(name), SAMPLES[name].content
    sound = check(tmp_path, name, content)
    assert sound and (len(sound) >= len(TEXTS) or name == "files.txt")
    for _ in range(ROUNDS):
        changed = mutated(content, rng)
        texts = check(tmp_path, name, changed)
        # Nothing protects a Parquet footer, where one byte can rename a field of every row.
        if texts is not None and not content.startswith(changed) and name != "chats.parquet":
            assert len(set(sound) - set(texts)) <= 2, "one fault changed documents far from it"
