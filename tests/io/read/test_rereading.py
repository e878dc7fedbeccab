import gzip
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from crawls import response

from beam_ssj import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.digests import digests_of
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.rereading import SourceSplit
from beam_ssj.io.storage.files import File


def parquet(texts):
    out = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), out, row_group_size=2)
    return out.getvalue()


WRITERS = {
    "a.txt": lambda texts: "".join(f"{text}\n" for text in texts).encode(),
    "a.csv": lambda texts: "".join(f"{text}\n" for text in ["text", *texts]).encode(),
    "a.jsonl.gz": lambda texts: gzip.compress(
        "".join(f'{{"text":"{t}"}}\n' for t in texts).encode()
    ),
    "a.parquet": parquet,
    "a.warc": lambda texts: b"".join(response("http://a.com/", text.encode()) for text in texts),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("later", ["cba", "abd", "ab"])
def test_a_second_reading_refuses_records_that_differ_or_are_missing(tmp_path, name, later):
    path = tmp_path / name
    split = Split(File(name, str(path), path.write_bytes(WRITERS[name](list("abc")))), 3, True)
    source_split = SourceSplit([split], ReadOptions())
    ((table, *_),) = source_split.read()
    record_positions, digests = (
        table[name].to_numpy()[[2, 0]] for name in ("record_position", "digest")
    )
    assert source_split.located(record_positions)["file"].to_pylist() == [name, name]
    found = [
        text
        for _, texts in source_split.documents(record_positions, digests)
        for text in texts.to_pylist()
    ]
    assert found == ["a", "c"]
    assert sum(len(rows) for *_, rows in source_split.stored(record_positions, digests)) == 2
    path.write_bytes(WRITERS[name](list(later)))
    for read in source_split.documents, source_split.stored:
        with pytest.raises(InputError, match=f"{name}: changed while"):
            list(read(record_positions, digests))


def test_a_digest_depends_on_every_byte_of_its_record_and_on_no_other():
    rng = random.Random(1)
    records = [rng.randbytes(length) for length in range(100)]
    changed = [
        each[:at] + bytes([each[at] ^ 128]) + each[at + 1 :]
        for each in records
        for at in range(len(each))
    ]
    variants = list({*records, *changed, *(bytes(length) for length in range(100))})
    digests = digests_of([pa.array(variants)]).tolist()
    assert len(set(digests)) == len(variants)
    assert digests_of([pa.array(variants[::-1])]).tolist() == digests[::-1]
