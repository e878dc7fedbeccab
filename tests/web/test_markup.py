import pytest

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.web.markup import base_and_links, parse, shown_text


def numbered(tag, count):
    return "".join(tag.replace("N", str(number)) for number in range(count))


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<b>W</b>ea<!-- -->th<wbr><x-y>er</x-y> H<sub>2</sub>O", "Weather H2O"),
        ("a<h2>b</h2>c<p>d<br>e</p><ul><li>f<li>g</ul>h", "a b c d e f g h"),
        ("<table><tr><td>a<td>b<tr><th>c</table><select><option>d<option>e</select>", "a b c d e"),
        ("a<script>x</script><style>x</style><template>x</template>b", "ab"),
        ("a<iframe><p>x</iframe><span hidden>x</span>b<i hidden=until-found>c</i>", "abc"),
    ],
)
def test_text_is_what_a_reader_sees(markup, text):
    tree = parse(f"<title>Title</title><a href=//x>{markup}</a>")
    assert " ".join(shown_text(tree.root).split()) == f"Title {text}"
    (link,) = base_and_links(tree)[1]
    assert " ".join(link.text.split()) == text


COSTLY = {
    "unclosed formatting": lambda: "<p>" + numbered("<b x=N>", 4000) + "<p>x</p>" * 4000,
    "after a block": lambda: f"<div>{numbered('<b x=N>', 2000)}</div>" + "<p>x</p>" * 4000,
    "formatting in each block": lambda: numbered("<li><font size=N>x", 9000),
    "a long copied attribute": lambda: f"<p><a href='{'x' * 100_000}'>" + "<p>x" * 9000,
    "nested blocks": lambda: "<div>" * 200_000,
    "a slash closes nothing": lambda: "<DIV/>" * 50_000,
    "ignored end tags": lambda: "<span><div></span>" * 50_000,
    "hidden end tags": lambda: "<div title='</div>'><!-- ></div>-->" * 50_000,
    "nested items": lambda: "<li><dd>" * 50_000,
    "nested options": lambda: "<rp>x<option/>" * 24_000,
    "nested tables": lambda: "<table><td>" * 50_000,
    "nested links": lambda: "<a href=x><object>" * 2000 + "x" * 100_000,
    "attributes": lambda: f"<p{numbered(' aN', 50_000)}>",
    "merged attributes": lambda: numbered("<body aN>", 50_000),
    "many nodes": lambda: "<p>x" * 1_000_000,
}
SLOPPY = {
    "items": "<li><span>x",
    "paragraphs": "<p><font color=red>x",
    "cells": "<tr><td><font size=N><div>x",
    "links": "<a href=N>x",
    "options": "<option>x",
    "misnested": "<b><p>x</b></p>",
    "drawings": "<path d='N'/>",
    "scripts": "<script>'<div><div>'</script><!-- <div> -->",
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_page_that_would_cost_too_much_is_refused_before_parsing(name):
    with pytest.raises(UnreadableRecord, match="limit of"):
        parse(COSTLY[name]())


@pytest.mark.parametrize("name", SLOPPY)
def test_a_long_sloppy_page_is_read(name):
    start = {"cells": "<table>", "drawings": "<svg>"}.get(name, "")
    assert (
        shown_text(parse(f"{start}{numbered(SLOPPY[name], 25_000)}end").root).split()[-1][-3:]
        == "end"
    )
