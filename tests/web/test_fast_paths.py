"""The kernels against the obvious Python: the WHATWG parser and `str.lower`."""

import functools
import html
import random
import sys
from collections import Counter

import can_ada
import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.io.formats.entities import decode_entities
from beam_ssj.native.arrays import string_buffers
from beam_ssj.web import grouping
from beam_ssj.web.anchors import normal_anchors
from beam_ssj.web.domains import registered_domains
from beam_ssj.web.grouping import reduced
from beam_ssj.web.links import ExternalLinks, kernels
from beam_ssj.web.markup import base_and_links, parse
from beam_ssj.web.pages import Page, WrittenLink

STARTS = ["http://", "https://", "//", "/", "HTTP://", "http:/", "http:", "mailto:", "ftp://"]
STARTS += ["file:", "ws:", "a1:", "1a:", "?", "#"]
HOSTS = ["site.com", "w.site.com", "x.org", "a_b.co.uk", "-.x", "x", "1.2.3.4", "x.0x1", "x.9a"]
HOSTS += ["xn--a.de", "xn--p1ai"]
PARTS = [*"////..?#@:aZ1", "%2e", "%2E", "..", ":80", "&amp;", "&#47;", "&#58;", "&Tab;", "é", "。"]
BASES = [None] * 5 + ["/d/", "//w.site.com", "https://x.org/d/", "ftp://site.com/", "about:blank"]


def random_url(rng):
    parts = [rng.choice([*STARTS, *STARTS[:3] * 4, ""]), rng.choice([*HOSTS, ""])]
    parts += rng.choices(PARTS, k=rng.randrange(5))
    for _ in range(rng.choice([0, 0, 1, 2])):
        noise = rng.choice([chr(rng.randrange(128)), rng.choice([*"\t\n \\", *PARTS])])
        parts.insert(rng.randrange(len(parts) + 1), noise)
    return "".join(parts)


@functools.cache
def domain_of(host):
    return registered_domains(pa.array([host]), False)[0].as_py()


def by_the_parser(page, counts):
    source = can_ada.parse(page.url)
    base = source + page.base if page.base else source
    for link in page.links:
        try:
            target = base + (decode_entities(link.url) if page.has_entities else link.url)
        except ValueError:
            counts["bad_urls"] += 1
            continue
        is_web = target.protocol in ("http:", "https:")
        counts["links" if is_web else "other_links"] += 1
        if is_web and domain_of(target.hostname) != domain_of(source.hostname):
            yield target.href, target.hostname


@pytest.mark.parametrize("seed", range(3))
def test_links_equal_the_whatwg_parsers(seed):
    rng, batch, counts = random.Random(seed), [], Counter()
    for _ in range(300):
        links = [WrittenLink(url=random_url(rng)) for _ in range(rng.randrange(100))]
        url, base = rng.choice(["http://site.com/a/b?c", "https://W.site.com:8"]), rng.choice(BASES)
        batch.append(Page(url, "", base, links, rng.random() < 0.5))
    found = ExternalLinks(batch)
    rows = [(row["target_url"], row["target_host"]) for row in found.links().to_pylist()]
    assert rows == [link for page in batch for link in by_the_parser(page, counts)]
    assert counts.items() <= found.counts.items()
    # Each fast path was taken often.
    content, offsets = string_buffers(pa.array(link.url for page in batch for link in page.links))
    kinds, hosts = np.empty(len(offsets) - 1, np.uint8), np.empty((2, len(offsets)), np.int64)
    kernels.classify(np.pad(content, (0, 8)), offsets, kinds, hosts)
    assert np.bincount(kinds).min() > 300


def test_no_link_of_a_page_that_leaves_its_host_lacks_its_text():
    rng, source = random.Random(0), can_ada.parse("http://site.com/a")
    markup = "".join(f'<a href="{html.escape(random_url(rng))}">x</a>' for _ in range(20_000))
    without = [link.url for link in base_and_links(parse(markup))[1] if not link.text]
    assert len(without) > 1000
    assert {(source + url).hostname for url in without} == {"site.com"}


def test_anchors_equal_pythons_for_every_character():
    rng = random.Random(0)
    every = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    texts = [f"A{each}" for each in every[: 1 << 17] + every[1 << 17 :: 99]]
    texts += [
        "".join(rng.choices(" \t\xa0\u3000\x1f\0AΣİẞЖ語", k=rng.randrange(7))) for _ in range(3000)
    ]
    found = normal_anchors(pa.array(texts, pa.large_string()), np.zeros(len(texts), bool))
    assert found.to_pylist() == [" ".join(text.lower().split()) for text in texts]


@pytest.mark.parametrize("collides", [False, True])
def test_totals_equal_a_counters_even_if_all_hashes_collide(collides, monkeypatch):
    if collides:
        monkeypatch.setattr(grouping, "hash_strings", lambda texts: np.zeros(len(texts), np.uint64))
    rng, texts = random.Random(0), ["", "a", "b", "ab", "a\0", "é" * 40, "é" * 39 + "e"]
    rows = [(*rng.choices(texts, k=3), rng.randrange(1 << 55)) for _ in range(700)]
    expected = Counter()
    for *key, number in rows[1:]:
        expected[tuple(key)] += number
    table = reduced(pa.table(list(zip(*rows, strict=True)), names=list("abcn"))[1:])
    found = [tuple(row.values()) for row in table.to_pylist()]
    assert found == [(*key, total) for key, total in expected.items()]
