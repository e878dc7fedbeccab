"""Changing one field of JSON records, or adding some, while every other byte stays."""

import json
from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, binary_array, groups, span_strings, string_buffers
from beam_ssj.native.lazy import LazyModule
from beam_ssj.wiring.fields import field_steps

kernels = LazyModule("beam_ssj.io.write.kernels")

_USUAL_MEMBERS = 16


class Objects:
    """The members of the objects in some spans of one text."""

    def __init__(self, content: Array, starts: Array, stops: Array) -> None:
        out = np.empty((_USUAL_MEMBERS * len(starts), 4), np.int64)
        while (count := kernels.find_members(content, starts, stops, out)) > len(out):
            out = np.empty((count, 4), np.int64)
        self._content, self._count = content, len(starts)
        owners, begins, self._colons, self._ends = out[:count].T
        keys = span_strings(content, begins, self._colons).dictionary_encode()
        self.names = [json.loads(key) for key in keys.dictionary.to_pylist()]
        self._codes = np.asarray(keys.indices)
        self._bounds = np.searchsorted(owners, np.arange(len(starts) + 1))

    @classmethod
    def of(cls, records: pa.Array) -> "Objects":
        content, offsets = string_buffers(records)
        return cls(content, offsets[:-1], offsets[1:])

    @property
    def closing_braces(self) -> Array:
        return np.asarray(self._ends[self._bounds[1:] - 1])

    def values(self, dotted: str) -> Array:
        """For each object, the span of the value that a reader takes, or an empty one."""
        spans = np.zeros((2, self._count), np.int64)
        for codes, objects in self._by_keys():
            # Of a key that is there twice, the last counts.
            last = {self.names[code]: number for number, code in enumerate(codes)}
            for index, rest in field_steps(list(last), dotted):
                members = self._bounds[objects] + list(last.values())[index]
                found = np.array([self._colons[members] + 1, self._ends[members]])
                if rest is not None:
                    found = Objects(self._content, *found).values(rest)
                spans[:, objects] = found
                objects = objects[found[0] == found[1]]
        return spans

    def _by_keys(self) -> Iterator[tuple[list[int], Array]]:
        """Each list of keys, with the objects that have it."""
        lists = binary_array(self._codes, self._bounds * self._codes.itemsize).dictionary_encode()
        for number, objects in groups(np.asarray(lists.indices)):
            codes = lists.dictionary[number].as_py()
            yield np.frombuffer(codes, self._codes.dtype).tolist(), objects


def spliced(records: pa.Array, starts: Array, stops: Array, insertions: pa.Array) -> pa.Array:
    """Each record with its insertion in place of one span, which counts from the array's start."""
    content, offsets = string_buffers(records)
    before = span_strings(content, offsets[:-1], starts)
    after = span_strings(content, stops, offsets[1:])
    parts = (each.view(pa.large_binary()) for each in (before, insertions, after))
    return pc.binary_join_element_wise(*parts, pa.scalar(b"", pa.large_binary()))


def _with_string(record: memoryview, start: int, stop: int, text: str, in_ascii: bool) -> bytes:
    """A value that had only escapes beyond ASCII gets only escapes."""
    old = bytes(record[start:stop])
    value = old.strip()
    if value[:1] in b"[{":
        raise ValueError("is a list, an object or nothing")
    is_escaped = not text.isascii() and (in_ascii or value.isascii())
    new = json.dumps(text).encode() if is_escaped else msgspec.json.encode(text)
    start += len(old) - len(old.lstrip())
    return b"".join([record[:start], new, record[start + len(value) :]])


def with_strings(
    records: pa.Array, dotted: str, texts: list[str], in_ascii: bool
) -> Iterator[bytes]:
    content, offsets = string_buffers(records)
    starts, stops = np.maximum(Objects.of(records).values(dotted) - offsets[:-1], 0).tolist()
    for bounds, start, stop, text in zip(
        pairwise(offsets.tolist()), starts, stops, texts, strict=True
    ):
        yield _with_string(content.data[slice(*bounds)], start, stop, text, in_ascii)


def members_of(fields: pa.Table, in_ascii: bool) -> pa.Array:
    """Each row as the further members of an object: `,"a":1,"b":null`."""
    rows = fields.to_pylist()
    encoded = map(json.dumps, rows) if in_ascii else map(msgspec.json.encode, rows)
    members = pc.binary_slice(pa.array(encoded, pa.large_binary()), 0, -1)
    return pc.binary_replace_slice(members, 0, 1, ",")
