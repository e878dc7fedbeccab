import random
import re
from pathlib import Path

import pytest
from wiki_dumps import dump, page, revision, steps

from beam_ssj.revisions.links import languages
from beam_ssj.revisions.links.changes import link_changes
from beam_ssj.revisions.links.finder import LinkFinder
from beam_ssj.revisions.links.markup import without_hidden
from beam_ssj.revisions.sites import Namespace, Site


def links_in(text, language="en", parent=None):
    finder = LinkFinder(Site(language=language), parent)
    return [link for each in without_hidden(text).split("\n\n") for link in finder.links(each)]


WRITTEN = {
    "[[a]]": [("A", "a")],
    "[[ :b_c#d | e  f ]]s": [("B c", "e f s")],
    "[[ß]] [[ёж]] [[ქართ]]": [("ß", "ß"), ("Ёж", "ёж"), ("ქართ", "ქართ")],
    "[[R&amp;D&copy|&#233;]]": [("R&D&copy", "é")],
    "[[e&#769;\u200e&nbsp;_x|y]]": [("É x", "y")],
    f"[[x|&#{'1' * 5000};]]": [("X", f"&#{'1' * 5000};")],
    "[[caf%C3%A9]] [[100% rye]]": [("Café", "café"), ("100% rye", "100% rye")],
    "[[%FF]] [[%2541]] [[a%7Cb]] [[a&unknown;]]": [],
    "[[TALK : y|z]] [[note:m|z]]": [("Talk:Y", "z"), ("Note:m", "z")],
    "[[image_talk:q|z]] [[:category:c]]s": [("File talk:Q", "z"), ("Category:C", "category:cs")],
    "[[Category:c]]s [[Category:c|key]]": [("Category:C", "Category:c"), ("Category:C", "key")],
    "[[talk:]] [[talk:file:x]] [[::a]] [[./a]] [[a/../b]] [[a~~~]]": [],
    f"[[{'é' * 128}]]": [],
    "[[a|''b'' l'''c'']]": [("A", "b l'c")],
    "[[a|''''b'''']] [[c''d'']]": [("A", "'b'"), ("C''d''", "c''d''")],
    "[[a|H<sub>2</sub>O<br/>x<y>]]": [("A", "H2O x<y>")],
    "[[a|<nowiki>''b]]</nowiki>]]": [("A", "''b]]")],
    "[[a|b\nc|[d]]]": [("A", "b c|[d]")],
    "[[a<!-- -->b]]<!-- -->s [[c]]<nowiki/>s": [("Ab", "abs"), ("C", "c")],
    "[<nowiki/>[a]] [[a<nowiki/>b]] [[a<b>c</b>]] [<pre>x</pre>[a]]": [],
    "<MATH>k[[t]]</math> <source a=b>\n\n[[ -f x ]]</source> <includeonly>[[a]]</includeonly>": [],
    '<code>[[a]]</code> <span title="[[b]]">': [("A", "a")],
    "[[a|b<ref>[[c]]</ref>]]": [("A", "b"), ("C", "c")],
    "[[File:a|thumb|of [[b|x]]s [//e.org c]|upright=1.2|9x9px]]s": [
        ("File:A", "of xs c"),
        ("B", "xs"),
    ],
    "[[File:a|{{b|c}}|alt=d]] [[File:e|left]]": [("File:A", "{{b|c}}"), ("File:E", "File:e")],
    "[[a|of [[b]] c]]": [("B", "b")],
    "[[#top]] [[{{a}}]] [[a\nb]] [[[a]]] [[a|]]": [],
    "[[http://a.org]] [[MAILTO:a]]": [],
    "[a] ]]": [],
}


@pytest.mark.parametrize("text", WRITTEN, ids=range(len(WRITTEN)))
def test_links_are_mediawikis(text):
    assert links_in(text) == WRITTEN[text]


@pytest.mark.parametrize(
    ("language", "text", "link"),
    [
        ("en", "[[caf]]és", ("Caf", "caf")),
        ("fr", "[[caf]]és", ("Caf", "cafés")),
        ("ru", "[[дом]]ов", ("Дом", "домов")),
        ("de-x-unknown", "[[Bild:a|mini|links|b]]", ("File:A", "b")),
        ("zh", "[[a]]b", ("A", "a")),
        ("tr", "[[istanbul]]", ("İstanbul", "istanbul")),
        ("ar", "و ال[[كتاب]]", ("كتاب", "الكتاب")),
    ],
)
def test_the_language_has_its_say(language, text, link):
    assert links_in(text, language) == [link]


def test_every_language_finds_a_plain_link():
    for code in list(languages._table())[::7]:
        assert links_in("[[File:a|thumb|b]] [[c]]", code) == [("File:A", "b"), ("C", "c")]


@pytest.mark.parametrize(
    ("written", "link"),
    [
        ("/d", ("User:A/b/c/d", "/d")),
        ("/d/#e", ("User:A/b/c/d", "d#e")),
        ("../", ("User:A/b", "User:A/b")),
        ("../../d", ("User:A/d", "User:A/d")),
        ("../d/", ("User:A/b/d", "d")),
        ("../../../d", None),
    ],
)
def test_subpages(written, link):
    assert links_in(f"[[{written}]]", parent="User:A/b/c") == ([link] if link else [])


def test_each_namespace_has_its_own_case():
    spaces = Namespace(0, "", True), Namespace(2, "Участник", False), Namespace(4, "Wb", True)
    finder = LinkFinder(Site("", "ru", True, spaces))
    found = finder.links("[[a]] [[УЧАСТНИЦА:я]] [[user:b]] [[project:c]]")
    assert [link.target for link in found] == ["a", "Участник:Я", "Участник:B", "Wb:c"]


def test_the_job_takes_its_rules_from_the_dump(run):
    site = '<case>case-sensitive</case><namespaces><namespace key="2">Benutzer</namespace>'
    text = "[[user:x|y]]ä [[/z]]"
    content = dump(page(1, revision(1, text), ns=2), site=f"{site}</namespaces>")
    Path("a.xml").write_bytes(content.replace(b"<mediawiki>", b'<mediawiki xml:lang="de">'))
    rows = run("wikilinks", "--input", "a.xml", "--output", "-").rows
    assert [row[-2:] for row in rows] == [["Benutzer:x", "yä"], ["Page 1/z", "/z"]]


def test_any_text_gives_only_clean_links():
    rng = random.Random(0)
    parts = ["[[", "[[", "]]", "]]", "a", "é", *"[]|#:_ \n/", "&#9;", "&", "File:", "<b>", "'''"]
    texts = ("".join(rng.choices(parts, k=20)) for _ in range(3000))
    links = [link for text in texts for link in links_in(text, parent="A/b")]
    assert len(links) > 100
    assert all(re.fullmatch(r"[^\s\[\]|#_]+( [^\s\[\]|#_]+)*", target) for target, _ in links)


def test_a_link_changes_with_its_first_and_last_use():
    texts = ["[[a_b#c|x]]", "[[a_b#c|x]]\n[[A b|x]]\n[[cat]]s", "[[A b|x]]<!--\n[[cat]]s\n-->"]
    assert [row[4:] for row in link_changes(steps(texts), Site())] == [
        ("0", "added", "A b", "x"),
        ("1", "added", "Cat", "cats"),
        ("2", "removed", "Cat", "cats"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_link_changes_add_up_to_the_links_of_each_text(seed):
    rng, present = random.Random(seed), set()
    pieces = ["[[a]]", "[[b|c]]", "[[d", "[[", "]]", "e", "\n", "\n\n", " ", "<!--", "-->"]
    parts, texts = rng.choices(pieces, k=40), []
    for _ in range(20):
        at = rng.randrange(len(parts))
        parts[at : at + 2] = rng.choices(pieces, k=rng.randint(1, 3))
        texts.append("".join(parts))
    changes = list(link_changes(steps(texts), Site()))
    for number, text in enumerate(texts):
        for row in (row for row in changes if row.revision_id == str(number)):
            assert ((row.target, row.anchor) in present) == (row.change == "removed")
            present ^= {(row.target, row.anchor)}
        assert present == set(links_in(text))
