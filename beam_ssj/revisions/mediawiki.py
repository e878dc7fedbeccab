"""Reading the parts of a MediaWiki export with mwxml."""

import codecs
import re
import threading
from collections.abc import Container, Iterator
from datetime import datetime
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import mwxml
from lxml import etree
from mwxml.errors import MalformedXML
from mwxml.iteration.user import User

from beam_ssj.native.rebinding import rebound
from beam_ssj.revisions.rows import (
    DELETED,
    EMPTY,
    MAX_TEXT_BYTES,
    PRESENT,
    STUB,
    TOO_LARGE,
    Revision,
    TextForm,
    Utf8,
)
from beam_ssj.revisions.sections import Texts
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
_OTHER_ENCODING = re.compile(rb"""encoding\s*=\s*["'](?!utf-8)""", re.IGNORECASE)
_USUAL_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


class Malformed(Exception):
    """The message says what is wrong. The reader knows the place."""


class _Element:
    """A parsed element as mwxml walks it, without the children that it would refuse."""

    __slots__ = ("_element", "_known", "attr", "tag", "text")

    def __init__(self, element: etree._Element, known: Container[str] | None = None) -> None:
        self.tag, self.attr, self.text = element.tag.rpartition("}")[2], element.get, element.text
        self._element, self._known = element, known

    def __iter__(self) -> Iterator["_Element"]:
        children = map(_Element, self._element)
        if self.tag == "contributor":  # mwxml would fail on an empty id, and name "" "None"
            return (child for child in children if child.text)
        return (child for child in children if not self._known or child.tag in self._known)


class _User(User):
    def __new__(cls, _id: int | None, text: str | None) -> Any:
        return SimpleNamespace(text=text)


class _Header(mwxml.Revision):
    """mwxml's reading of a revision, without the objects that it would then build for it."""

    Deleted = dict
    from_element: Any = classmethod(
        rebound(
            mwxml.Revision.from_element.__func__, Content=SimpleNamespace, Slots=dict, User=_User
        )
    )

    def __new__(cls, id: int, _timestamp: None, **fields: Any) -> Any:
        user, parent = fields["user"], int(fields["parent_id"] or 0)
        return (
            str(id),
            str(parent) if parent else None,
            user and user.text,
            fields["comment"],
            fields["minor"],
        )


_of_thread = threading.local()


def _parser() -> etree.XMLParser:
    if not hasattr(_of_thread, "parser"):
        # With no DOCTYPE, no entity can expand.
        _of_thread.parser = etree.XMLParser(huge_tree=True, remove_comments=True, remove_pis=True)
    return _of_thread.parser


class Export(NamedTuple):
    """What the start of a file says about all of it."""

    prolog: bytes  # up to the root's tag: each part is parsed behind it
    namespaces: dict[str, mwxml.Namespace]
    site: Site
    is_utf16: bool
    is_stub_dump: bool
    has_utf8_parts: bool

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
        traits = is_utf16, is_stub_dump, not _OTHER_ENCODING.search(prolog)
        return cls(prolog, {}, Site(), *traits).followed_by(own_start)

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
        try:
            return etree.fromstring(b"".join([self.prolog, *parts, b"</mediawiki>"]), _parser())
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

    def revision_elements(self, openings: list[bytes]) -> list[etree._Element]:
        """From revisions without their closing tags. One parse of many is much the quicker."""
        elements = list(self.parsed(b"</revision>".join(openings), b"</revision>"))
        if len(elements) != len(openings):
            raise Malformed("malformed XML (an instruction is not closed)")
        return elements

    def revision(
        self, page: Page, element: etree._Element, texts: Texts, form: TextForm
    ) -> tuple[Revision, int]:
        """Also gives how many other slots it has."""
        children = list(map(_Element, element))
        first = {child.tag: child for child in reversed(children)}
        named, timestamp = (name in first and first[name].text for name in ("id", "timestamp"))
        if not named or not timestamp:
            raise Malformed("a revision has no id or no timestamp")
        try:
            known = [child for child in children if child.tag in _REVISION_FIELDS]
            revision_id, parent_id, *authorship = _Header.from_element(known)
            moment = _moment(timestamp)
            length, state, text = _text_of(first.get("text"), texts)
        except (MalformedXML, ValueError, TypeError, OverflowError) as error:
            raise Malformed(f"revision {named} has a wrong value ({error})") from None
        if text and length and length > MAX_TEXT_BYTES:
            raise Malformed(f"revision {revision_id} is {TOO_LARGE}")
        content = str(text, "utf-8") if text is not None and form != "utf8" else text
        fields = *page[:3], revision_id, parent_id, moment, *authorship, length, state, content
        slots = sum(child.tag == "content" for child in children) if "content" in first else 0
        return Revision._make(fields), slots


def _moment(timestamp: str) -> str:
    moment = datetime.fromisoformat(timestamp)  # mwxml's way is far slower
    return timestamp if _USUAL_TIME.fullmatch(timestamp) else timestamp_of(moment)


def _text_of(found: _Element | None, texts: Texts) -> tuple[int | None, str, Utf8 | None]:
    """The length, state and UTF-8. mwxml gives None for deleted, stub and empty text alike."""
    if found is None:
        return None, STUB, None
    lifted = texts.get(found.text)
    if not lifted and any(found):
        raise ValueError("its text holds markup that is not escaped")
    stated = found.attr("bytes", "")
    length = int(stated) if stated.isdecimal() and len(stated) < 19 else None
    if found.attr("deleted") is not None:
        return length, DELETED, None
    if text := lifted or (found.text or "").encode():
        return len(text), PRESENT, text
    is_elsewhere = found.attr("id") is not None or found.attr("location") is not None
    if length or (length is None and is_elsewhere):
        return length, STUB, None
    return 0, EMPTY, b""
