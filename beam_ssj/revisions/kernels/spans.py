"""Compares and numbers spans of a byte array, which must have room to be read past its end."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import phase, routine, step
from beam_ssj.native.instructions import load_word, trailing_zeros
from beam_ssj.native.kernels import slot_of

# The start and stop of some old text, then of the new text that replaces it.
Edit = tuple[int, int, int, int]

_ODD = uint64(0x9E3779B97F4A7C15)


@step
def edit_at(edits: Array, row: int) -> Edit:
    return edits[row, 0], edits[row, 1], edits[row, 2], edits[row, 3]


@step
def put_edit(edits: Array, row: int, edit: Edit) -> None:
    edits[row, 0], edits[row, 1], edits[row, 2], edits[row, 3] = edit


@step
def common_head(content: Array, old: int, new: int, most: int) -> int:
    for done in range(0, most, 8):
        differing = load_word(content, old + done) ^ load_word(content, new + done)
        if differing:
            return min(most, done + trailing_zeros(differing) // 8)
    return most


@phase
def _common_tail(content: Array, old_stop: int, new_stop: int, most: int) -> int:
    done = 8
    while done <= most and load_word(content, old_stop - done) == load_word(
        content, new_stop - done
    ):
        done += 8
    done -= 8
    while done < most and content[old_stop - done - 1] == content[new_stop - done - 1]:
        done += 1
    return done


@routine
def trimmed(content: Array, edit: Edit, separator: int) -> Edit:
    """Trims what the edit's two sides share at their ends, cutting only after a separator."""
    old, old_stop, new, new_stop = edit
    shorter = min(old_stop - old, new_stop - new)
    head = common_head(content, old, new, shorter)
    while head and content[old + head - 1] != separator:
        head -= 1
    old, new = old + head, new + head
    tail = _common_tail(content, old_stop, new_stop, shorter - head)
    old_is_cut = old_stop - tail == old or content[old_stop - tail - 1] == separator
    new_is_cut = new_stop - tail == new or content[new_stop - tail - 1] == separator
    if not (old_is_cut and new_is_cut):
        while tail and content[old_stop - tail] != separator:
            tail -= 1
        tail = max(tail - 1, 0)
    return old, old_stop - tail, new, new_stop - tail


@step
def _mixed(word: Any) -> Any:
    word *= _ODD
    return word ^ word >> uint64(32)


@step
def _key_of(content: Array, at: int, stop: int) -> Any:
    key = uint64(stop - at) * _ODD
    while stop - at > 8:
        key, at = _mixed(key ^ load_word(content, at)), at + 8
    return _mixed(_mixed(key ^ load_word(content, at) << uint64(64 - 8 * (stop - at))))


@step
def code_of(content: Array, start: int, stop: int, table: Array, keys: Array, used: int) -> int:
    """Returns the number of a span that is not empty. A span not seen so far gets `used`."""
    key = _key_of(content, start, stop)
    slot = slot_of(table, keys, key)
    if table[slot] < 0:
        table[slot], keys[used] = used, key
    return int64(table[slot])


@step
def clear(table: Array) -> None:
    for slot in range(len(table)):
        table[slot] = -1
