import random

import numpy as np
import pytest

from beam_ssj.io.formats import lines as lines_module
from beam_ssj.io.formats.lines import OVERSIZED, read_blocks, read_lines_at, split_lines
from beam_ssj.io.storage.files import File


@pytest.mark.parametrize("ends", [[b"\n"], [b"\n", b"\r\n", b"\r"]])
@pytest.mark.parametrize("longest", [3, 5000])
@pytest.mark.parametrize("last", [b"", b"unended"])
def test_long_and_short_lines_are_cut_as_python_cuts_them(ends, longest, last):
    rng = random.Random(1)
    for count in 0, 1, 200, 200_000 // longest:
        lines = [b"x" * rng.choice([0, longest]) + rng.choice(ends) for _ in range(count)]
        content = b"".join(lines) + last
        assert split_lines(content).whole().to_pylist() == content.splitlines(keepends=True)


def test_other_control_characters_end_no_line():
    rng = random.Random(1)
    for size in [*range(200), 100_000]:
        content = bytes(rng.choices(b"x\t\n\v\f\r\x0e", k=size))
        assert split_lines(content).whole().to_pylist() == content.splitlines(keepends=True)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_line_is_fetched_whole_wherever_a_read_stops(tmp_path, end):
    sizes = [0, 1, *range(8189, 8195), *range(40957, 40963), 2_000_000]
    wanted = [b"x" * size + end for size in sizes] + [b"last"]
    (path := tmp_path / "lines.txt").write_bytes(b"".join(wanted))
    offsets = np.cumsum([0, *map(len, wanted[:-1])])
    blocks = read_lines_at(File("", str(path), path.stat().st_size), offsets)
    assert [line for block in blocks for line in block.whole().to_pylist()] == wanted


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_an_oversized_line_leaves_the_others_whole(tmp_path, monkeypatch, encoding):
    for name, size in ("MAX_DOCUMENT_BYTES", 40), ("BLOCK_BYTES", 9), ("_SMALL_READ", 4):
        monkeypatch.setattr(lines_module, name, size)
    rng, path = random.Random(1), tmp_path / "lines.txt"
    for _ in range(500):
        sizes = rng.choices([1, 2, 8, 37, *range(70, 80)], k=rng.randrange(6))
        text = "".join("x" * size + rng.choice(["\n", "\r\n", "\r"]) for size in sizes)
        path.write_bytes((text := rng.choice([text, text.rstrip()])).encode(encoding))
        blocks = read_blocks(File("", str(path), path.stat().st_size), encoding)
        found = [line for _, block in blocks for line in bytes(block).splitlines(keepends=True)]
        lines = text.encode().splitlines(keepends=True)
        assert found == [line if len(line) < 40 else OVERSIZED + b"\n" for line in lines]
