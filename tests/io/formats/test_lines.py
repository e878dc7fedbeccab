import random

import pytest

from beam_ssj.io.formats.lines import split_lines


@pytest.mark.parametrize("ends", [[b"\n"], [b"\n", b"\r\n", b"\r"]])
@pytest.mark.parametrize("longest", [3, 5000])
@pytest.mark.parametrize("last", [b"", b"unended"])
def test_long_and_short_lines_are_cut_as_python_cuts_them(ends, longest, last):
    rng = random.Random(1)
    for count in 0, 1, 200:
        lines = [b"x" * rng.choice([0, longest]) + rng.choice(ends) for _ in range(count)]
        content = b"".join(lines) + last
        assert split_lines(content).whole().to_pylist() == content.splitlines(keepends=True)
