"""The format is a promise: `format-1` was made by release 0.2.0, and is never made again.

It has examples/headlines.csv at Jaccard 0.3, with ngram 2, the stopword "the" and folded accents.
Its second version adds LONG and UNUSUAL, and deletes the id 2.
"""

import json
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import mmh3
import pyarrow as pa
import pytest
from indexes import change

from beam_ssj import Index
from beam_ssj.index.manifest import TOKEN_HASH
from beam_ssj.index.sets import SortedSets
from beam_ssj.text.tokenizer import Tokenizer

pytestmark = pytest.mark.filterwarnings("ignore:.*made with Unicode")

STORED = Path(__file__).parent / "format-1"
PAGE = Path(__file__).parents[2] / "docs" / "index-format.md"
LONG = " ".join(f"w{number}" for number in range(301))
UNUSUAL = "Ｃafé ΟΔΟΣ naïve_straße 東京タワー ภาษาไทย 3.14"
HEADLINE = "Harbour bridge closes for repairs after winter storm"


def murmur(data):
    return mmh3.hash64(data, signed=False)[0]


def test_the_token_hash_is_pinned():
    texts = pa.array(["The quick, brown fox"], pa.large_string())
    words = SortedSets.of(*Tokenizer("words", 3).tokenize(texts, texts)).lists.hashes.tolist()
    assert TOKEN_HASH == "murmur3_x64_128_low60"
    assert words == sorted(murmur(each) % 2**60 for each in ("the quick brown", "quick brown fox"))
    assert words == [712266039207236994, 1034283463223898166]


def test_the_stored_index_answers_and_can_be_changed(tmp_path):
    path = shutil.copytree(STORED, tmp_path / "index")
    for compact in False, True, False:
        index = Index(path)
        assert index.query(HEADLINE) == [("1", 1.0), ("3", 1.0), ("5", 0.75)]
        assert index.query(LONG.partition(" w200")[0]) == [("long", 199 / 300)]
        assert index.query(UNUSUAL) == [("unusual", 1.0)]
        assert ("2" in index, "4" in index) == (False, True)
        change(path, [(f"new{len(index)}", f"one more{len(index)}")], compact=compact)
    assert len(Index(path)) == 16


def test_the_manual_describes_the_stored_files():
    """Read with nothing but the page's own words and code."""
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.S)[1], names)
    decode, content = names["decode"], (STORED / "versions/00000002/manifest.json").read_bytes()
    assert (
        zlib.crc32(content.partition(b'"index":')[2].rstrip()[:-1]) == json.loads(content)["crc32"]
    )
    manifest = json.loads(content)["index"]

    def column(files, name):
        for file in files:
            table = pa.ipc.open_file(STORED / file["name"]).read_all().to_pydict()
            for row, value in enumerate(table[name]):
                check = murmur(value) + murmur(file["name"]) + row
                assert table[f"{name}_check"][row] == check % 2**32
                yield value

    levels = {value >> 8: value & 255 for value in decode(*column([manifest["order"]], "values"))}
    all_ids = [each for one in manifest["segments"] for each in column(one["sets"], "id")]
    assert [all_ids[n] for n in decode(*column([manifest["deleted"]], "values"))] == ["2"]
    for segment in manifest["segments"]:
        ids, buckets = (
            list(column(segment["sets"], "id")),
            list(column(segment["postings"], "entries")),
        )
        d, k, expected = len(ids).bit_length(), len(buckets).bit_length() - 1, []
        for number, tokens in enumerate(map(decode, column(segment["sets"], "tokens"))):
            n, e = len(tokens), max(len(tokens).bit_length() - 6, 0)
            tokens.sort(key=lambda token: levels.get(token >> 8, 0))
            prefix = tokens[: n - max(1, -(-n * 3 // 10)) + 1 + n // 64]
            for key, kind in [(murmur(ids[number]), 0), *((t, 32 * e + (n >> e)) for t in prefix)]:
                bucket, fingerprint = divmod(key % 2**48 >> 32 - k, 2**16)
                expected.append((bucket, fingerprint << 10 + d | kind << d | number))
        stored = [(b, entry) for b, each in enumerate(buckets) for entry in decode(each, 26 + d)]
        assert stored == sorted(expected)


def test_a_query_does_not_import_beam():
    code = f"import sys, beam_ssj; print(beam_ssj.Index({str(STORED)!r}).query({LONG!r})[0].id)"
    code += "; print('apache_beam' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "long\nFalse\n"
