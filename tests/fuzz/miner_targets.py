"""The miners' byte parsers, each with a check that must hold for any bytes."""

import bz2
import io
from collections import Counter
from contextlib import suppress
from functools import partial

import can_ada
import plain_authors
from fuzz import miner_files
from fuzz.target import Target
from wiki_dumps import revisions

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.revisions.authorship.page import PageHistory
from beam_ssj.revisions.authorship.tracker import track
from beam_ssj.revisions.bz2_blocks import blocks
from beam_ssj.revisions.links.finder import LinkFinder
from beam_ssj.revisions.links.markup import without_hidden
from beam_ssj.revisions.mediawiki import Export, Malformed, revision_of
from beam_ssj.revisions.sections import Chunk, sections
from beam_ssj.revisions.sites import Page as WikiPage
from beam_ssj.revisions.sites import Site
from beam_ssj.revisions.text_extraction import extract_texts
from beam_ssj.web.links import ExternalLinks
from beam_ssj.web.markup import base_and_links, links_of, parse
from beam_ssj.web.pages import Page, WrittenLink
from beam_ssj.web.wat import wat_page

_EXPORT = Export.from_start(b"<mediawiki>")


def bz2_ranges(_folder, content):
    """Two ranges find damage if one does, and otherwise the standard library's bytes."""
    stream, border = io.BytesIO(content), len(content) // 2 + 1
    whole = [block.content for block in blocks(stream, 0)]
    parts = [block.content for each in ((0, border), (border,)) for block in blocks(stream, *each)]
    assert (None in whole) == (None in parts)
    if None not in whole:
        assert parts == whole
        # A stream's header and its checksum over all blocks are not needed, so they are not read.
        with suppress(OSError, ValueError):
            assert b"".join(whole).startswith(bz2.decompress(content))


def xml_texts(_folder, content):
    """Extracting the texts changes nothing that lxml would find, wherever a read ends."""

    def read(chunks):
        for section in sections(chunks, is_whole_file=True):
            found = section.name
            if section.name == "revision":
                try:
                    (element,) = _EXPORT.revision_elements([section.content])
                    found = revision_of(
                        WikiPage("1", "T", 0, False, Site()), element, section.texts
                    )
                except Malformed:
                    found = None
            yield section.position, found

    half = len(content) // 2
    chunks = [Chunk(content[:half], 0, True), Chunk(content[half:], half, True)]
    assert list(read(extract_texts(chunks, unescapes=True))) == list(
        read([Chunk(content, 0, True)])
    )


def file(name, folder, content):
    miner_files.check(folder, name, content)


def wikitext(_folder, content):
    for link in LinkFinder(Site(), "User:A/B").links(
        without_hidden(content.decode(errors="ignore"))
    ):
        assert link.target.strip() == link.target != ""


def authorship(_folder, content):
    texts = content.decode(errors="ignore").split("\f")
    found = track([PageHistory(revisions(texts), "T")], None)
    changes, tokens = plain_authors.track(texts)
    assert list(map(tuple, found.changes.tolist())) == changes
    assert found.origins.tolist() == [origin for _, origin in tokens]


def html(_folder, content):
    """The kernel's links are those of Lexbor's tree."""

    def comparable(base, links):
        found = ExternalLinks([Page("http://a.com/", "", base, links)])
        return found.counts, Counter(map(repr, found.links().to_pylist()))

    markup = content.decode(errors="replace")
    with suppress(UnreadableRecord):
        assert comparable(*links_of(markup)) == comparable(*base_and_links(parse(markup)))


def url(_folder, content):
    """The kernel's URLs are those of the WHATWG parser."""
    written, base = content.decode(errors="replace"), "https://own.invalid/a/b"
    found = ExternalLinks([Page(base, "", None, [WrittenLink(url=written)])])
    try:
        target = can_ada.parse(base) + written
    except ValueError:
        assert found.counts["bad_urls"] == 1
        return
    is_web = target.protocol in ("http:", "https:")
    assert found.counts["links"] == is_web
    if is_web and "own.invalid" not in target.hostname:
        links = found.links(["target_url", "target_host"]).to_pydict()
        assert links == {"target_url": [target.href], "target_host": [target.hostname]}


def wat_json(_folder, content):
    with suppress(UnreadableRecord):
        if page := wat_page(content):
            assert len(ExternalLinks([page]).links()) <= len(page.links)


WIKITEXT = b"[[File:A.jpg|thumb|''a'' [[../b#c]]s]] <nowiki>[[d]]</nowiki><ref>[[e|{{f}}]]</ref>"
HISTORY = "one two. a; b\n\nc\f\fc\n\na; one 磨坊 two\fc c {|\n|-\nhttp://a b".encode()
PAGES = [
    miner_files.HTML,
    b"<p><a href=//x><svg><title>a</title></svg><li>b</a>",
    b"<select><option>c</select><!-- d --><a href=//x>e</a>",
    b"<table><td><a href='//y' rel=n><h2 hidden>a</h2>&nbsp;</a>",
    b"<script><!--</script><button><a href=//x><p>a</p></a>",
]
URLS = [b"https://www.b.org/a/../b?c=d&e#f", b"//xn--bcher-kva.de:80", b"mailto:a@b", b"../a"]

TARGETS = {
    **{
        f"miners:{name}": Target(partial(file, name), [each.content])
        for name, each in miner_files.SAMPLES.items()
    },
    "bz2_ranges": Target(bz2_ranges, [bz2.compress(b"one") + bz2.compress(b"two")]),
    "xml_texts": Target(xml_texts, [miner_files.XML]),
    "wikitext": Target(wikitext, [WIKITEXT]),
    "authorship": Target(authorship, [HISTORY]),
    "html": Target(html, PAGES),
    "url": Target(url, URLS),
    "wat_json": Target(wat_json, [miner_files.WAT[0].split(b"\r\n\r\n")[1]]),
}
