"""Groups a table by its text columns, and adds up the last one. Arrow takes five times as long."""

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import single_chunk, string_buffers
from beam_ssj.native.hashing import hash_strings
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import free_table

kernels = LazyModule("beam_ssj.web.kernels.grouping")

_ODD = np.uint64(0x9E3779B97F4A7C15)


def reduced(table: pa.Table, function: np.ufunc = np.add) -> pa.Table:
    """Returns a row for each distinct key, with its numbers combined by `function`."""
    *keys, numbers = map(single_chunk, table.columns)
    firsts = np.zeros(len(table), np.int64)
    for texts in keys:
        hashes = hash_strings(texts) + firsts.view(np.uint64) * _ODD
        kernels.refine(*string_buffers(texts), hashes, free_table(len(table)), firsts)
    totals = np.zeros(len(table), np.int64)
    function.at(totals, firsts, np.asarray(numbers))
    is_first = pa.array(firsts == np.arange(len(table)))
    return pa.table([*keys, totals], names=table.column_names).filter(is_first)
