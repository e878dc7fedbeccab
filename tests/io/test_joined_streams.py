import bz2
import lzma

import pytest
from wiki_dumps import file_at

from beam_ssj.io.storage.files import DamagedFile, open_file


@pytest.mark.parametrize(("name", "codec"), [("a.bz2", bz2), ("a.xz", lzma)])
def test_no_damage_to_a_later_stream_ends_the_file_silently(tmp_path, name, codec):
    def read(packed):
        try:
            with open_file(file_at(tmp_path / name, packed)) as stream:
                return stream.read()
        except DamagedFile:
            return None

    first, second = codec.compress(b"one "), codec.compress(b"two")
    assert read(first + bytes(8) + codec.compress(b"") + second + bytes(1 << 17)) == b"one two"
    for at in range(len(second)):
        damaged = second[:at] + bytes([second[at] ^ 0x10]) + second[at + 1 :]
        assert read(first + damaged) in (None, b"one two")
        assert at == 0 or read(first + second[:at]) is None
