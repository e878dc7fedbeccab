"""Finds a page's links from its tags alone, where no tree is needed to tell them.

That is so if each <a> is closed, and what lies in it closes nothing outside it. Otherwise an HTML5
parser may cut or copy links, so the whole page is left to it. A single link is left to it if it
has a hidden part, or a character reference that is not decoded here.
"""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, phase, routine, step
from beam_ssj.native.scanning import holds
from beam_ssj.web.kernels import html_tags as tags
from beam_ssj.web.kernels.html_tags import Tag

FIELDS, LEFT, _DEPTH, _LINK, _LINK_FIELDS, _IS_LEFT, _DRAWING, _P, _BUTTON, _BASES = range(10)
_NAME, _KIND = range(2)
_CLOSED, _MAYBE_OPEN, _UNKNOWN = range(3)  # an element, as far as a tag could close it
_DEEPEST, _SPARE_BYTES = 64, 64
_NUL, _AND, _EQUALS, _SPACE, _BRACKET = b"\0&= ["
_END_TAG, _AMP, _NBSP = (np.frombuffer(each, np.uint8) for each in (b"</a>", b"&amp;", b"&nbsp;"))
_IS_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])
_IS_PLAIN = np.array([byte >= _SPACE and byte != _AND for byte in range(256)])
_HREF, _REL, _HIDDEN = map(tags.number_of, ("href", "rel", "hidden"))
_BASE, _DESC, _FORM, _OPTGROUP, _SCRIPT, _SELECT, _SVG, _TITLE = map(
    tags.number_of, ("base", "desc", "form", "optgroup", "script", "select", "svg", "title")
)


class State(NamedTuple):
    fields: Array  # the URL, rel and text of each link that was read, each followed by a NUL
    left: Array  # the markup of the other links, and of the <base>
    stack: Array  # the open elements from a link or a drawing on
    totals: Array


def new_state(page_bytes: int) -> State:
    # No tag adds more to `fields` than its own length, nor more than twice that to `left`.
    fields, left = (np.empty(2 * page_bytes + _SPARE_BYTES, np.uint8) for _ in range(2))
    totals = np.zeros(_BASES + 1, np.int64)
    totals[_LINK] = totals[_DRAWING] = -1
    return State(fields, left, np.empty((_DEEPEST, 2), np.int64), totals)


@routine
def _put_left(state: State, content: Array, start: int, end: int) -> None:
    """Adds markup to that which is left to the parser."""
    for at in range(start, end):
        state.left[state.totals[LEFT] + at - start] = content[at]
    state.totals[LEFT] += end - start


@step
def _put_byte(state: State, byte: int) -> None:
    state.fields[state.totals[FIELDS]] = byte
    state.totals[FIELDS] += 1


@step
def _is_bare_ampersand(content: Array, at: int, end: int, is_text: bool) -> bool:
    """Whether this "&" begins no reference. In a value, a name before "=" is never one."""
    if is_text:
        return at + 1 < end and content[at + 1] == _SPACE
    at += 1
    while at < end and _IS_ALPHANUMERIC[content[at]]:
        at += 1
    return at < end and content[at] == _EQUALS


@routine
def _put_string(state: State, content: Array, at: int, end: int, is_text: bool) -> None:
    """Copies a value or text, or leaves its link to the parser. A text's white space is unified."""
    fields, to = state.fields, state.totals[FIELDS]
    while at < end:
        byte, size = content[at], 1
        if _IS_PLAIN[byte]:
            pass
        elif is_text and tags.IS_SPACE[byte]:
            byte = np.uint8(_SPACE)
        elif is_text and holds(content, at, end, _NBSP):
            byte, size = np.uint8(_SPACE), len(_NBSP)
        elif holds(content, at, end, _AMP):
            size = len(_AMP)
        elif byte != _AND or not _is_bare_ampersand(content, at, end, is_text):
            state.totals[_IS_LEFT] = 1
            return
        fields[to], to, at = byte, to + 1, at + size
    state.totals[FIELDS] = to


@step
def _push(state: State, tag: Tag) -> None:
    depth = state.totals[_DEPTH]
    state.stack[depth, _NAME], state.stack[depth, _KIND] = tag.name, tag.kind
    state.totals[_DEPTH] += 1


@phase
def _open_link(state: State, content: Array, tag: Tag) -> None:
    totals = state.totals
    totals[_LINK], totals[_LINK_FIELDS], totals[_IS_LEFT] = tag.start - 1, totals[FIELDS], 0
    _push(state, tag)
    start, end = tags.value_of(content, tag, np.int64(_HREF))
    if start < 0:
        totals[_IS_LEFT] = -1
        return
    _put_string(state, content, start, end, np.bool_(False))
    _put_byte(state, _NUL)
    start, end = tags.value_of(content, tag, np.int64(_REL))
    _put_string(state, content, start, end, np.bool_(False))
    _put_byte(state, _NUL)


@phase
def _close_link(state: State, content: Array, end: int) -> bool:
    """Ends the open link, and returns whether only inline elements were left open in it."""
    totals, is_plain = state.totals, True
    for depth in range(totals[_DEPTH]):
        is_plain &= not state.stack[depth, _KIND] & (tags.SPECIAL | tags.CLOSES_P)
    _put_byte(state, _NUL)
    if totals[_IS_LEFT]:
        totals[FIELDS] = totals[_LINK_FIELDS]
    if totals[_IS_LEFT] > 0:
        _put_left(state, content, totals[_LINK], end)
        _put_left(state, _END_TAG, np.int64(0), len(_END_TAG))
    totals[_LINK], totals[_DEPTH] = -1, 0
    return is_plain


@step
def _follow(totals: Array, which: int, name: int, barrier: int, tag: Tag) -> None:
    """Tracks whether a <p> or <button> may be open. Behind a barrier, its end tag is ignored."""
    if totals[which] == _UNKNOWN:
        return
    if tag.name == name:
        totals[which] = _CLOSED if tag.is_end else _MAYBE_OPEN
    elif totals[which] == _MAYBE_OPEN and not tag.is_end:
        if tag.kind & barrier:
            totals[which] = _UNKNOWN
        elif name == tags.P and tag.kind & tags.CLOSES_P and tag.name != _FORM:
            totals[which] = _CLOSED


@step
def _closes_others(state: State, tag: Tag) -> bool:
    """Whether this start tag in a link may close an element."""
    totals, around = state.totals, state.stack[state.totals[_DEPTH] - 1, _KIND]
    return bool(
        (tag.kind & tags.CLOSES_P and totals[_P] != _CLOSED)
        or (tag.kind & tags.BUTTON and totals[_BUTTON] != _CLOSED)
        or (tag.kind & around & tags.HEADING)
        or (tag.name == tags.LI and not around & tags.LIST)
    )


@step
def _nests(state: State, tag: Tag) -> bool:
    """Tracks a tag in a link or an <svg>, and returns whether it nests as it is written."""
    totals, depth = state.totals, state.totals[_DEPTH]
    is_drawn, around = totals[_DRAWING] >= 0, state.stack[max(depth - 1, 0), _NAME]
    if tag.is_end:
        totals[_DEPTH] -= 1
        if totals[_DRAWING] == depth - 1:
            totals[_DRAWING] = -1
        return bool(around == tag.name)
    if tag.kind & tags.RESHAPES or depth == _DEEPEST:
        return False
    if is_drawn or tag.name == _SVG:
        if not tag.closes_itself:
            totals[_DRAWING] = totals[_DRAWING] if is_drawn else depth
            _push(state, tag)
        holds_html = is_drawn and (around == _TITLE or around == _DESC)  # noqa: SIM109
        return not (holds_html or tag.kind & tags.ENDS_DRAWING or tag.name == tags.A)
    is_plain = not _closes_others(state, tag)
    if not tag.kind & tags.VOID:
        _push(state, tag)
    return is_plain


@phase
def _show(state: State, content: Array, tag: Tag) -> None:
    """Adds the space that a block puts in a link's text. Hidden parts go to the parser."""
    is_hidden = not tag.is_end and tags.value_of(content, tag, np.int64(_HIDDEN))[0] >= 0
    if (is_hidden or tag.kind & (tags.NEVER_SHOWN | tags.RAW_TEXT)) and not state.totals[_IS_LEFT]:
        state.totals[_IS_LEFT] = 1
    if tag.kind & tags.SET_APART:
        _put_byte(state, _SPACE)


@phase
def _after_select(content: Array, at: int) -> int:
    """Returns where a <select> ends, or -1 if it holds more than options."""
    while at < len(content):
        tag = tags.next_tag(content, at)[1]
        at = tag.end
        if tag.name == _SELECT and tag.is_end:
            return at
        if tag.name and tag.name != tags.OPTION and tag.name != _OPTGROUP:
            break
    return -1


@phase
def _take(state: State, content: Array, tag: Tag) -> int:
    """Handles one tag, and returns where to go on from, or -1 if the page needs a tree."""
    totals, is_drawn = state.totals, state.totals[_DRAWING] >= 0
    if tag.kind & tags.HIDES_LINKS or (is_drawn and content[tag.start + 1] == _BRACKET):  # CDATA
        return -1
    if tag.name == tags.A and not is_drawn:
        if totals[_LINK] >= 0 and not _close_link(state, content, tag.start - 1 - tag.is_end):
            return -1
        if not tag.is_end:
            _open_link(state, content, tag)
        return tag.end
    if tag.name and (totals[_DEPTH] or (tag.name == _SVG and not tag.is_end)):
        if not _nests(state, tag):
            return -1
        if totals[_LINK] >= 0:
            _show(state, content, tag)
    if is_drawn:
        return tag.end
    _follow(totals, _P, tags.P, tags.SCOPE | tags.BUTTON, tag)
    _follow(totals, _BUTTON, tags.BUTTON_NAME, tags.SCOPE, tag)
    if tag.is_end:
        return tag.end
    if tag.name == _BASE and tags.value_of(content, tag, np.int64(_HREF))[0] >= 0:
        totals[_BASES] += 1
        _put_left(state, content, tag.start - 1, tag.end)
    if tag.kind & tags.RAW_TEXT:
        end = tags.end_of_raw_text(content, tag)
        return -1 if tag.name == _SCRIPT and tags.hides_its_end(content, tag.end, end) else end
    return _after_select(content, tag.end) if tag.name == _SELECT else tag.end


@kernel
def find_links(content: Array, state: State) -> bool:
    """Fills `state`, and returns whether the page needs no tree.

    The content must end in text, so that a tag that was cut off can be told.
    """
    totals, at = state.totals, np.int64(0)
    while at >= 0:
        text_end, tag = tags.next_tag(content, at)
        if tag.end >= len(content):
            return totals[_LINK] < 0 and totals[_BASES] < 2
        if totals[_LINK] >= 0 and not totals[_IS_LEFT]:
            _put_string(state, content, at, text_end, np.bool_(True))
        at = _take(state, content, tag)
    return False
