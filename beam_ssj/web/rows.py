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


class InLinks(NamedTuple):
    """A host or domain, with how many distinct ones link to it, and with how many links."""

    target: str
    sources: int
    weight: int


class Vertex(NamedTuple):
    """A host or domain with its name reversed, and how many of the graph's hosts it stands for."""

    id: int
    name: str
    hosts: int


class NumberedEdge(NamedTuple):
    """One or more links from one `Vertex` to another."""

    from_id: int
    to_id: int


def _anchor_row(name: str, *keys: str) -> Any:
    fields = [*((key, str) for key in keys), ("anchor", str), ("count", int)]
    return NamedTuple(name, fields)  # a class would not let a field be named `count`


AnchorCount = _anchor_row("AnchorCount")
HostAnchorCount = _anchor_row("HostAnchorCount", "host")
TargetAnchorCount = _anchor_row("TargetAnchorCount", "target_url")
HostTargetAnchorCount = _anchor_row("HostTargetAnchorCount", "host", "target_url")
TargetHostAnchorCount = _anchor_row("TargetHostAnchorCount", "target_host")
HostTargetHostAnchorCount = _anchor_row("HostTargetHostAnchorCount", "host", "target_host")
TargetDomainAnchorCount = _anchor_row("TargetDomainAnchorCount", "target_domain")
HostTargetDomainAnchorCount = _anchor_row("HostTargetDomainAnchorCount", "host", "target_domain")

_ANCHOR_ROWS = (
    *(AnchorCount, TargetAnchorCount, TargetHostAnchorCount, TargetDomainAnchorCount),
    *(HostAnchorCount, HostTargetAnchorCount),
    *(HostTargetHostAnchorCount, HostTargetDomainAnchorCount),
)
COUNTED_ROWS = {row._fields: row for row in (*_ANCHOR_ROWS, PageLinks, Edge)}  # by their columns
