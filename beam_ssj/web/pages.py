"""A captured page and its links as they were written, whichever kind of file they come from."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

ANCHOR_PATH = "A@/href"
WEB_SCHEMES = ("http:", "https:")
RELATIVE, ABSOLUTE, NOT_WEB, NEEDS_PARSER, INVALID = range(5)  # the kinds of a written URL


class WrittenLink(msgspec.Struct, gc=False):
    """A link as a WAT file lists it. Its URL has not been resolved."""

    path: str | None = None  # the HTML element and attribute; only ANCHOR_PATH is a hyperlink
    url: str | None = None
    text: str | None = None
    rel: str | None = None


class Page(NamedTuple):
    url: str
    date: str
    base: str | None = None
    links: Sequence[WrittenLink] = ()  # only its <a href> links
    has_entities: bool = False  # the links' HTML entities have yet to be decoded
    lacks_rel: bool = False  # its file was made before `rel` was recorded


def is_web_url(url: str) -> bool:
    return url[:6].lower().startswith(WEB_SCHEMES)
