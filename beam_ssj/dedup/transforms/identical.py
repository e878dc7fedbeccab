"""Matches between whole texts that are the same, byte for byte, by a 128-bit hash."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import mmh3
import numpy as np
import pyarrow as pa

from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.transforms.pairwise_join import Matched
from beam_ssj.native.arrays import binary_array, single_chunk, string_buffers
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.counters import Count
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.partitions import by_text, partitions_for
from beam_ssj.wiring.shuffle import cogrouped, flat_map, whole_table
from beam_ssj.wiring.threaded import in_threads

IDENTICAL = Similarity.parse("jaccard", 1)  # of sets of one token, the hash


def identical_matches(documents: Sides) -> Matched:
    """From packed DocumentBatches."""
    hashed = {name: side | f"Hash{name}" >> in_threads(_hashed) for name, side in documents.items()}
    partitions = partitions_for("Hashes", *hashed.values())
    keyed = {
        name or "Left": side | f"ByHash{name}" >> by_text("hash", partitions)
        for name, side in hashed.items()
    }
    matches = cogrouped("SameHash", **keyed) | "Copies" >> in_threads(_copies, len(documents) == 2)
    return Matched(
        matches, matches | "NoEffort" >> flat_map(lambda _: ()), IDENTICAL, len(documents) == 2
    )


def _hashed(documents: DocumentBatch) -> Iterator[Any]:
    for batch in documents.loaded():
        content, offsets = string_buffers(batch.column("text"))
        view = content.data
        digests = b"".join(
            [
                mmh3.mmh3_x64_128_digest(view[start:stop])
                for start, stop in pairwise(offsets.tolist())
            ]
        )
        yield Count("documents", len(batch))
        yield Count("empty_documents", np.count_nonzero(np.diff(offsets) == 0))
        hashes = binary_array(digests, np.arange(len(batch) + 1) * 16)
        yield Rows(pa.table({"id": batch.table["id"], "hash": hashes}))


def _copies(group: dict[str, list[Rows]], two_sided: bool) -> Iterator[Matches]:
    table = whole_table(batch for side in group.values() for batch in side)
    sides = np.arange(len(table)) >= sum(map(len, group["Left"]))
    texts = np.asarray(single_chunk(table["hash"]).dictionary_encode().indices).astype(np.int64)
    members = 2 * texts + sides
    counts = np.bincount(members, minlength=2 * texts.max() + 2)
    left = 2 * np.flatnonzero(counts[::2] * counts[1::2] if two_sided else counts[::2] > 1)
    if len(left):
        ids = single_chunk(table["id"].take(np.argsort(members, kind="stable")))
        groups = Matches.of_groups(ids, counts, np.ones_like(counts))
        yield replace(
            groups, left=left, right=left + two_sided, overlap=np.ones_like(left)
        ).compact()
