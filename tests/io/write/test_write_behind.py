import os

from beam_ssj.io.storage import write_behind


def test_a_large_file_is_whole_and_leaves_the_cache_as_it_grows(tmp_path, monkeypatch):
    advised, pieces = [], [os.urandom(1 << 16) for _ in range(20)]
    monkeypatch.setattr(write_behind, "_SMALL_BYTES", 1 << 18)
    monkeypatch.setattr(os, "posix_fadvise", lambda *call: advised.append(call), raising=False)
    monkeypatch.setattr(os, "POSIX_FADV_DONTNEED", 4, raising=False)
    with write_behind.WriteBehind(str(path := tmp_path / "new" / "file")) as stream:
        stream.write(pieces[0])
        assert not advised
        stream.writelines(pieces[1:])
        with stream._is_idle:
            assert advised
    assert path.read_bytes() == b"".join(pieces)
