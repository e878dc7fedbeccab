"""The rows that the web transforms give."""

from typing import Any, NamedTuple


class Link(NamedTuple):
    """A link from a page to another registered domain."""

    source_url: str
    source_host: str
    target_url: str
    target_host: str
    anchor: str
    nofollow: bool
    date: str  # of the page's capture, as the archive spells it


class PageLinks(NamedTuple):
    """A page and the number of its external links."""

    url: str
    external_links: int


class Edge(NamedTuple):
    """The links from one host or domain to another."""

    source: str
    target: str
    weight: int


def _anchor_row(name: str, *keys: str) -> Any:
    fields = [*((key, str) for key in keys), ("anchor", str), ("count", int)]
    return NamedTuple(name, fields)  # a class would not let a field be named `count`


AnchorCount = _anchor_row("AnchorCount")
HostAnchorCount = _anchor_row("HostAnchorCount", "host")
TargetAnchorCount = _anchor_row("TargetAnchorCount", "target_url")
HostTargetAnchorCount = _anchor_row("HostTargetAnchorCount", "host", "target_url")

_ANCHOR_ROWS = AnchorCount, HostAnchorCount, TargetAnchorCount, HostTargetAnchorCount
COUNTED_ROWS = {row._fields: row for row in (*_ANCHOR_ROWS, PageLinks, Edge)}  # by their columns
