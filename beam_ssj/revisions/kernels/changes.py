"""The edits between texts: common ends are trimmed, then lines compared, then words.

Texts are UTF-8, and no edit cuts a character. Work past a limit is not done: that passage is
replaced whole, which is larger but still right.
"""

from numpy import array, bool_, int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, phase, routine, step
from beam_ssj.native.kernels import murmur_pair
from beam_ssj.revisions.kernels.alignment import cut, refine
from beam_ssj.revisions.kernels.spans import Edit, edit_at, put_edit, trimmed
from beam_ssj.revisions.kernels.vocabulary import similarity
from beam_ssj.revisions.workspace import CELLS, MATCHES, WORD_BYTES, Findings, Vocabulary, Workspace

_LF, _SPACE, _COMMA, _QUOTE, _BACKSLASH, _OPEN, _CLOSE, _ZERO, _U = b'\n ,"\\[]0u'
_SHORT_ESCAPES = dict(zip(b'\b\t\n\f\r"\\', b'btnfr"\\', strict=True))
_ESCAPES = array([_SHORT_ESCAPES.get(byte, _U * (byte < _SPACE)) for byte in range(256)], "u1")
_HEX = array(list(b"0123456789abcdef"), "u1")


@phase
def _by_lines(content: Array, texts: Edit, work: Workspace) -> int:
    old, old_stop, new, new_stop = whole = trimmed(content, texts, int64(_LF))
    if old == old_stop and new == new_stop:
        return 0
    room = work.limits.lines + 1
    olds = cut(content, old, old_stop, bool_(True), work.starts[:room])
    news = cut(content, new, new_stop, bool_(True), work.starts[olds + 1 : olds + 1 + room])
    if min(olds, news) < 0 or max(olds, news) == 1:
        put_edit(work.passages, 0, whole)
        return 1
    return refine(content, olds, news, work, work.passages, int64(0))


@phase
def _by_words(content: Array, edit: Edit, work: Workspace, count: int) -> int:
    left = work.left
    if edit[1] - edit[0] + edit[3] - edit[2] > left[WORD_BYTES]:
        edit = trimmed(content, edit, int64(_COMMA))  # JSON has no spaces to be trimmed at
    old, old_stop, new, new_stop = edit
    size, shorter = old_stop - old + new_stop - new, min(old_stop - old, new_stop - new)
    # What a page shares with the few words that replace it is chance.
    if not shorter or not left[MATCHES] or size > min(left[WORD_BYTES], 2000 + 50 * shorter):
        put_edit(work.edits, count, edit)
        return count + 1
    left[WORD_BYTES] -= size
    olds = cut(content, old, old_stop, bool_(False), work.starts)
    news = cut(content, new, new_stop, bool_(False), work.starts[olds + 1 :])
    return refine(content, olds, news, work, work.edits, count)


@step
def _put_number(json: Array, at: int, number: int) -> int:
    """Writes a number and a comma."""
    stop, rest = at + 1, number // 10
    while rest:
        stop, rest = stop + 1, rest // 10
    for place in range(stop - 1, at - 1, -1):
        json[place], number = _ZERO + number % 10, number // 10
    json[stop] = _COMMA
    return stop + 1


@step
def _put_string(json: Array, at: int, text: Array) -> int:
    json[at], at = _QUOTE, at + 1
    for byte in text:
        escape = _ESCAPES[byte]
        if escape:
            json[at], json[at + 1], at = _BACKSLASH, escape, at + 2
            if escape == _U:
                json[at] = json[at + 1] = _ZERO
                json[at + 2], json[at + 3], at = _HEX[byte >> 4], _HEX[byte & 15], at + 4
        else:
            json[uint64(at)], at = byte, at + 1
    json[at] = _QUOTE
    return at + 1


@routine
def _put_list(
    json: Array, at: int, content: Array, base: int, edits: Array, of_deleted: bool
) -> int:
    """Writes the column `edits` of the diff format, or `deleted_text`."""
    json[at], at, first = _OPEN, at + 1, at + 1
    for row in range(len(edits)):
        old, old_stop, start, stop = edit_at(edits, row)
        if of_deleted and old == old_stop:
            continue
        json[at] = _OPEN
        at = _put_number(json, at + 1, old - base)
        if of_deleted:
            start, stop = old, old_stop
        else:
            at = _put_number(json, at, old_stop - old)
        at = _put_string(json, at, content[start:stop])
        json[at], json[at + 1], at = _CLOSE, _COMMA, at + 2
    at -= at > first
    json[at] = _CLOSE
    return at + 1


@kernel
def compare_texts(
    content: Array,
    bounds: Array,
    has_base: bool,
    with_deleted: bool,
    work: Workspace,
    words: Vocabulary,
    found: Findings,
) -> None:
    """Compares each text but the first with the one before it."""
    left, limits, json, at = work.left, work.limits, found.json, 0
    for text in range(len(bounds) - 2):
        old, new, stop = bounds[text], bounds[text + 1], bounds[text + 2]
        left[CELLS] = limits.cells
        left[WORD_BYTES] = limits.word_bytes
        left[MATCHES] = limits.matches
        passages = work.passages[: _by_lines(content, (old, new, new, stop), work)]
        count, added, removed = int64(0), 0, 0
        for row in range(len(passages)):
            passage = trimmed(content, edit_at(passages, row), int64(_SPACE))
            put_edit(passages, row, passage)
            count = _by_words(content, passage, work, count)
        edits = work.edits[:count]
        for row in range(count):
            removed += edits[row, 1] - edits[row, 0]
            added += edits[row, 3] - edits[row, 2]
        listed = start = int64(at)
        if text or has_base:
            found.similarities[text] = similarity(content, old, new, stop, passages, words)
            listed = _put_list(json, start, content, old, edits, bool_(False))
            if count and listed - start > stop - new:  # the text itself is shorter
                listed = start
        at = _put_list(json, listed, content, old, edits, bool_(True)) if with_deleted else listed
        put_edit(found.statistics, text, (added, removed, listed, at))
        found.checksums[text, 0], found.checksums[text, 1] = murmur_pair(content, new, stop)
