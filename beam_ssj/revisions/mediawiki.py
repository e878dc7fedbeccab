"""Reading the parts of a MediaWiki export with mwxml."""

import codecs
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple, Self

import mwxml
from lxml import etree
from mwxml.errors import MalformedXML

from beam_ssj.revisions.rows import (
    DELETED,
    EMPTY,
    MAX_TEXT_BYTES,
    PRESENT,
    STUB,
    TOO_LARGE,
    Revision,
    TextForm,
)
from beam_ssj.revisions.selection import timestamp_of
from beam_ssj.revisions.sites import Namespace, Page, Site

_SITE_FIELDS = {"sitename", "dbname", "base", "case"}
_PAGE_FIELDS = {"title", "ns", "id"}
_REVISION_FIELDS = {"id", "parentid", "contributor", "comment", "minor"}
_ROOT = re.compile(rb"<mediawiki(?:\s[^>]*)?>")
_LANGUAGE = re.compile(rb"""<mediawiki[^>]*\sxml:lang\s*=\s*["']([\w-]*)""")
_SITE_INFO = re.compile(rb"<siteinfo>.*?</siteinfo>", re.DOTALL)
_STUB_TEXT = re.compile(rb'<text(?![^>]* deleted=)[^>]* (?:id="|bytes="[1-9])[^>]*(?:/>|></text>)')
_FULL_TEXT = re.compile(rb"<text(?:\s[^>]*)?(?<!/)>(?!</text>)")


class Malformed(Exception):
    """The message says what is wrong. The reader knows the place."""


class _Element:
    """A parsed element as mwxml walks it, without the children that it would refuse."""

    def __init__(self, element: etree._Element, known: set[str] | None = None) -> None:
        self.tag, self.attr = element.tag.rpartition("}")[2], element.get
        self._element, self._known = element, known

    @property
    def text(self) -> str | None:
        return self._element.text

    def __iter__(self) -> Iterator["_Element"]:
        children = map(_Element, self._element)
        return (child for child in children if not self._known or child.tag in self._known)


class Export(NamedTuple):
    """What the start of a file says about all of it."""

    prolog: bytes  # up to the root's tag: each part is parsed behind it
    namespaces: dict[str, mwxml.Namespace]
    site: Site
    is_utf16: bool
    is_stub_dump: bool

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
        return cls(prolog, {}, Site(), is_utf16, is_stub_dump).followed_by(own_start)

    def followed_by(self, start: bytes) -> Self:
        """With the wiki that a root's tag, and the site info behind it, describe."""
        found, language = _SITE_INFO.search(start), _LANGUAGE.match(start)
        element = self.parsed(found[0] if found else b"<siteinfo/>")[0]
        info = mwxml.SiteInfo.from_element(_Element(element, _SITE_FIELDS))
        try:
            listed = {
                each.text or "": mwxml.Namespace.from_element(_Element(each))
                for each in element.iterfind("*/{*}namespace[@key]")
            }
        except ValueError as error:
            raise Malformed(f"a namespace has a wrong key ({error})") from None
        # The scheme and the main page's title may change between dumps of one wiki.
        address = (info.base or "").split("//")[-1].rsplit("/", 1)[0]
        site = Site(
            " ".join(filter(None, [info.name, info.dbname, address])),
            language[1].decode().lower() if language else "",
            info.case == "case-sensitive",
            tuple(
                Namespace(each.id, name, (each.case or info.case) == "case-sensitive")
                for name, each in listed.items()
            ),
        )
        return self._replace(namespaces=listed, site=site)

    def parsed(self, *parts: bytes) -> etree._Element:
        """A root that holds just these parts."""
        # libxml2 reads long texts faster than expat. With no DOCTYPE, no entity can expand.
        parser = etree.XMLParser(huge_tree=True, remove_comments=True, remove_pis=True)
        try:
            return etree.fromstring(b"".join([self.prolog, *parts, b"</mediawiki>"]), parser)
        except (etree.XMLSyntaxError, ValueError, LookupError) as error:
            # Its line and column would count from the start of the part.
            raise Malformed(f"malformed XML ({str(error).partition(', line')[0]})") from None

    def page(self, opening: bytes) -> Page:
        """From a page's tag and all before its first revision."""
        element = self.parsed(opening, b"</page>")[0]
        title = element.findtext("{*}title")
        if not title or not element.findtext("{*}id"):
            raise Malformed("a page has no title or no id")
        try:
            page = mwxml.Page.from_element(_Element(element, _PAGE_FIELDS), self.namespaces)
        except (MalformedXML, ValueError, TypeError) as error:
            raise Malformed(f"the page {title!r} has a wrong value ({error})") from None
        if abs(page.namespace) >> 63:
            raise Malformed(f"the page {title!r} has a namespace that is too large")
        # mwxml drops the title's prefix for some schemas, and misses a redirect without a target.
        is_redirect = element.find("{*}redirect") is not None
        return Page(str(page.id), title, page.namespace, is_redirect, self.site)

    def revision(self, page: Page, opening: bytes, form: TextForm) -> tuple[Revision, int]:
        """From a revision without its closing tag. Also gives how many other slots it has."""
        element = self.parsed(opening, b"</revision>")[0]
        timestamp = element.findtext("{*}timestamp")
        if not element.findtext("{*}id") or not timestamp:
            raise Malformed("a revision has no id or no timestamp")
        _drop_empty(element.find("{*}contributor"))
        try:
            read = mwxml.Revision.from_element(_Element(element, _REVISION_FIELDS))
            moment = timestamp_of(datetime.fromisoformat(timestamp))  # mwxml's way is far slower
            length, state, text = _text_of(element.find("{*}text"))
        except (MalformedXML, ValueError, TypeError, OverflowError) as error:
            named = element.findtext("{*}id")
            raise Malformed(f"revision {named} has a wrong value ({error})") from None
        if text and length and length > MAX_TEXT_BYTES:
            raise Malformed(f"revision {read.id} is {TOO_LARGE}")
        revision = Revision(
            page.id,
            page.title,
            page.namespace,
            str(read.id),
            str(read.parent_id) if read.parent_id else None,
            moment,
            read.user.text if read.user else None,
            read.comment,
            read.minor,
            length,
            state,
            text.decode() if text is not None and form != "utf8" else text,  # type: ignore[arg-type]
        )
        return revision, len(element.findall("{*}content"))


def _drop_empty(contributor: etree._Element | None) -> None:
    """mwxml would fail on an empty id, and call an empty name "None"."""
    if contributor is not None:
        contributor[:] = [child for child in contributor if child.text]


def _text_of(element: etree._Element | None) -> tuple[int | None, str, bytes | None]:
    """The length, state and UTF-8. mwxml gives None for deleted, stub and empty text alike."""
    if element is None:
        return None, STUB, None
    if len(element):
        raise ValueError("its text holds markup that is not escaped")
    stated = element.get("bytes", "")
    length = int(stated) if stated.isdecimal() and len(stated) < 19 else None
    if "deleted" in element.attrib:
        return length, DELETED, None
    # libxml2 holds UTF-8, so this only copies.
    if text := etree.tostring(element, method="text", encoding="utf-8", with_tail=False):
        return len(text), PRESENT, text
    is_elsewhere = "id" in element.attrib or "location" in element.attrib
    if length or (length is None and is_elsewhere):
        return length, STUB, None
    return 0, EMPTY, b""
