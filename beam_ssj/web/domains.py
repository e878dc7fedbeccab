"""Registered domains, by the Public Suffix List that is installed with `publicsuffixlist`.

Only its data is used, since its look-up takes one host at a time. A test holds the two equal.
"""

import functools
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import can_ada
import numpy as np
import pyarrow as pa
from publicsuffixlist import PSLFILE

from beam_ssj.native.arrays import Array, single_chunk, span_strings, string_array, string_buffers
from beam_ssj.native.hashing import PADDING, hash_strings
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.steps.same_on_workers import SameOnWorkers

kernels = LazyModule("beam_ssj.web.kernels.domains")

_PRIVATE_PART = "// ===BEGIN PRIVATE DOMAINS==="


def _list_version() -> str:
    return hashlib.sha256(Path(PSLFILE).read_text(encoding="utf-8").encode()).hexdigest()[:12]


SAME_SUFFIX_LIST = SameOnWorkers(
    "the Public Suffix List", _list_version, "give both the same version of publicsuffixlist"
)


@dataclass(frozen=True)
class DomainFinder:
    """`registered_domains` for a step. A worker with another list refuses to load it."""

    private_domains: bool
    same_list: SameOnWorkers = SAME_SUFFIX_LIST

    def __call__(self, hosts: pa.Array | pa.ChunkedArray) -> pa.Array:
        return registered_domains(hosts, self.private_domains)


class _Names(NamedTuple):
    """A hash table of every suffix of every rule, with the kinds of rule that name it."""

    table: Array
    hashes: Array
    rules: Array


def suffix_rules(private_domains: bool) -> set[str]:
    """Returns the list's rules in ASCII, as the hosts of parsed URLs are spelled."""
    text = Path(PSLFILE).read_text(encoding="utf-8")
    lines = (text if private_domains else text.partition(_PRIVATE_PART)[0]).splitlines()
    rules = (line.split()[0] for line in lines if line.strip() and not line.startswith("//"))
    return {rule if rule.isascii() else can_ada.idna_encode(rule).decode() for rule in rules}


@functools.cache
def _names(private_domains: bool) -> _Names:
    kinds = {"*": kernels.WILDCARD, "!": kernels.EXCEPTION}
    rules: dict[str, int] = defaultdict(int)
    for rule in suffix_rules(private_domains):
        name = rule.lstrip("*.!")
        rules[name] |= kinds.get(rule[0], kernels.RULE)
        while name := name.partition(".")[2]:
            rules.setdefault(name, 0)
    numbering = Numbering(hash_strings(string_array(rules)))
    return _Names(numbering.table, numbering.distinct, np.array(list(rules.values()), np.uint8))


def registered_domains(hosts: pa.Array | pa.ChunkedArray, private_domains: bool) -> pa.Array:
    """Returns the domain of each host, which must be spelled as in a parsed URL.

    An IP address or a public suffix is its own domain.
    """
    content, offsets = string_buffers(single_chunk(hosts))
    padded = np.concatenate([content, np.zeros(PADDING, np.uint8)])
    starts, ends = offsets[:-1].copy(), offsets[1:].copy()
    kernels.narrow_to_domains(padded, starts, ends, _names(private_domains))
    return span_strings(padded, starts, ends)
