"""The links and the text of an HTML page, by an HTML5 parser."""

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.native.lazy import LazyModule
from beam_ssj.web.pages import ANCHOR_PATH, WrittenLink

kernels = LazyModule("beam_ssj.web.kernels.html_cost")

MAX_NODES = 1_500_000
MAX_STEPS = 200_000_000

# After the HTML standard's section on rendering.
_NEVER_SHOWN = frozenset("script style template iframe noembed noframes datalist rp".split())  # noqa: SIM905
_SET_APART = frozenset(
    """address article aside blockquote body br button caption center dd desc details dialog dir div
    dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr input legend li
    listing main marquee menu nav ol optgroup option p plaintext pre rt search section select
    summary table tbody td text textarea tfoot th thead title tr ul xmp""".split()  # noqa: SIM905
)


def parse(markup: str) -> LexborHTMLParser:
    """Raises UnreadableRecord for a page that would cost too much."""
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
    return LexborHTMLParser(content, options=LexborDocumentOptions.WO_EVENTS)


def base_and_links(tree: LexborHTMLParser) -> tuple[str | None, list[WrittenLink]]:
    base = next((node.attrs["href"] for node in tree.tags("base") if "href" in node.attrs), None)
    links = [
        WrittenLink(ANCHOR_PATH, named["href"] or "", shown_text(node), named.get("rel"))
        for node in tree.tags("a")
        if "href" in (named := node.attrs)
    ]
    return base, links


def shown_text(element: LexborNode) -> str:
    """What a reader sees in it: a block has white space around it, and an inline tag has none."""
    parts = []
    waiting: list[tuple[LexborNode | None, str]] = [(element.first_child, "")]
    while waiting:
        node, gap = waiting.pop()
        parts.append(gap)
        while node is not None:
            if node.is_text_node:
                parts.append(node.text_content or "")
            elif (tag := node.tag) not in _NEVER_SHOWN and _is_shown(node):
                gap = " " if tag in _SET_APART else ""
                parts.append(gap)
                waiting.append((node.next, gap))
                node = node.first_child
                continue
            node = node.next
    return "".join(parts)


def _is_shown(node: LexborNode) -> bool:
    """A search reveals what is hidden until found, and a script a hidden body."""
    return node.is_element_node and (
        "hidden" not in node.attrs or node.attrs["hidden"] == "until-found" or node.tag == "body"
    )
