"""What a dump says about its wiki, and which pages are one page."""

from typing import NamedTuple

import mmh3


class Namespace(NamedTuple):
    key: int
    name: str
    is_case_sensitive: bool


class Site(NamedTuple):
    name: str = ""  # all that tells this wiki from others; empty if the dump says nothing
    language: str = ""
    is_case_sensitive: bool = False
    namespaces: tuple[Namespace, ...] = ()

    @property
    def key(self) -> int:
        """Gives a hash that is the same for pages of one name, and seldom for others."""
        return key_of(f"{self.language} {self.name}")


class Page(NamedTuple):
    id: str
    title: str
    namespace: int
    is_redirect: bool
    site: Site

    @property
    def name(self) -> tuple[str, ...]:
        """The name is the same in each fragment of the page's history.

        It includes the title if the dump does not name its wiki.
        """
        return self.site.language, self.site.name, self.id, "" if self.site.name else self.title

    @property
    def key(self) -> int:
        """Gives a hash that is the same for pages of one name, and seldom for others."""
        return self.site.key ^ key_of(self.id)


def key_of(text: str) -> int:
    return mmh3.hash64(text)[0]
