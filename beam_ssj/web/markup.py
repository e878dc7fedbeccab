"""The links and the text of an HTML page, as an HTML5 parser finds them."""

import re
from itertools import repeat

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.native.lazy import LazyModule
from beam_ssj.web import rendering
from beam_ssj.web.pages import ANCHOR_PATH, WrittenLink

kernels = LazyModule("beam_ssj.web.kernels.html_cost")
link_kernels = LazyModule("beam_ssj.web.kernels.html_links")

MAX_NODES = 1_500_000
MAX_STEPS = 200_000_000
_TWO_SLASHES = re.compile(r"[\0- ]*[/\\]\s*[/\\]")

_NEVER_SHOWN = frozenset(rendering.NEVER_SHOWN.split())
_SET_APART = frozenset(rendering.SET_APART.split())


def links_of(markup: str) -> tuple[str | None, list[WrittenLink]]:
    """Returns a page's <base> and its links, in no order. It may raise as `parse` does.

    A kernel reads the plain links, and Lexbor the rest. docs/developers/miners.md gives the gain.
    """
    content = _within_limits(markup)
    state = link_kernels.new_state(len(content))
    if not link_kernels.find_links(np.frombuffer(content + b" ", np.uint8), state):
        return base_and_links(_tree_of(content))
    left = state.left[: state.totals[link_kernels.LEFT]].tobytes()
    base, links = base_and_links(_tree_of(left)) if left else (None, [])
    fields = str(state.fields[: state.totals[link_kernels.FIELDS]].data, "utf-8").split("\0")
    links += map(WrittenLink, repeat(ANCHOR_PATH), fields[::3], fields[2::3], fields[1::3])
    return base, links


def parse(markup: str) -> LexborHTMLParser:
    """Parses a page, or raises UnreadableRecord if that would take too much time or memory."""
    return _tree_of(_within_limits(markup))


def _tree_of(content: bytes) -> LexborHTMLParser:
    return LexborHTMLParser(content, options=LexborDocumentOptions.WO_EVENTS)


def _within_limits(markup: str) -> bytes:
    content, state = markup.encode(errors="replace"), kernels.new_state()
    kernels.measure(np.frombuffer(content, np.uint8), state, MAX_NODES, MAX_STEPS)
    if state.totals[kernels.NODES] > MAX_NODES:
        raise UnreadableRecord(
            f"the page's HTML passes the limit of {MAX_NODES:,} nodes, "
            "with each unclosed formatting tag counted again in every later block"
        )
    if state.totals[kernels.STEPS] > MAX_STEPS:
        raise UnreadableRecord(
            "the page's HTML is nested too deeply, or a tag has too many attributes: "
            f"parsing passes the limit of {MAX_STEPS:,} steps"
        )
    return content


def base_and_links(tree: LexborHTMLParser) -> tuple[str | None, list[WrittenLink]]:
    """Returns a tree's <base> and links. A link within the host is only counted, so has no text."""
    bases = (node.attributes for node in tree.tags("base"))
    base = next((named["href"] for named in bases if "href" in named), None)
    links = []
    for node in tree.tags("a"):
        if "href" in (named := node.attributes):
            url = named["href"] or ""
            text = shown_text(node) if base or ":" in url or _TWO_SLASHES.match(url) else None
            links.append(WrittenLink(ANCHOR_PATH, url, text, named.get("rel")))
    return base, links


def shown_text(element: LexborNode) -> str:
    """Returns the text that a reader sees. Blocks are set apart by spaces, and inline tags not."""
    parts, node = [], element.first_child
    waiting: list[tuple[LexborNode | None, str]] = []
    while True:
        while node is not None:
            if node.is_text_node:
                parts.append(node.text_content or "")
            else:
                child, gap = node.first_child, " " if node.tag in _SET_APART else ""
                if (gap or child is not None) and _is_shown(node):
                    waiting.append((node.next, gap))
                    parts.append(gap)
                    node = child
                    continue
            node = node.next
        if not waiting:
            return "".join(parts)
        node, gap = waiting.pop()
        parts.append(gap)


def _is_shown(node: LexborNode) -> bool:
    """Whether a reader can see the element.

    A search reveals what is hidden "until-found", and a script usually reveals a hidden body.
    """
    is_hidden = node.attributes.get("hidden", "until-found") != "until-found"
    return node.tag == "body" or not (is_hidden or node.tag in _NEVER_SHOWN)
