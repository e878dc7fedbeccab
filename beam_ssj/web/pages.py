"""A captured page's links as they were written, whichever kind of file they come from."""

from typing import NamedTuple

import msgspec

ANCHOR_PATH = "A@/href"
WEB_SCHEMES = ("http:", "https:")


class WrittenLink(msgspec.Struct, gc=False):
    """The fields are those of a WAT file, so that it is decoded straight into them."""

    path: str | None = None  # the element and attribute
    url: str | None = None
    text: str | None = None
    rel: str | None = None


class Page(NamedTuple):
    url: str
    date: str
    base: str | None
    links: list[WrittenLink]
    has_entities: bool = False  # they may still have to be decoded


def is_web_url(url: str) -> bool:
    return url[:6].lower().startswith(WEB_SCHEMES)
