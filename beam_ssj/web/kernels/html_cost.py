"""What an HTML5 parser will spend on a page, told from its tags alone.

The parser searches its open elements for most tags, and opens each unclosed formatting element
again in every later block, so a small page can cost the square of its size. This follows those
two lists of the standard's tree construction, roughly, and builds nothing.
"""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, phase, routine, step
from beam_ssj.web.kernels import html_tags as tags
from beam_ssj.web.kernels.html_tags import DD, DT, LI, NOBR, OPTION, TABLE, A, P

_DEPTH, _LISTED, NODES, STEPS, _LINKS, _ROOT_ATTRIBUTES = range(6)
_NAME, _KIND = range(2)  # of an open element
_LIKENESS, _WEIGHT, _PLACE = range(1, 4)  # of a formatting element, after its name
_CAPACITY = 1 << 15
_NODE_BYTES = 128
_LIST_STEPS = 4  # comparing two formatting elements is slower than comparing two names
_OPTION_STEPS = 8  # an option looks for its <select> among all its ancestors, which is slow
_GONE = _MARK = 0  # names: an element that has left the stack; where a cell's formatting begins
_CLOSED = -1


class State(NamedTuple):
    stack: Array
    formatting: Array
    totals: Array


def new_state() -> State:
    stack, formatting = (np.empty((_CAPACITY, width), np.int64) for width in (2, 4))
    return State(stack, formatting, np.zeros(6, np.int64))


@step
def _push(state: State, name: int, kind: int) -> None:
    depth = state.totals[_DEPTH]
    state.stack[depth, _NAME], state.stack[depth, _KIND] = name, kind
    state.totals[_DEPTH] += 1
    state.totals[_LINKS] += name == A


@step
def _find(state: State, name: int, other: int, barrier: int) -> int:
    """Returns the place of the nearest open element of either name, or -1 behind a barrier."""
    for place in range(state.totals[_DEPTH] - 1, -1, -1):
        if state.stack[place, _NAME] == name or state.stack[place, _NAME] == other:
            return place
        if state.stack[place, _KIND] & barrier:
            break
    return -1


@step
def _close_from(state: State, depth: int) -> None:
    if depth < 0:
        return
    while depth and state.stack[depth - 1, _NAME] == _GONE:
        depth -= 1
    for place in range(depth, state.totals[_DEPTH]):
        state.totals[_LINKS] -= state.stack[place, _NAME] == A
    state.totals[_DEPTH] = depth
    for entry in range(state.totals[_LISTED] - 1, -1, -1):
        if state.formatting[entry, _PLACE] >= depth:
            state.formatting[entry, _PLACE] = _CLOSED
            if state.formatting[entry, _NAME] == _MARK:
                state.totals[_LISTED] = entry


@step
def _reopen_formatting(state: State) -> None:
    first = state.totals[_LISTED]
    while first and state.formatting[first - 1, _PLACE] == _CLOSED:
        first -= 1
    for entry in range(first, state.totals[_LISTED]):
        state.formatting[entry, _PLACE] = state.totals[_DEPTH]
        state.totals[NODES] += state.formatting[entry, _WEIGHT]
        _push(state, state.formatting[entry, _NAME], 0)


@step
def _listed(state: State, column: int, value: int, which: int) -> int:
    """Finds the `which`-th last formatting element of this table cell with the value, or -1."""
    for entry in range(state.totals[_LISTED] - 1, -1, -1):
        which -= state.formatting[entry, column] == value
        if state.formatting[entry, _NAME] == _MARK:
            break
        if which == 0:
            return entry
    return -1


@step
def _unlist(state: State, entry: int) -> None:
    state.totals[_LISTED] -= 1
    for later in range(entry, state.totals[_LISTED]):
        for column in range(4):
            state.formatting[later, column] = state.formatting[later + 1, column]


@step
def _list(state: State, name: int, likeness: int, weight: int) -> None:
    entry, entries = state.totals[_LISTED], state.formatting
    entries[entry, _NAME], entries[entry, _LIKENESS] = name, likeness
    entries[entry, _WEIGHT], entries[entry, _PLACE] = weight, state.totals[_DEPTH]
    state.totals[_LISTED] += 1


@routine
def _end_formatting(state: State, name: int) -> None:
    entry = _listed(state, _NAME, name, 1)
    if entry < 0:
        _close_from(state, _find(state, name, name, tags.SPECIAL))
        return
    place, blocks = state.formatting[entry, _PLACE], 0
    for above in range(place + 1, state.totals[_DEPTH] if place != _CLOSED else 0):
        if state.stack[above, _KIND] & tags.SCOPE and name != A:
            return
        blocks += state.stack[above, _KIND] & tags.SPECIAL != 0
    state.totals[NODES] += min(blocks, 8) * state.formatting[entry, _WEIGHT]  # a copy in each
    _unlist(state, entry)
    if blocks:
        state.stack[place, _NAME] = _GONE
        state.totals[_LINKS] -= name == A
    else:
        _close_from(state, place)


@phase
def _end_tag(state: State, name: int, kind: int) -> None:
    if kind & tags.FORMATTING:
        _end_formatting(state, name)
        return
    barrier = tags.SCOPE if kind & tags.SPECIAL else tags.SPECIAL
    if kind & tags.OF_TABLE or name == TABLE:
        barrier = tags.TABLE_SCOPE
    barrier |= tags.LIST * (name == LI) | tags.BUTTON * (name == P)
    _close_from(state, _find(state, name, name, barrier))


@phase
def _close_implied(state: State, name: int, kind: int) -> None:
    if name == LI or name == DD or name == DT:  # noqa: SIM109
        other = LI if name == LI else DD + DT - name
        _close_from(state, _find(state, name, other, tags.ENDS_ITEM_SEARCH))
    if kind & tags.CLOSES_P:
        _close_from(state, _find(state, P, P, tags.SCOPE | tags.BUTTON))
    elif name == OPTION:
        depth = state.totals[_DEPTH]
        state.totals[STEPS] += _OPTION_STEPS * depth
        if depth and state.stack[depth - 1, _NAME] == OPTION:
            _close_from(state, depth - 1)
    elif name == A or name == NOBR:  # noqa: SIM109
        _end_formatting(state, name)


@phase
def _start_tag(state: State, content: Array, tag: tags.Tag) -> None:
    name, kind = tag.name, tag.kind
    if kind & tags.OF_TABLE:
        table = _find(state, TABLE, TABLE, tags.TABLE_SCOPE)
        if table < 0:
            return
        _close_from(state, table + 1)
    else:
        _close_implied(state, name, kind)
        if not kind & tags.CLOSES_P:
            _reopen_formatting(state)
    if kind & tags.FORMATTING:
        likeness = tags.name_of(content, tag.start, tag.end)
        third = _listed(state, _LIKENESS, likeness, 3)
        if third >= 0:  # the parser keeps three that are alike
            _unlist(state, third)
        _list(state, name, likeness, 1 + tag.attributes + (tag.end - tag.start) // _NODE_BYTES)
    elif kind & tags.MARKS:
        _list(state, _MARK, 0, 0)
    if not kind & tags.VOID:
        _push(state, name, kind)


@step
def _in_drawing(state: State, drawing: int) -> bool:
    return 0 <= drawing < state.totals[_DEPTH] and state.stack[drawing, _KIND] & tags.FOREIGN != 0


@kernel
def measure(content: Array, state: State, most_nodes: int, most_steps: int) -> None:
    """Adds up NODES and STEPS in `state.totals`, until one of them passes its limit."""
    totals, at, drawing = state.totals, np.int64(0), -1
    while at < len(content) and totals[NODES] <= most_nodes and totals[STEPS] <= most_steps:
        if totals[_DEPTH] + totals[_LISTED] + 2 >= _CAPACITY:
            totals[STEPS] = most_steps + 1
            return
        text_end, tag = tags.next_tag(content, at)
        if text_end > at:
            _reopen_formatting(state)
            totals[NODES] += 1
        # What lies in several links at once is a part of each one's text.
        totals[NODES] += max(totals[_LINKS] - 1, 0) * (1 + (text_end - at) // _NODE_BYTES)
        totals[NODES] += tag.attributes + (not tag.is_end or tag.name == P or tag.name == tags.BR)
        totals[STEPS] += totals[_DEPTH] + _LIST_STEPS * totals[_LISTED] + tag.attributes**2
        at = tag.end
        is_drawn = _in_drawing(state, drawing) and not tag.kind & tags.ENDS_DRAWING
        if tag.kind & tags.ROOT:  # the attributes of every <body> are merged
            totals[_ROOT_ATTRIBUTES] += tag.attributes
            totals[STEPS] += tag.attributes * totals[_ROOT_ATTRIBUTES]
        elif tag.is_end:
            _end_tag(state, tag.name, tag.kind)
        elif tag.name and (is_drawn or tag.kind & tags.FOREIGN):
            drawing = drawing if is_drawn else totals[_DEPTH]
            if not tag.closes_itself:
                _push(state, tag.name, tag.kind & tags.FOREIGN)
        elif tag.name:
            drawing = -1
            _start_tag(state, content, tag)
            if tag.kind & tags.RAW_TEXT:
                at = tags.end_of_raw_text(content, tag)
