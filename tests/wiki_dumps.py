"""Made-up MediaWiki dumps, and what the standard library reads from any."""

import random
from collections import Counter
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from beam_ssj.io.storage.files import File
from beam_ssj.revisions.formats import scan
from beam_ssj.revisions.formats.dump_ranges import dump_ranges, is_stream
from beam_ssj.revisions.formats.histories import dump_histories, gathered_histories
from beam_ssj.revisions.formats.stream_ranges import stream_ranges
from beam_ssj.revisions.fragments import Fragment
from beam_ssj.revisions.rows import SourceRevision
from beam_ssj.revisions.selection import Selection

HIDDEN = None


def revision(number, text, day=1, more=""):
    content = '<text deleted="deleted"/>'
    if text is not HIDDEN:
        content = "<text>" + escape(text, {"\r": "&#13;"}) + "</text>"
    stamp = f"<timestamp>2020-01-{day:02}T00:00:00Z</timestamp>"
    return f"<revision><id>{number}</id>{stamp}{more}{content}</revision>\n"


def page(number, *revisions, ns=0, more=""):
    head = f"<title>Page {number}</title><ns>{ns}</ns><id>{number}</id>{more}"
    return f"<page>{head}\n{''.join(revisions)}</page>\n"


def dump(*pages, site=""):
    return f"<mediawiki><siteinfo>{site}</siteinfo>\n{''.join(pages)}</mediawiki>\n".encode()


def revisions(texts):
    head = "1", "T", 0
    return [
        SourceRevision(
            *head,
            str(n),
            None,
            "2020",
            None,
            None,
            False,
            len(text.encode()),
            "present",
            text.encode(),
        )
        for n, text in enumerate(texts)
    ]


def steps(texts):
    made = revisions(texts)
    return zip([None, *made], made, strict=False)


def busy_dump(words=40):
    """Edits, reverts, blankings and hidden texts."""
    rng, pages = random.Random(1), []
    for number, length in enumerate([3, 120, 1, 30], 1):
        texts = [" ".join(f"w{rng.getrandbits(40)}" for _ in range(words))]
        while len(texts) < length:
            base = rng.choice([text for text in texts if text][-3:])
            cut = rng.randrange(len(base))
            edited = f"{base[:cut]} [[L{rng.randrange(9)}]] <é😀>\r\n{base[cut + 9 :]}"
            texts.append(rng.choice([edited, edited, edited, base, "", HIDDEN]))
        first = 1000 * (number - 1)
        revisions = (revision(first + n, text, 1 + n // 5) for n, text in enumerate(texts))
        pages.append(page(number, *revisions))
    return dump(*pages)


def texts_in(stream):
    for _, element in ElementTree.iterparse(stream):
        if element.tag.rpartition("}")[2] == "revision":
            text = element.find("{*}text")
            yield element.findtext("{*}id"), None if text.get("deleted") else text.text or ""
            element.clear()


def file_at(path, content):
    path.write_bytes(content)
    return File(path.name, str(path), len(content))


def ranges_of(file, split_size):
    if is_stream(file):
        return list(stream_ranges(file, split_size, allows_stubs=False))
    return dump_ranges(file, split_size)


def histories_of(files, split_size=1 << 30):
    """The steps of each history as the pipeline reads them, and the faults."""
    ranges = [part for file in files for part in ranges_of(file, split_size)]
    parts, scans = zip(*map(scan.scan, ranges), strict=True)
    contexts, page_keys = zip(*scan.follow_file(scans), strict=True)
    histories, fragments, faults = [], [], []
    for part in scan.with_context(parts, contexts, list(scan.fragmented_pages(page_keys))):
        for found in dump_histories(part, Selection(), faults.append, Counter()):
            if isinstance(found, Fragment):
                fragments.append(found)
            else:
                histories.append(list(found.steps))
    gathered = gathered_histories(fragments, Selection(), Counter())
    return histories + [list(history.steps) for history in gathered], faults
