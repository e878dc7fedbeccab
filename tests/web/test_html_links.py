"""The links that are read from the tags alone, against those of the HTML5 parser's tree."""

import random
from collections import Counter

import numpy as np
import pytest

from beam_ssj.web import rendering
from beam_ssj.web.kernels import html_links
from beam_ssj.web.markup import base_and_links, links_of, parse

USUAL = "a a a a b i span div p p li ul img br h1 h2 button svg path title table td tr".split()  # noqa: SIM905
RARE = f"""{rendering.SET_APART} {rendering.NEVER_SHOWN} applet base col colgroup font foreignObject
    frame frameset head html image keygen link math meta nobr noscript object rb rtc ruby x-y
    selectedcontent A DIV""".split()
TEXTS = ["x", "y z", "é", " ", "\n"] * 12 + [*'"\\\0\r\f\1&<>']
TEXTS += ["&amp;", "&nbsp;", "&lt;", "&am", "p;", "& ", "&copy=", "&#65;", "</>", "</ x>", "<?x>"]
TEXTS += ["<!--", "-->", "--!>", "<!-->", "<!--!>", "<!---!>", "<![CDATA[", "]]>", "<!-- c -->"]
TEXTS += ["<script>", "</script>", "<!DOCTYPE html>"]
VALUES = ["//h/"] * 20 + ["a&amp;b", "a&copy=1", "&copy", "&copy;=", "&nbsp;", *"\"'\n\\\0 >/"]


def start_tag(rng, name):
    attributes = ["href"] * (name.lower() in ("a", "base") and rng.random() < 0.95)
    attributes += rng.choices(["rel", "HREF", "id", "hidden", "="], k=rng.choice([0] * 5 + [1, 2]))
    written = ""
    for each in attributes:
        quote = rng.choice(['"', '"', "'", ""])
        value = f"{rng.choice(['=', '=', ' = '])}{quote}{rng.choice(VALUES)}{quote}"
        written += rng.choice("    /\n") + each + value * (rng.random() < 0.95)
    return f"<{name}{written}{'/' * (rng.random() < 0.1)}>"


def random_markup(rng, depth=0):
    parts = []
    for _ in range(rng.randrange(1, 4)):
        name, chance = rng.choice(USUAL if rng.random() < 0.8 else RARE), rng.random()
        if chance < 0.1 + 0.2 * depth:
            parts.append(rng.choice(TEXTS))
        elif chance > 0.9:
            parts.append(rng.choice([start_tag(rng, name), f"</{name}>"]))
        else:
            parts += start_tag(rng, name), random_markup(rng, depth + 1), f"</{name}>"
    return "".join(parts)


def needs_no_tree(markup):
    content = np.frombuffer(f"{markup} ".encode(), np.uint8)
    return html_links.find_links(content, html_links.new_state(len(content)))


def comparable(links):
    """A link that stays on its host may lack its text."""
    return Counter(
        (url, rel, " ".join(text.split()) if url.startswith("//") else None)
        for url, rel, text in links
    )


def assert_equals_the_parser(markup):
    base, links = links_of(markup)
    found = ((link.url, link.rel or "", link.text) for link in links)
    parsed_base, parsed = base_and_links(parse(markup))
    expected = ((link.url, link.rel or "", link.text) for link in parsed)
    assert (base, comparable(found)) == (parsed_base, comparable(expected)), markup
    return len(parsed)


@pytest.mark.parametrize("seed", range(2))
def test_random_pages_give_the_parsers_links(seed):
    rng = random.Random(seed)
    pages = filter(needs_no_tree, (random_markup(rng) for _ in range(8000)))
    assert sum(map(assert_equals_the_parser, pages)) > 1000


@pytest.mark.parametrize(
    "markup",
    [
        '<p>a <a href="//x?a=1&b=2&amp;c" rel=nofollow>"b" &amp;&nbsp;<b>c</a>',
        "<li><a href=//x><div><h2>a</h2><p>b</p></div><ul><li>c</li></ul></a>",
        "<a href=//x><svg><title>a</title><path/></svg><button>b</button></a>",
        "<base href=//y><a href=//x>caf&eacute;<a href=//z><i hidden>a</i>b</a>",
        "<script>'<a href=//y>'</script><select><option>a</select><a href=//x>b</a><a href='cut",
        "<a href=//x></a>" * 100 + "<a href>" * 1000 + "</a>",
    ],
)
def test_usual_pages_need_no_tree(markup):
    assert needs_no_tree(markup)
    assert assert_equals_the_parser(markup)


@pytest.mark.parametrize(
    "markup",
    [
        "<p><a href=//x>a<div>b</div></a>",
        "<p><button><div></div></button><a href=//x>a<div>b</div></a>",
        "<li><a href=//x>a</li><li>b</a>",
        "<button><a href=//x>a<button>b</button></a>",
        "<template><a href=//y>a</a></template><a href=//x>b</a>",
        "<script><!--<script></script><a href=//y>a</a></script><a href=//x>b</a>",
        "<a href=//x>" + "<i>" * 100 + "a</a>",
    ],
)
def test_other_pages_go_to_the_parser(markup):
    assert not needs_no_tree(markup)
    assert assert_equals_the_parser(markup)
