"""Plans every shuffle of `match` from the sizes of its tables."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.matching.tiles import BUCKETS, Tiling, bytes_by_bucket, plan_tiles
from beam_ssj.native.arrays import Array

LEFT, RIGHT = 0, 1
_SAMPLED_RECORDS = 3000
_LINEAR_UP_TO = 2 << 20  # bytes of a block, beyond which its search costs more than its records


class Sizes(NamedTuple):
    """The size of one batch of records."""

    side: int
    all_bytes: int
    # These count only the records that have a block:
    records: int
    bytes_by_bucket: Array

    @classmethod
    def of(cls, records: pa.Table, side: int) -> "Sizes":
        searched = with_block(records)
        all_bytes = int(bytes_by_bucket(records).sum())
        return cls(side, all_bytes, len(searched), bytes_by_bucket(searched))


class Plan(NamedTuple):
    right_side: int  # LEFT for a table that is matched with itself
    partitions: int  # for counting tokens
    forward: Tiling  # of left records' searches among the right ones
    backward: Tiling
    single: Tiling  # like `forward`, for one worker
    sampled_share: float  # of each table, such that some thousand pairs have both records in it

    @property
    def is_one_table(self) -> bool:
        return self.right_side == LEFT

    @classmethod
    def of(
        cls,
        parts: Iterable[Sizes],
        right_side: int,
        tasks_for: Callable[[int], int],
        tile_bytes: int,
    ) -> "Plan":
        all_bytes, records, buckets = 0, [0, 0], np.zeros((2, BUCKETS))
        for part in parts:
            all_bytes += part.all_bytes
            records[part.side] += part.records
            buckets[part.side] += part.bytes_by_bucket
        left, right = buckets[LEFT], buckets[right_side]
        tasks = tasks_for(max(all_bytes, int(left @ right / _LINEAR_UP_TO)))
        return cls(
            right_side,
            max(tasks, -(-all_bytes // tile_bytes)),
            plan_tiles(left, right, tasks, tile_bytes),
            plan_tiles(right, left, tasks, tile_bytes),
            plan_tiles(left, right, 1, tile_bytes),
            (_SAMPLED_RECORDS / max(1, min(records[LEFT], records[right_side]))) ** 0.5,
        )


def with_block(records: pa.Table) -> pa.Table:
    """Leaves out the records that have no block, which the floor 0 marks."""
    return records.filter(records["floor"].to_numpy() > 0)
