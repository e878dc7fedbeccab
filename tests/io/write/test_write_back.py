import io

import numpy as np
import pyarrow as pa
import pytest
from crawls import response

from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_of
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.rereading import SourceSplit, record_positions_of
from beam_ssj.io.storage.files import File
from beam_ssj.io.write.write_back import Changes, Selection, WriteBack

TEXTS = {
    "in.txt": "é😀\r\n\rb\n c",
    "in.csv": 'Text,x\r\n"é\r\n😀",1\rb, \n',
    "in.jsonl": '{"text":"é😀"}\r\n {"text":"\\u0062"}',
}
# The encoding that the user names, and how the file is stored.
ENCODINGS = [
    (named, mark, stored)
    for stored in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    for named, mark in [(stored[:6], "\ufeff"), (stored, "\ufeff"), (stored, "")]
] + [("utf-8", "\ufeff", "utf-8"), ("utf-8", "", "utf-8"), ("gb18030", "\ufeff", "gb18030")]


def written_back(path, content, encoding):
    file = File(path.name, str(path), path.write_bytes(content))
    options, out = ReadOptions(encoding=encoding), io.BytesIO()
    split, write_back = Split(file, 0, True), WriteBack([file], options, Changes(), "-")
    chunks = list(format_of(file, options).read(split))
    record_positions = np.concatenate(
        [record_positions_of(split, each.records.positions) for each in chunks]
    )
    digests = np.concatenate([each.digests for each in chunks])
    selection = Selection(
        SourceSplit([split], options),
        pa.table({"record_position": record_positions, "digest": digests}),
    )
    write_back.format.write(out, None, [selection.as_row()])
    return out.getvalue()


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(("named", "mark", "stored"), ENCODINGS)
def test_keeping_every_record_keeps_every_byte(tmp_path, name, named, mark, stored):
    content = (mark + TEXTS[name]).encode(stored)
    assert written_back(tmp_path / name, content, named) == content


def test_an_archive_is_not_converted_to_the_encoding_of_the_stopwords(tmp_path):
    content = response("http://a.com/", "<p>é".encode())
    assert written_back(tmp_path / "in.warc", content, "cp1252") == content
