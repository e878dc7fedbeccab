"""Turns a link's target, as it is written, into the title of a page."""

import re
import unicodedata
from typing import NamedTuple

from beam_ssj.io.formats.entities import decode_entities
from beam_ssj.revisions.links.languages import language_of
from beam_ssj.revisions.sites import Namespace, Site

MEDIA, SPECIAL, TALK, PROJECT, FILE, CATEGORY = -2, -1, 1, 4, 6, 14

_OF_EXTENSIONS = {"Module": 828, "Module_talk": 829}
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_SPACES = re.compile("[ _\xa0\u1680\u180e\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+")
_INVALID = re.compile(
    r"[\x00-\x1f\x7f<>\[\]|{}\ufffd]|%[0-9A-Fa-f]{2}|&[A-Za-z0-9\x80-\U0010ffff]+;|~~~"
    r"|^:|(?:^|/)\.\.?(?:/|$)"
)


class Title(NamedTuple):
    namespace: int
    full_name: str


class Titles:
    """Normalizes titles by the namespaces and the language of one wiki."""

    def __init__(self, site: Site) -> None:
        self.language = language_of(site.language)
        canonical = language_of("en").namespaces
        spaced = {key: name.replace("_", " ") for name, key in canonical.items()}
        by_key = {key: Namespace(key, name, site.is_case_sensitive) for key, name in spaced.items()}
        by_key |= {each.key: each for each in site.namespaces}
        listed = {each.name: each.key for each in site.namespaces}
        names = self.language.namespaces | _OF_EXTENSIONS | listed | canonical
        self._main = by_key[0]
        self._by_name = {
            self.language.folded(name.replace("$1", by_key[PROJECT].name).replace("_", " ")): found
            for name, key in names.items()
            if name and (found := by_key.get(key))
        }

    def parsed(self, written: str) -> Title | None:
        """Returns the normalized title, or None if no page can have it."""
        if "&" in written:
            written = unicodedata.normalize("NFC", decode_entities(written))
        name = _SPACES.sub(" ", _DIRECTION_MARKS.sub("", written)).strip(" ").removeprefix(":")
        namespace, name = self._split(name.partition("#")[0].strip(" "))
        is_too_long = len(name.encode()) > (512 if namespace.key == SPECIAL else 255)
        if not name or is_too_long or _INVALID.search(name):
            return None
        if namespace.key == TALK and self._split(name)[0].key:
            return None
        if not namespace.is_case_sensitive:
            name = self.language.capitalized(name)
        return Title(namespace.key, f"{namespace.name}:{name}" if namespace.key else name)

    def _split(self, name: str) -> tuple[Namespace, str]:
        prefix, colon, rest = name.partition(":")
        found = colon and self._by_name.get(self.language.folded(prefix.rstrip(" ")))
        return (found, rest.lstrip(" ")) if found else (self._main, name)


def has_subpages(namespace: int | None) -> bool:
    """Assumes MediaWiki's default, since a dump does not say which namespaces have subpages."""
    return namespace not in (None, 0, FILE, CATEGORY)


def relative_to(page: str, written: str) -> tuple[str, str]:
    """Resolves a link such as /child or ../sibling to its target and the text that it shows."""
    path, mark, section = written.partition("#")
    path, section = path.strip(), mark + section
    if path.startswith("/"):
        child = path[1:].rstrip("/")
        shown = child if path.endswith("/") else path
        return f"{page}/{child.strip()}{section}", shown + section
    rest = re.sub(r"^(?:\.\./)+", "", path)
    ancestors = page.split("/")[: (len(rest) - len(path)) // 3]
    if not ancestors:
        return written, written
    name = rest.rstrip("/")
    target = "/".join([*ancestors, name.strip()] if name.strip() else ancestors) + section
    return target, name + section if name != rest and name else target
