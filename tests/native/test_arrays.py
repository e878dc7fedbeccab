import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.native.arrays import filtered

LONG = pa.table({"text": [str(row) * 400_000 for row in range(8)]})


@pytest.mark.parametrize("dropped", [(), (0,), (7,), (2, 3), (0, 4, 7), range(6), range(8)])
def test_filtered_gives_what_filter_does(dropped):
    is_kept = ~np.isin(np.arange(8), dropped)
    assert filtered(LONG, is_kept).equals(LONG.filter(is_kept))


def test_filtered_copies_only_where_little_stays():
    def address(table):
        return table["text"].chunk(0).buffers()[2].address

    assert address(filtered(LONG, np.arange(8) != 3)) == address(LONG)
    assert address(filtered(LONG, np.arange(8) == 3)) != address(LONG)
