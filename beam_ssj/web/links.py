"""From pages to their external links."""

from collections import Counter
from contextlib import suppress

import can_ada
import numpy as np
import pyarrow as pa

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.entities import decode_entities
from beam_ssj.web.domains import domain_finder
from beam_ssj.web.pages import WEB_SCHEMES, Page
from beam_ssj.web.rows import Link, PageLinks


class LinkCollector:
    """Gathers the external links of one page after another, as columns."""

    def __init__(self, private_domains: bool = False, skip_nofollow: bool = False) -> None:
        self._domain_of = domain_finder(private_domains)
        self._skip_nofollow = skip_nofollow
        self.counts: Counter[str] = Counter()
        self._pages: list[tuple[str, str, str]] = []
        self._sizes: list[int] = []
        self._urls: list[str] = []
        self._hosts: list[str] = []
        self._anchors: list[str] = []
        self._nofollows: list[bool] = []

    def __len__(self) -> int:
        return len(self._pages) + len(self._urls)

    def add(self, page: Page) -> list[str]:
        """Gives the URLs that are not valid."""
        try:
            source = can_ada.parse(page.url)
        except ValueError:
            raise UnreadableRecord(f"the page's URL is not valid: {page.url!r:.200}") from None
        # This loop is most of a job's time, so it looks up no attribute that it need not.
        domain_of, has_entities, base = self._domain_of, page.has_entities, _base_of(page, source)
        urls, hosts, anchors, nofollows = self._urls, self._hosts, self._anchors, self._nofollows
        source_host = source.hostname
        source_domain = domain_of(source_host)
        invalid, before, others, unfollowed = [], len(urls), 0, 0
        for link in page.links:
            written = link.url
            if written is None:
                others += 1
                continue
            if has_entities and ";" in written:
                written = decode_entities(written)
            try:
                target = base + written
            except ValueError:
                invalid.append(written)
                continue
            if target.protocol not in WEB_SCHEMES:
                others += 1
                continue
            host = target.hostname
            if host == source_host or domain_of(host) == source_domain:
                continue
            nofollow = link.rel is not None and _is_nofollow(link.rel)
            if nofollow and self._skip_nofollow:
                unfollowed += 1
                continue
            text = link.text or ""
            if has_entities and ";" in text:
                text = decode_entities(text)
            urls.append(target.href)
            hosts.append(host)
            anchors.append(" ".join(text.lower().split()))
            nofollows.append(nofollow)
        self._pages.append((page.url, source_host, page.date))
        self._sizes.append(len(urls) - before)
        counts = self.counts
        counts["pages"] += 1
        counts["links"] += len(page.links) - others - len(invalid)
        counts["external_links"] += len(urls) - before + unfollowed
        counts["other_links"] += others
        counts["skipped_nofollow"] += unfollowed
        return invalid

    def links(self) -> pa.Table:
        """The columns of `Link`."""
        owners = np.repeat(np.arange(len(self._sizes)), self._sizes)
        url, host, date = (
            _strings([page[part] for page in self._pages]).take(owners) for part in range(3)
        )
        targets = map(_strings, (self._urls, self._hosts, self._anchors))
        nofollow = pa.array(self._nofollows, pa.bool_())
        return pa.table([url, host, *targets, nofollow, date], names=Link._fields)

    def pages(self) -> pa.Table:
        """The columns of `PageLinks`, with a row for each capture."""
        urls = _strings([page[0] for page in self._pages])
        return pa.table([urls, pa.array(self._sizes, pa.int64())], names=PageLinks._fields)


def _strings(values: list[str]) -> pa.Array:
    return pa.array(values, pa.large_string())


def _is_nofollow(rel: str) -> bool:
    return "nofollow" in rel.lower().replace(",", " ").split()


def _base_of(page: Page, source: can_ada.URL) -> can_ada.URL:
    """As in a browser, a <base> that is not valid, or is data or a script, is ignored."""
    if page.base:
        with suppress(ValueError):
            base = source + (decode_entities(page.base) if page.has_entities else page.base)
            if base.protocol not in ("data:", "javascript:"):
                return base
    return source
