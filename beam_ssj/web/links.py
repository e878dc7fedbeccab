"""Finds the external links of a batch of pages, as columns."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import can_ada
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.entities import decode_entities
from beam_ssj.native.arrays import Array, flags, span_strings, string_array, string_buffers
from beam_ssj.native.lazy import LazyModule
from beam_ssj.web.anchors import completed, normal_anchors
from beam_ssj.web.domains import registered_domains
from beam_ssj.web.pages import (
    ABSOLUTE,
    INVALID,
    NEEDS_PARSER,
    NOT_WEB,
    WEB_SCHEMES,
    Page,
    WrittenLink,
)
from beam_ssj.web.rows import Link, PageLinks

kernels = LazyModule("beam_ssj.web.kernels.urls")

MAX_REPEATED_BYTES = 128 << 20  # of a page's URL, date and base, which each of its links repeats
_ADDED_BYTES = len("https:/")  # the most that resolving adds to a plain absolute URL
_STRING = pa.large_string()
_PADDING = np.zeros(8, np.uint8)  # the kernels read eight bytes at a time


class ExternalLinks:
    """The links of the pages that lead to other registered domains.

    Attributes:
        counts: how many pages and links there are of each kind.
        problems: what had to be left out, as its page's number and the cause.
    """

    def __init__(
        self, pages: Sequence[Page], private_domains: bool = False, skip_nofollow: bool = False
    ) -> None:
        self._pages, self._private_domains = pages, private_domains
        self._read_pages()
        self._classify()
        self._chosen, self._hosts = self._external()
        external = len(self._chosen)
        if skip_nofollow:
            kept = ~self._nofollow()
            self._chosen, self._hosts = self._chosen[kept], self._hosts.filter(kept)
        kinds = np.bincount(self._kinds, minlength=INVALID + 1).tolist()
        self.counts = Counter(
            pages=int(self._is_readable.sum()),
            unreadable_records=int((~self._is_readable).sum()),
            links=sum(kinds) - kinds[NOT_WEB] - kinds[INVALID],
            external_links=external,
            other_links=kinds[NOT_WEB],
            bad_urls=kinds[INVALID],
            skipped_nofollow=external - len(self._chosen),
        )

    def __len__(self) -> int:
        return len(self._chosen)

    def links(self, columns: Sequence[str] = Link._fields) -> pa.Table:
        """Returns the links as a table with these columns of `Link`."""
        pages, owners = self._pages, self._owners[self._chosen]
        makers: dict[str, Callable[[], pa.Array]] = {
            "source_url": lambda: string_array(page.url for page in pages).take(owners),
            "source_host": lambda: self._source_hosts.take(owners),
            "target_url": self._target_urls,
            "target_host": lambda: self._hosts,
            "anchor": lambda: normal_anchors(
                pa.array([link.text or "" for link in self._picked(self._chosen)], _STRING),
                np.array([page.has_entities for page in pages], bool)[owners],
            ),
            "nofollow": lambda: pa.array(self._nofollow()),
            "date": lambda: string_array(page.date for page in pages).take(owners),
        }
        return pa.table({name: makers[name]() for name in columns})

    def pages(self) -> pa.Table:
        """Returns a table of `PageLinks`, with a row for each capture."""
        sizes = np.bincount(self._owners[self._chosen], minlength=len(self._pages))
        urls = string_array(page.url for page in self._pages)
        return pa.table([urls, sizes], names=PageLinks._fields).filter(self._is_readable)

    def _read_pages(self) -> None:
        """Finds each page's host and base, and lists the links of the pages that can be used."""
        unreadable, self._links, sizes = {}, list[WrittenLink](), []
        hosts, self._bases = [], []
        for number, page in enumerate(self._pages):
            try:
                source = can_ada.parse(page.url)
            except ValueError:
                unreadable[number] = f"the page's URL is not valid: {page.url!r:.200}"
                source = can_ada.parse("http://invalid")
            if len(page.links) * len(page.url + page.date + (page.base or "")) > MAX_REPEATED_BYTES:
                limit = f"the limit of {MAX_REPEATED_BYTES >> 20} MiB"
                unreadable[number] = f"the page's URL, repeated for each link, passes {limit}"
            links = () if number in unreadable else page.links
            self._links += links
            sizes.append(len(links))
            hosts.append(source.hostname)
            self._bases.append(_base_of(page, source))
        self._source_hosts = string_array(hosts)
        self._own_domains = self._domains(self._source_hosts)
        self.problems = list(unreadable.items())
        self._is_readable = np.ones(len(self._pages), bool)
        self._is_readable[list(unreadable)] = False
        self._owners = np.repeat(np.arange(len(sizes)), sizes)  # each link's page

    def _picked(self, numbers: Array) -> Iterator[WrittenLink]:
        return map(self._links.__getitem__, numbers.tolist())

    def _classify(self) -> None:
        """Finds each link's kind, as far as that can be told without parsing its URL."""
        urls, owners = pa.array([link.url for link in self._links], _STRING), self._owners
        content, self._offsets = string_buffers(urls)
        self._content = np.concatenate([content, _PADDING])
        self._kinds = np.empty(len(owners), np.uint8)
        self._host_spans = np.empty((2, len(owners)), np.int64)
        kernels.classify(self._content, self._offsets, self._kinds, self._host_spans)
        # Only with such a base is a relative link internal.
        is_web = np.array([base.protocol in WEB_SCHEMES for base in self._bases], bool)
        domains = self._domains(string_array(base.hostname for base in self._bases))
        has_own_base = is_web & flags(pc.equal(domains, self._own_domains))
        self._kinds[~has_own_base[owners]] = NEEDS_PARSER
        self._kinds[flags(urls.is_null())] = NOT_WEB

    def _domains(self, hosts: pa.Array) -> pa.Array:
        return registered_domains(hosts, self._private_domains)

    def _external(self) -> tuple[Array, pa.Array]:
        """Returns the numbers of the external links, and their hosts."""
        parsed, parsed_hosts = [], []
        for link, written, base in self._as_written(np.flatnonzero(self._kinds == NEEDS_PARSER)):
            try:
                target = base + written
            except ValueError:
                self._kinds[link] = INVALID
                cause = f"a link's URL is not valid: {written!r:.200}"
                self.problems.append((int(self._owners[link]), cause))
                continue
            if target.protocol in WEB_SCHEMES:
                parsed.append(link)
                parsed_hosts.append(target.hostname)
            else:
                self._kinds[link] = NOT_WEB
        absolute = np.flatnonzero(self._kinds == ABSOLUTE)
        chosen = np.concatenate([absolute, np.array(parsed, np.int64)])
        plain_hosts = span_strings(self._content, *self._host_spans[:, absolute])
        hosts = pa.concat_arrays([plain_hosts, string_array(parsed_hosts)])
        own = self._own_domains.take(self._owners[chosen])
        external = np.flatnonzero(flags(pc.not_equal(self._domains(hosts), own)))
        external = external[np.argsort(chosen[external], kind="stable")]
        return chosen[external], hosts.take(external)

    def _nofollow(self) -> Array:
        rels = string_array(link.rel or "" for link in self._picked(self._chosen))
        rels = rels.dictionary_encode()
        words = (rel.lower().replace(",", " ").split() for rel in rels.dictionary.to_pylist())
        return np.array(["nofollow" in each for each in words], bool)[np.asarray(rels.indices)]

    def _as_written(self, links: Array) -> Iterator[tuple[int, str, can_ada.URL]]:
        """Yields each link's number, URL and base, for the URL parser."""
        urls, owners = (link.url or "" for link in self._picked(links)), self._owners[links]
        parse = functools.lru_cache(1)(can_ada.parse)
        for link, url, page in zip(links.tolist(), urls, owners.tolist(), strict=True):
            decoded = decode_entities(url) if self._pages[page].has_entities else url
            yield link, decoded, parse(self._bases[page].href)

    def _target_urls(self) -> pa.Array:
        content, offsets, owners, chosen = self._content, self._offsets, self._owners, self._chosen
        spans = np.stack([offsets[chosen], offsets[chosen + 1], self._host_spans[1, chosen]])
        is_secure = np.array([base.protocol == "https:" for base in self._bases], bool)
        out = np.empty((spans[1] - spans[0] + _ADDED_BYTES).sum(), np.uint8)
        bounds, is_left = np.zeros(len(chosen) + 1, np.int64), self._kinds[chosen] != ABSOLUTE
        kernels.spell(content, spans, is_secure[owners[chosen]], out, bounds, is_left)
        rest = [(base + written).href for _, written, base in self._as_written(chosen[is_left])]
        return completed(out, bounds, is_left, rest)


class _Base(NamedTuple):
    """A page's base URL. The parser's own objects are not kept, as it warns of them at exit."""

    href: str
    protocol: str
    hostname: str


def _base_of(page: Page, source: can_ada.URL) -> _Base:
    """As in a browser, a <base> that is not valid, or is data or a script, is ignored."""
    if page.base:
        with suppress(ValueError):
            base = source + (decode_entities(page.base) if page.has_entities else page.base)
            if base.protocol not in ("data:", "javascript:"):
                source = base
    return _Base(source.href, source.protocol, source.hostname)
