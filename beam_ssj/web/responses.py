"""The links and the text of the pages in WARC and ARC files."""

from beam_ssj.io.formats.bodies import Body, UnreadableRecord
from beam_ssj.io.formats.warc_records import ArchiveRecord
from beam_ssj.web.markup import links_of, parse, shown_text
from beam_ssj.web.pages import Page, is_web_url

_MAX_BODY_BYTES = 64 << 20
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_PLAIN_TYPE = "text/plain"


def is_web_capture(record: ArchiveRecord) -> bool:
    """Whether the record holds a web page. Crawlers also store DNS answers, logs and images."""
    if record.kind == "resource":
        kind = record.header("Content-Type").lower()
        return kind.startswith((*_HTML_TYPES, _PLAIN_TYPE)) and is_web_url(record.url)
    return record.kind == "response" and is_web_url(record.url or "http:")


def captured_page(record: ArchiveRecord) -> Page:
    """Reads a page's links. A capture that is not HTML is a page without any, as in a WAT file."""
    body, page = _body(record), Page(record.url, record.header("WARC-Date"))
    if not _is_html(body) or (markup := body.text_if_any(_MAX_BODY_BYTES)) is None:
        return page
    base, links = links_of(markup)
    return page._replace(base=base, links=links)


def captured_text(record: ArchiveRecord) -> str | None:
    """Returns the page's text, or None unless header and content both show HTML or plain text."""
    body = _body(record)
    if not _is_html(body) and not body.content_type.lower().startswith(_PLAIN_TYPE):
        return None
    text = body.text_if_any(_MAX_BODY_BYTES)
    if text is None or not _is_html(body):
        return text
    root = parse(text).root
    return " ".join(shown_text(root).split()) if root else ""


def _body(record: ArchiveRecord) -> Body:
    if not record.url:
        raise UnreadableRecord("the record has no WARC-Target-URI")
    return Body(record)


def _is_html(body: Body) -> bool:
    return not body.content_type or body.content_type.lower().startswith(_HTML_TYPES)
