import gzip
import html
import json
import random

import pyarrow as pa
import pytest
from crawls import parsed, response, wat
from publicsuffixlist import PublicSuffixList

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.entities import decode_entities
from beam_ssj.web.domains import registered_domains, suffix_rules
from beam_ssj.web.formats.crawl import page_of
from beam_ssj.web.links import ExternalLinks
from beam_ssj.web.pages import Page, WrittenLink
from beam_ssj.web.responses import captured_text
from beam_ssj.web.wat import wat_page

PAGE = "http://www.site.co.uk/a/b"


def links_of(page, **settings):
    return ExternalLinks([page], **settings).links().to_pylist()


def page_with(url, text=None, rel=None, base=None, source=PAGE):
    return Page(source, "", base, [WrittenLink(url=url, text=text, rel=rel)], has_entities=True)


@pytest.mark.parametrize(
    ("written", "base", "target"),
    [
        ("HTTPS://Other.CO.uk:443/x/../y z", None, "https://other.co.uk/y%20z"),
        (" //other.org\n/p", None, "http://other.org/p"),
        ("\\\\other.org\\p", None, "http://other.org/p"),
        ("http://bücher.de", None, "http://xn--bcher-kva.de/"),
        ("http://0x7f.1/", None, "http://127.0.0.1/"),
        ("http://o.org/?a=1&amp;order=2&copy=3", None, "http://o.org/?a=1&order=2&copy=3"),
        ("c", "//other.org/d/", "http://other.org/d/c"),
        ("c", "http://not valid/", None),
        ("//other.org", "javascript:0", "http://other.org/"),
        ("http://shop.site.co.uk./", None, None),
        ("http:other.org", None, None),
        ("ftp://other.org/", None, None),
        ("mailto:a@other.org", None, None),
        (None, None, None),
    ],
)
def test_links_resolve_as_in_a_browser(written, base, target):
    found = [link["target_url"] for link in links_of(page_with(written, base=base))]
    assert found == ([target] if target else [])


@pytest.mark.parametrize(
    ("text", "anchor"),
    [
        (" Caf&Eacute;\t&amp;&nbsp;BAR\n", "café & bar"),
        ("?a&order=1&copy=2 &notit; &#65;&#x42;", "?a&order=1&copy=2 &notit; ab"),
        ("&amp;lt; &#xD800;", "&lt; \ufffd"),
        (None, ""),
    ],
)
def test_anchors_are_cleaned(text, anchor):
    assert links_of(page_with("//other.org", text))[0]["anchor"] == anchor


def test_escaped_text_is_decoded_exactly_once():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices([*"&;#x<'é😀", "amp", "lt", "copy", "65"], k=12))
        escaped = html.escape(text).encode("ascii", "xmlcharrefreplace").decode()
        assert decode_entities(escaped) == text
        assert decode_entities(text.replace(";", "")) == text.replace(";", "")


def test_a_damaged_wat_record_is_a_page_or_is_refused():
    rng, refused = random.Random(0), 0
    content = bytes(parsed(wat(PAGE, ("//other.org", "text", "nofollow"), base="/")).block)
    for _ in range(1000):
        at = rng.randrange(len(content))
        noise = rng.choice([b"", b'"', b"[", b"}", b"1", b"\xff", b"\\ud800", b"null"])
        try:
            page = wat_page(content[:at] + noise + content[at + rng.randrange(3) :])
            assert page is None or len(links_of(page)) <= 1
        except UnreadableRecord:
            refused += 1
    assert 0 < refused < 1000


@pytest.mark.parametrize(
    "links", [b"3", b"{}", b"[[]]", b'[{"url": 1}]', b'[{"url": "\xff"}]', rb'[{"url": "\ud800"}]']
)
def test_a_record_whose_links_are_no_list_of_links_is_refused(links):
    content = bytes(parsed(wat(PAGE)).block)
    assert wat_page(content.replace(b"[]", b"null")).links == []
    with pytest.raises(UnreadableRecord, match="not the JSON"):
        wat_page(content.replace(b"[]", links))


def test_nofollow_is_a_word_of_rel():
    rels = None, "noopener NoFollow", "ugc,nofollow", "nofollowing"
    pages = [page_with("//other.org", rel=rel) for rel in rels]
    assert [links_of(page)[0]["nofollow"] for page in pages] == [False, True, True, False]
    assert [len(links_of(page, skip_nofollow=True)) for page in pages] == [1, 0, 0, 1]


def test_private_domains_and_addresses():
    neighbour = page_with("//b.github.io", source="http://a.github.io/")
    assert (len(links_of(neighbour)), len(links_of(neighbour, private_domains=True))) == (0, 1)
    assert links_of(page_with("//11.0.0.1", source="http://10.0.0.1/"))
    assert links_of(page_with("//[::2]", source="http://[::1]/"))
    assert not links_of(page_with("//10.0.0.1:81", source="http://10.0.0.1/"))


@pytest.mark.parametrize("private", [False, True])
def test_domains_equal_the_librarys_under_every_rule(private):
    library = PublicSuffixList(only_icann=not private)
    rules = suffix_rules(True)
    assert len(rules) > 9000
    names = [rule.lstrip("!").replace("*", "any") for rule in [*rules, "unlisted"]]
    hosts = [start + name for name in names for start in ("", "b.", "a.b.")]
    found = registered_domains(pa.array(hosts), private).to_pylist()
    assert found == [library.privatesuffix(host) or host for host in hosts]


def test_any_level_of_a_wat_record_may_be_missing_and_headers_may_repeat():
    capture = {"WARC-Type": ["response"], "WARC-Target-URI": [f"<{PAGE}>", "x"], "WARC-Date": "d"}
    for payload in None, {}, {"HTTP-Response-Metadata": {"HTML-Metadata": {"Links": [{}]}}}:
        envelope = {"WARC-Header-Metadata": capture, "Payload-Metadata": payload}
        page = wat_page(json.dumps({"Envelope": envelope}).encode())
        assert (page[:3], links_of(page)) == ((PAGE, "d", None), [])
    assert wat_page(b"{}") is wat_page(b'{"Envelope": {}}') is None
    for broken in b"", b'{"Envelope": ', b"[]", b'{"Envelope": 3}':
        with pytest.raises(UnreadableRecord):
            wat_page(broken)


def test_html_is_parsed_in_its_charset_and_compression():
    markup = """<base href="//other.org/"><!-- <a href=no> --><script>"<a href=no>"</script>
        <A HREF=x?a&copy=1 rel=nofollow>Мир<br><b>&amp;</b>lt;<a name=top> end"""
    body = gzip.compress(markup.encode("cp1251"))
    raw = response(PAGE, body, "text/html; charset=windows-1251", "Content-Encoding: gzip\r\n")
    (link,) = links_of(page_of(parsed(raw)))
    assert link["target_url"] == "http://other.org/x?a&copy=1"
    assert (link["anchor"], link["nofollow"]) == ("мир &lt;", True)
    assert captured_text(parsed(raw)) == "Мир &lt; end"
    assert links_of(page_of(parsed(response(PAGE, b"<a href=//x.org>", "image/png")))) == []


@pytest.mark.parametrize(
    ("extracted", "anchor", "lacks_rel"),
    [
        ("2017-07-29", "&lt;", True),
        ("2019-06-27", "&lt;", False),
        ("2019-07-24", "&amp;lt;", False),
    ],
)
def test_a_wat_file_is_read_as_the_extractor_of_its_day_wrote_it(extracted, anchor, lacks_rel):
    raw = wat(PAGE, ("//x.org/?&amp;lt;", "&amp;lt;")).replace(b"2024-05-01", extracted.encode())
    page = page_of(parsed(raw))
    (link,) = links_of(page)
    assert (link["anchor"], link["target_url"]) == (anchor, f"http://x.org/?{anchor}")
    assert page.lacks_rel == lacks_rel


def test_a_wat_file_made_from_an_arc_file_has_pages():
    def described(url):
        envelope = json.loads(bytes(parsed(wat(url, ("//x.org", "x"))).block))["Envelope"]
        del envelope["WARC-Header-Metadata"]
        envelope["ARC-Header-Metadata"] = {"Target-URI": url, "Date": "20080430204825"}
        return wat_page(json.dumps({"Envelope": envelope}).encode())

    (link,) = links_of(described(PAGE))
    assert (link["source_url"], link["date"]) == (PAGE, "2008-04-30T20:48:25Z")
    assert described("filedesc://x.arc") is described("dns:x.org") is None


def test_a_long_url_is_not_repeated_without_limit():
    links = [WrittenLink(url="//x.org")] * 2000
    found = ExternalLinks([Page(PAGE + "x" * 100_000, "", None, links), page_with("//y.org")])
    assert found.links()["target_host"].to_pylist() == ["y.org"]
    assert [(page, "limit" in cause) for page, cause in found.problems] == [(0, True)]
