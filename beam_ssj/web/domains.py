"""Registered domains, by the Public Suffix List that is installed with `publicsuffixlist`.

Only its data is used: its own look-up took a fifth of a job's time. A test holds the two equal.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import can_ada
import pyarrow as pa
from publicsuffixlist import PSLFILE

from beam_ssj.native.arrays import single_chunk, string_array

_PRIVATE_PART = "// ===BEGIN PRIVATE DOMAINS==="


def suffix_rules(private_domains: bool) -> set[str]:
    """In ASCII, as the hosts of parsed URLs are."""
    text = Path(PSLFILE).read_text(encoding="utf-8")
    lines = (text if private_domains else text.partition(_PRIVATE_PART)[0]).splitlines()
    rules = (line.split()[0] for line in lines if line.strip() and not line.startswith("//"))
    return {rule if rule.isascii() else can_ada.idna_encode(rule).decode() for rule in rules}


@functools.cache
def domain_finder(private_domains: bool) -> Callable[[str], str]:
    """From a host, as a WHATWG URL spells it, to its registered domain.

    An IP address is its own domain, and so is a host that is a public suffix.
    """
    rules = suffix_rules(private_domains)
    rule_endings = {".".join(rule.lstrip("!").split(".")[-2:]) for rule in rules}
    plain_endings = {rule for rule in rules if "." not in rule and f"*.{rule}" not in rules}

    def domain_of(host: str) -> str:
        labels = host.rsplit(".", 2)
        if labels[-1] in plain_endings:
            last_two = host[len(labels[0]) + 1 :] if len(labels) == 3 else host
            if last_two not in rule_endings:  # as for most hosts, no longer rule can apply
                return last_two
        return by_longest_rule(host.removesuffix("."))

    def by_longest_rule(host: str) -> str:
        labels = host.split(".")
        if labels[-1].isdigit():
            return host
        parent = host
        for start in range(len(labels) - 1):
            suffix, parent = parent, parent.partition(".")[2]
            if f"!{suffix}" in rules:
                return suffix
            if suffix in rules or f"*.{parent}" in rules:
                return ".".join(labels[max(start - 1, 0) :])
        return ".".join(labels[-2:])

    return domain_of


def domain_of(host: str, private_domains: bool) -> str:
    return domain_finder(private_domains)(host)


def map_distinct(function: Callable[[str], str], hosts: pa.Array | pa.ChunkedArray) -> pa.Array:
    encoded = single_chunk(hosts).dictionary_encode()
    return string_array(map(function, encoded.dictionary.to_pylist())).take(encoded.indices)
