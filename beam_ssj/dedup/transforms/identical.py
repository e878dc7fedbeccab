"""Decisions on whole texts that are the same, byte for byte, by a 128-bit hash."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import apache_beam as beam
import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.transforms.deciding import rank_keys, reference_ids
from beam_ssj.dedup.transforms.decisions import decisions_on, matches_elsewhere
from beam_ssj.fields.groups import Groups
from beam_ssj.ids import id_ranks
from beam_ssj.join.selection import leaders
from beam_ssj.join.transforms.components import count_clusters
from beam_ssj.native.arrays import binary_array, single_chunk, string_buffers
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.groups import salts_of
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, cogroup, tables_of

_HASH_BYTES = 16


def decide_identical(
    documents: Sides, preference: Preference, groups: Groups, with_files: bool
) -> beam.PCollection:
    """Takes packed DocumentBatches, and gives packed decisions."""
    hashed = {}
    for name, side in documents.items():
        settings = None if name == "Right" else preference, groups, with_files
        step = map_batches(_hashed, *settings, threads=True)
        hashed[name or "Left"] = side | f"Hash{name}" >> step
    partitions = partitions_for("Hashes", *hashed.values())
    keyed = {name: by_column(side, "hash", partitions) for name, side in hashed.items()}
    decide = _in_reference if "Right" in documents else _among_themselves
    return cogroup("SameHash", **keyed) | "Decide" >> map_batches(decide, preference)


def decide_identical_here(
    documents: dict[str, DocumentBatch], preference: Preference
) -> Iterator[Rows]:
    """Does what `decide_identical` does, for the documents of one group that one worker holds."""
    hashed = {
        name or "Left": list(
            filter(len, _hashed(side, None if name == "Right" else preference, Groups()))
        )
        for name, side in documents.items()
    }
    if hashed["Left"]:
        yield from (_in_reference if "Right" in hashed else _among_themselves)(hashed, preference)


def _hashed(
    documents: DocumentBatch,
    preference: Preference | None,
    groups: Groups,
    with_files: bool = False,
) -> Iterator[Any]:
    """Leaves out the empty texts, which are no copies of each other."""
    for batch in documents.loaded():
        texts = batch.column("text")
        content, offsets = string_buffers(texts)
        view, spans = content.data, pairwise(offsets.tolist())
        digests = b"".join([mmh3.mmh3_x64_128_digest(view[start:stop]) for start, stop in spans])
        if (salts := salts_of(batch.table, groups)) is not None:
            digests = (np.frombuffer(digests, np.uint64).reshape(-1, 2) + salts[:, None]).tobytes()
        hashes = binary_array(digests, np.arange(len(batch) + 1) * _HASH_BYTES)
        (keys,) = rank_keys(batch, preference, with_files) if preference else reference_ids(batch)
        is_empty = pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts))
        count("documents", len(batch))
        count("empty_documents", is_empty.true_count)
        yield Rows(keys.table.append_column("hash", hashes).filter(pc.invert(is_empty)))


def _among_themselves(group: dict[str, list[Rows]], preference: Preference) -> Iterator[Rows]:
    documents = tables_of(group)["Left"]
    texts = np.asarray(single_chunk(documents["hash"]).dictionary_encode().indices)
    sizes = np.bincount(texts)[texts]
    documents, texts, sizes = documents.filter(sizes > 1), texts[sizes > 1], sizes[sizes > 1]
    rows = leaders(texts, preference.ranks(documents, texts))
    count_clusters(rows)
    kept_ids = documents["id"].take(pa.array(rows, mask=rows == np.arange(len(rows))))
    yield decisions_on(documents, kept_ids, np.ones(len(rows)), sizes, np.zeros(len(rows), bool))


def _in_reference(group: dict[str, list[Rows]], _preference: Preference) -> Iterator[Rows]:
    if len(tables := tables_of(group)) == 2:
        documents, reference = tables["Left"], tables["Right"]
        reference = reference.take(np.argsort(id_ranks(reference["id"])))
        kept_ids = reference["id"].take(pc.index_in(documents["hash"], reference["hash"]))
        yield matches_elsewhere(documents, kept_ids, np.ones(len(documents)))
