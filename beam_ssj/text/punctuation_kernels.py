"""The steps by which a kernel tells a sign from punctuation, where one character can be either.

docs/tokens.md gives the rules. `start` and `stop` are the bounds of the text that is looked at.
"""

from typing import Any

from numpy import uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import step
from beam_ssj.native.instructions import STRIDE, bytes_within
from beam_ssj.native.scanning import character_at
from beam_ssj.text.character_classes import LETTER, MARK, SIGN

_SPACE, _BANG, _DASH, _EQUALS, _ZERO, _NINE = b" !-=09"
_OPENING, _CLOSING = tuple(b"([{"), tuple(b")]}")
_LONGEST_OPERATOR = 3  # as in "===". A longer run draws a line.
_PAST_ASCII = 0x80


@step
def _is_one_of(point: Any, three: tuple[int, ...]) -> Any:
    return (point == three[0]) | (point == three[1]) | (point == three[2])


@step
def _point_before(content: Array, at: int, start: int) -> tuple[Any, int]:
    """The character that ends here, and its place. Beyond the text there are spaces."""
    if at <= start:
        return _SPACE, start
    at -= 1
    while content[at] & 0xC0 == 0x80:
        at -= 1
    return character_at(content, at)[0], at


@step
def _point_from(content: Array, at: int, stop: int) -> tuple[Any, int]:
    """Gives the character that starts here, and the offset after it."""
    if at >= stop:
        return _SPACE, stop
    point, length = character_at(content, at)
    return point, at + length


@step
def _before_spaces(content: Array, at: int, start: int) -> int:
    while at > start and content[at - 1] <= _SPACE:
        at -= 1
    return at


@step
def _after_spaces(content: Array, at: int, stop: int) -> int:
    while at < stop and content[at] <= _SPACE:
        at += 1
    return at


@step
def _is_letter(point: Any, classes: Array) -> Any:
    return (classes[point] == LETTER or classes[point] == MARK) and not _ZERO <= point <= _NINE


@step
def _is_operator(point: Any, classes: Array) -> Any:
    is_bracket = _is_one_of(point, _OPENING) | _is_one_of(point, _CLOSING)
    return (classes[point] == SIGN) & ~is_bracket & (point != _BANG)


@step
def _joins_words(
    content: Array, first: int, past: int, start: int, stop: int, classes: Array
) -> Any:
    """Whether these dashes are a hyphen or a pause: "well-known", but not "x-y" or "return -x"."""
    left, right = _before_spaces(content, first, start), _after_spaces(content, past, stop)
    if (left < first) != (right > past):
        return False
    before, left = _point_before(content, left, start)
    after, right = _point_from(content, right, stop)
    if not (_is_letter(before, classes) and _is_letter(after, classes)):
        return False
    before, after = _point_before(content, left, start)[0], _point_from(content, right, stop)[0]
    return _is_letter(before, classes) or _is_letter(after, classes)


@step
def _negates_or_multiplies(content: Array, at: int, start: int, stop: int, classes: Array) -> Any:
    """Whether this "!" is an operator, as in "a != b", "!done" and "5!"."""
    before, after = _point_before(content, at, start)[0], _point_from(content, at + 1, stop)[0]
    if after == _EQUALS or _ZERO <= before <= _NINE:
        return True
    return not _is_letter(before, classes) and (_is_letter(after, classes) or after == _OPENING[0])


@step
def is_punctuation(content: Array, at: int, start: int, stop: int, classes: Array) -> Any:
    """Says whether this sign of ASCII is only punctuation where it stands."""
    sign = content[at]
    if _is_one_of(sign, _OPENING):
        before = _point_before(content, _before_spaces(content, at, start), start)[0]
        return not _is_operator(before, classes)
    if _is_one_of(sign, _CLOSING):
        after = _point_from(content, _after_spaces(content, at + 1, stop), stop)[0]
        return not _is_operator(after, classes)
    if sign == _BANG:
        return not _negates_or_multiplies(content, at, start, stop, classes)
    repeats = 0
    while repeats < _LONGEST_OPERATOR and at - repeats > start:
        if content[at - repeats - 1] != sign:
            break
        repeats += 1
    if repeats == _LONGEST_OPERATOR or sign != _DASH:
        return repeats == _LONGEST_OPERATOR
    past = at + 1
    while past < stop and content[past] == _DASH:
        past += 1
    return _joins_words(content, at - repeats, past, start, stop, classes)


@step
def _bytes_of(content: Array, at: int, three: tuple[int, ...]) -> Any:
    found = uint64(0)
    for number in range(3):
        found |= bytes_within(content, at, three[number], three[number] + 1)
    return found


@step
def sort_signs(content: Array, at: int, signs: Any, earlier_signs: Any) -> tuple[Any, Any]:
    """Gives two masks of the next STRIDE bytes: sure punctuation, and signs to look at singly.

    `signs` is the mask of all their signs, and `earlier_signs` that of the bytes before. Most
    brackets have ASCII other than an operator on their outside, which settles them at once.
    """
    opening, closing = _bytes_of(content, at, _OPENING), _bytes_of(content, at, _CLOSING)
    plain = bytes_within(content, at, _SPACE + 1, _PAST_ASCII) & ~signs | opening | closing
    spaces = bytes_within(content, at, 0, _SPACE + 1)
    follows_plain = (plain << uint64(1)) + spaces  # the carry runs through the spaces
    for distance in 1, 2, 4, 8:  # now `plain` takes in the spaces before it
        plain |= spaces & plain >> uint64(distance)
        spaces &= spaces >> uint64(distance)
    sure = opening & follows_plain | closing & plain >> uint64(1)
    doubtful = signs
    for back in range(1, _LONGEST_OPERATOR + 1):
        doubtful &= signs << uint64(back) | earlier_signs >> uint64(STRIDE - back)
    dashes = bytes_within(content, at, _DASH, _DASH + 1)
    doubtful |= dashes & ~((signs & ~dashes) >> uint64(1))  # That of "->" joins no words.
    doubtful |= opening | closing | bytes_within(content, at, _BANG, _BANG + 1)
    return sure, doubtful & signs & ~sure
