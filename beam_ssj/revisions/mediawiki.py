"""Parses the parts of a MediaWiki export with lxml: its site info, pages and revisions.

mwxml reads only whole files from their start. It also refuses unknown elements, and gives deleted,
stub and empty texts alike as None.
"""

import codecs
import re
import threading
from datetime import datetime
from typing import NamedTuple, Self, TypeAlias

from lxml import etree

from beam_ssj.revisions.rows import (
    DELETED,
    EMPTY,
    MAX_TEXT_BYTES,
    PRESENT,
    STUB,
    TOO_LARGE,
    SourceRevision,
)
from beam_ssj.revisions.sections import Texts
from beam_ssj.revisions.selection import timestamp_of
from beam_ssj.revisions.sites import Namespace, Page, Site

_ROOT = re.compile(rb"<mediawiki(?:\s[^>]*)?>")
_LANGUAGE = re.compile(rb"""<mediawiki[^>]*\sxml:lang\s*=\s*["']([\w-]*)""")
_SITE_INFO = re.compile(rb"<siteinfo>.*?</siteinfo>", re.DOTALL)
_STUB_TEXT = re.compile(rb'<text(?![^>]* deleted=)[^>]* (?:id="|bytes="[1-9])[^>]*(?:/>|></text>)')
_FULL_TEXT = re.compile(rb"<text(?:\s[^>]*)?(?<!/)>(?!</text>)")
_OTHER_ENCODING = re.compile(rb"""encoding\s*=\s*["'](?!utf-8)""", re.IGNORECASE)
_USUAL_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")

_Element: TypeAlias = etree._Element


class Malformed(Exception):
    """A part of a dump cannot be read. The reader adds the position to the message."""


_of_thread = threading.local()


def _parser() -> etree.XMLParser:
    if not hasattr(_of_thread, "parser"):
        # A DOCTYPE is refused, so no entity can expand.
        _of_thread.parser = etree.XMLParser(huge_tree=True, remove_comments=True, remove_pis=True)
    return _of_thread.parser


class Export(NamedTuple):
    """What the start of a dump says about the whole file. Its methods parse the later parts."""

    prolog: bytes  # all up to the end of the root's tag; each part is parsed behind it
    site: Site
    is_utf16: bool
    is_stub_dump: bool
    has_utf8_parts: bool  # UTF-16 is converted as it is read, but other encodings are not

    @classmethod
    def from_start(cls, start: bytes) -> Self:
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if is_utf16:
            start = start.decode("utf-16", "ignore").encode()
        root = _ROOT.search(start)
        if root is None:
            raise Malformed("not a MediaWiki export: it does not begin with <mediawiki>")
        if b"<!DOCTYPE" in start[: root.start()]:
            raise Malformed("has a DOCTYPE, which is refused, as it could expand entities")
        if b"<logitem>" in start and b"<page>" not in start:
            raise Malformed("this is a log dump, which has no pages; use a pages-meta-history dump")
        is_stub_dump = bool(_STUB_TEXT.search(start)) and not _FULL_TEXT.search(start)
        prolog = root[0] if is_utf16 else start[: root.end()]
        own_start = start[root.start() :].partition(b"<page>")[0]
        has_utf8_parts = not _OTHER_ENCODING.search(prolog)
        return cls(prolog, Site(), is_utf16, is_stub_dump, has_utf8_parts).with_site(own_start)

    def with_site(self, start: bytes) -> Self:
        """Returns a copy for the wiki that a root's tag, and the site info behind it, describe."""
        found, language = _SITE_INFO.search(start), _LANGUAGE.match(start)
        info = self.parsed(found[0] if found else b"<siteinfo/>")[0]
        name, database, base, case = (
            info.findtext(f"{{*}}{tag}", "") for tag in ("sitename", "dbname", "base", "case")
        )
        try:
            namespaces = tuple(
                Namespace(
                    int(each.attrib["key"]),
                    each.text or "",
                    (each.get("case") or case) == "case-sensitive",
                )
                for each in info.iterfind("*/{*}namespace[@key]")
            )
        except ValueError as error:
            raise Malformed(f"a namespace has a wrong key ({error})") from None
        # The scheme and the main page's title may change between dumps of one wiki.
        address = base.split("//")[-1].rsplit("/", 1)[0]
        site = Site(
            " ".join(filter(None, [name, database, address])),
            language[1].decode().lower() if language else "",
            case == "case-sensitive",
            namespaces,
        )
        return self._replace(site=site)

    def parsed(self, *parts: bytes) -> _Element:
        """Returns a root element that holds just these parts."""
        try:
            return etree.fromstring(b"".join([self.prolog, *parts, b"</mediawiki>"]), _parser())
        except (etree.XMLSyntaxError, ValueError, LookupError) as error:
            # Its line and column would count from the start of the part.
            raise Malformed(f"malformed XML ({str(error).partition(', line')[0]})") from None

    def page(self, opening: bytes) -> Page:
        """Parses a page's tag and all that precedes its first revision."""
        fields = _children(self.parsed(opening, b"</page>")[0])
        title, page_id = _text_in(fields, "title"), _text_in(fields, "id")
        if not title or not page_id:
            raise Malformed("a page has no title or no id")
        try:
            page_id = str(int(page_id))
            namespace = int(fields["ns"].text or "") if "ns" in fields else self._namespace(title)
        except ValueError as error:
            raise Malformed(f"the page {title!r} has a wrong value ({error})") from None
        if abs(namespace) >> 63:
            raise Malformed(f"the page {title!r} has a namespace that is too large")
        return Page(page_id, title, namespace, "redirect" in fields, self.site)

    def _namespace(self, title: str) -> int:
        """Older schemas have no <ns>, so the title's prefix decides."""
        prefix, colon, rest = title.partition(":")
        keys = (each.key for each in self.site.namespaces if each.name == prefix)
        return next(keys, 0) if colon and not rest.startswith(" ") else 0

    def revision_elements(self, openings: list[bytes]) -> list[_Element]:
        """Parses revisions that lack their closing tags. One call for many is much the quicker."""
        elements = list(
            self.parsed(*(part for each in openings for part in (each, b"</revision>")))
        )
        if len(elements) != len(openings):
            raise Malformed("malformed XML (an instruction is not closed)")
        return elements


def revision_of(page: Page, element: _Element, texts: Texts) -> tuple[SourceRevision, int]:
    """Returns the revision, and the number of its slots besides the main one."""
    fields = _children(element)
    revision_id, timestamp = _text_in(fields, "id"), _text_in(fields, "timestamp")
    if not revision_id or not timestamp:
        raise Malformed("a revision has no id or no timestamp")
    try:
        parent_id = int(_text_in(fields, "parentid") or 0)
        name, contributor_id, anonymous = _contributor(fields.get("contributor"))
        revision = SourceRevision(
            page.id,
            page.title,
            page.namespace,
            str(int(revision_id)),
            str(parent_id) if parent_id else None,
            _moment(timestamp),
            name,
            None if _is_deleted(fields.get("comment")) else _text_in(fields, "comment"),
            "minor" in fields,
            *_text_of(fields.get("text"), texts),
            contributor_id,
            anonymous,
        )
    except (ValueError, OverflowError) as error:
        raise Malformed(f"revision {revision_id} has a wrong value ({error})") from None
    if len(revision.utf8 or b"") > MAX_TEXT_BYTES:
        raise Malformed(f"revision {revision_id} is {TOO_LARGE}")
    return revision, len(element.findall("{*}content")) if "content" in fields else 0


def _children(element: _Element) -> dict[str, _Element]:
    """Returns the first child of each name, whichever schema's XML namespace it is in."""
    return {child.tag.rpartition("}")[2]: child for child in reversed(element)}


def _text_in(fields: dict[str, _Element], name: str) -> str | None:
    return fields[name].text if name in fields else None


def _is_deleted(element: _Element | None) -> bool:
    return element is not None and element.get("deleted") is not None


def _contributor(element: _Element | None) -> tuple[str | None, str | None, bool | None]:
    """Returns the name or IP address, the account's id, and whether the editor is anonymous."""
    fields = {} if element is None or _is_deleted(element) else _children(element)
    name, address, number = (_text_in(fields, tag) for tag in ("username", "ip", "id"))
    return name or address, number and str(int(number)), not name if name or address else None


def _moment(timestamp: str) -> str:
    moment = datetime.fromisoformat(timestamp)
    return timestamp if _USUAL_TIME.fullmatch(timestamp) else timestamp_of(moment)


def _text_of(element: _Element | None, texts: Texts) -> tuple[int | None, str, bytes | None]:
    """Returns the text's length, state and UTF-8."""
    if element is None:
        return None, STUB, None
    if len(element):
        raise ValueError("its text holds markup that is not escaped")
    stated = element.get("bytes", "")
    length = int(stated) if stated.isdecimal() and len(stated) < 19 else None
    if _is_deleted(element):
        return length, DELETED, None
    written = element.text or ""
    if text := texts.get(written) or written.encode():
        return len(text), PRESENT, text
    is_elsewhere = element.get("id") is not None or element.get("location") is not None
    if length or (length is None and is_elsewhere):
        return length, STUB, None
    return 0, EMPTY, b""
