"""Computes checksums of records, by which a second reading knows that nothing has changed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, string_buffers
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.io.formats.kernels")


def digests_of(columns: Sequence[pa.Array]) -> Array:
    """Gives 32 bits for each row of some columns of text or bytes. They never outlive a job."""
    digests = np.zeros(len(columns[0]), np.uint32)
    for column in columns:
        filled = column.fill_null("") if column.null_count else column
        kernels.add_to_digests(*string_buffers(filled), digests)
    return digests
