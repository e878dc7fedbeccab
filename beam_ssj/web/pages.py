"""A captured page's links as they were written, whichever kind of file they come from."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, binary_array, offsets_of, span_strings
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.web.kernels.json_links")

ANCHOR_PATH = "A@/href"
WEB_SCHEMES = ("http:", "https:")
NO_LINKS = b"[]"
JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
RELATIVE, ABSOLUTE, NOT_WEB, UNSETTLED, INVALID = range(5)  # the kinds of a written URL
URL, TEXT, REL = 0, 2, 4  # the rows of their starts in `WrittenLinks.spans`
_LEAST_LINK_BYTES = len('{"path":"A@/href"}')


class WrittenLink(msgspec.Struct, gc=False, omit_defaults=True):
    """An element of a WAT file's list of links."""

    path: str | None = None  # the element and attribute
    url: str | None = None
    text: str | None = None
    rel: str | None = None


class Page(NamedTuple):
    url: str
    date: str
    base: str | None = None
    links: bytes | msgspec.Raw = NO_LINKS  # sound JSON: an object for each link would cost most
    has_entities: bool = False  # they have yet to be decoded
    lacks_rel: bool = False  # its file was made before `rel` was recorded


class WrittenLinks(NamedTuple):
    """The <a> links of several pages, as columns."""

    content: Array
    spans: Array  # of URL, TEXT and REL in `content`, a column for each link
    owners: Array  # each link's page
    unreadable: dict[int, str]  # the pages whose list is not one of links, and why

    def strings(self, field: int, chosen: Array) -> pa.Array:
        return span_strings(self.content, *self.spans[field : field + 2, chosen])


def is_web_url(url: str) -> bool:
    return url[:6].lower().startswith(WEB_SCHEMES)


def written_links(pages: Sequence[Page]) -> WrittenLinks:
    lists = [page.links for page in pages]
    links, is_odd = _scanned(lists)
    if not is_odd.any():
        return links
    unreadable = {}
    for page in np.flatnonzero(is_odd).tolist():
        try:
            decoded = msgspec.json.decode(lists[page], type=list[WrittenLink] | None)
        except JSON_ERRORS as error:
            decoded, unreadable[page] = None, f"not the JSON of a WAT record's links ({error})"
        lists[page] = msgspec.json.encode(decoded or [])
    return _scanned(lists)[0]._replace(unreadable=unreadable)


def _scanned(lists: list[bytes | msgspec.Raw]) -> tuple[WrittenLinks, Array]:
    """The links, and which lists the kernel could not read."""
    content = np.frombuffer(bytearray().join([*lists, b"." * kernels.PADDING]), np.uint8)
    offsets = offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    spans = np.empty((6, len(content) // _LEAST_LINK_BYTES), np.int64)
    bounds, is_odd = np.zeros(len(offsets), np.int64), np.ones(len(lists), bool)
    if _is_utf8(binary_array(content, offsets[[0, -1]])):
        kernels.find_links(content, offsets, spans, bounds, is_odd)
    owners = np.repeat(np.arange(len(lists)), np.diff(bounds))
    return WrittenLinks(content, spans[:, : bounds[-1]], owners, {}), is_odd


def _is_utf8(content: pa.Array) -> bool:
    try:
        content.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True
