"""The links and the text of the HTTP responses in WARC and ARC files."""

from selectolax.lexbor import LexborHTMLParser
from warcio.recordloader import ArcWarcRecord

from beam_ssj.io.formats.bodies import body_text
from beam_ssj.web.pages import ANCHOR_PATH, Page, WrittenLink, is_web_url

_MAX_BODY_BYTES = 64 << 20
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_NEVER_SHOWN = ["script", "style", "template"]


def url_of(record: ArcWarcRecord) -> str:
    return str(record.rec_headers.get_header("WARC-Target-URI", ""))


def is_web_response(record: ArcWarcRecord) -> bool:
    """Crawlers also store DNS answers and the like as responses."""
    return record.rec_type == "response" and is_web_url(url_of(record) or "http:")


def has_html(record: ArcWarcRecord) -> bool:
    return _content_type(record).lower().startswith(_HTML_TYPES)


def has_text(record: ArcWarcRecord) -> bool:
    return has_html(record) or _content_type(record).lower().startswith("text/plain")


def response_page(record: ArcWarcRecord) -> Page:
    """A response that is not HTML is a page without links, as it is in a WAT file."""
    url, date = url_of(record), record.rec_headers.get_header("WARC-Date", "")
    if not has_html(record):
        return Page(url, date, None, [])
    tree = _tree(record)
    base = tree.css_first("base[href]")
    links = [
        WrittenLink(ANCHOR_PATH, node.attrs["href"] or "", node.text(), node.attrs.get("rel"))
        for node in tree.css("a[href]")
    ]
    return Page(url, date, base.attrs["href"] if base else None, links)


def response_text(record: ArcWarcRecord) -> str:
    if not has_html(record):
        return body_text(record, _MAX_BODY_BYTES)
    return " ".join(_tree(record).text(separator=" ").split())


def _content_type(record: ArcWarcRecord) -> str:
    headers = record.http_headers
    declared = headers.get_header("Content-Type") if headers else None
    return str(declared or _HTML_TYPES[0])


def _tree(record: ArcWarcRecord) -> LexborHTMLParser:
    tree = LexborHTMLParser(body_text(record, _MAX_BODY_BYTES))
    tree.strip_tags(_NEVER_SHOWN)
    for line_break in tree.css("br"):
        line_break.replace_with(" ")
    return tree
