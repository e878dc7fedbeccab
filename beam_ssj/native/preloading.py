"""Loading Numba before a process is forked, so that its copies need not each do that."""

import pyarrow as pa

from beam_ssj.native.hashing import hash_strings


def preload_numba() -> None:
    """Calls a kernel that nearly every job needs. The first call loads Numba's own tables."""
    hash_strings(pa.array(["a"], pa.large_string()))
