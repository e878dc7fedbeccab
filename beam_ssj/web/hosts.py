"""Turns columns of URLs or hosts into the names of sites."""

from collections.abc import Callable

import can_ada
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.native.arrays import single_chunk, string_array


def hosts_of(written: pa.ChunkedArray) -> pa.Array:
    """Spells the host of each URL or host as a `Link` does, as the Public Suffix List needs it."""
    return _mapped(_host, written)


def reversed_names(hosts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Turns www.example.org into org.example.www, so that the hosts of a site sort together."""
    return _mapped(lambda host: ".".join(reversed(host.split("."))), hosts)


def _mapped(function: Callable[[str], str], texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    encoded = single_chunk(texts).dictionary_encode()
    return string_array(map(function, encoded.dictionary.to_pylist())).take(encoded.indices)


def _host(written: str) -> str:
    if not written:  # the domain of a link to "http://./", which a stored graph may hold
        return written
    try:
        return can_ada.parse(written if "://" in written else f"http://{written}").hostname
    except ValueError:
        raise InputError(f"{written!r:.200} is not a host") from None
