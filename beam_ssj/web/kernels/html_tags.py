"""The tags of HTML as its tokenizer finds them, and the kinds that its parser tells apart."""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import routine, step
from beam_ssj.native.scanning import next_byte
from beam_ssj.web import rendering

_HEADINGS = "h1 h2 h3 h4 h5 h6"
_LISTS = "ol ul"
_SECTIONS = f"""article aside blockquote center dd details dir dl dt fieldset figcaption figure
    footer form header hgroup li listing main menu nav pre search section summary table xmp
    {_HEADINGS} {_LISTS}"""
_OF_TABLE = "caption colgroup tbody td tfoot th thead tr"
_MARKS = "applet caption marquee object td template th"
_FORMATTING = "b big code em font i nobr s small strike strong tt u"
_RAW_TEXT = "iframe noembed noframes script style textarea title xmp"
_STOPPING = f"{_SECTIONS} {_OF_TABLE} {_MARKS} {_RAW_TEXT} button noscript select"
_NAMES_BY_KIND = (
    "area base basefont bgsound br col embed frame hr image img input keygen link meta param "
    "source track wbr",
    _RAW_TEXT,
    f"a {_FORMATTING}",
    f"{_STOPPING} address div p",
    _STOPPING,
    f"{_SECTIONS} address dialog div hr p",
    f"{_MARKS} table select",
    "table template",
    _OF_TABLE,
    _MARKS,
    _LISTS,
    "button",
    "html head body",
    "svg math",
    f"""{_FORMATTING} {_HEADINGS} {_LISTS} blockquote body br center dd div dl dt embed head hr img
    li listing menu meta p pre ruby span sub sup table var""",
    _HEADINGS,
    rendering.NEVER_SHOWN,
    rendering.SET_APART,
    "frameset math plaintext template",
    f"""{_OF_TABLE} base body col dd dt foreignobject form frame head html nobr optgroup option rb
    rp rt rtc select table""",
)
(
    VOID,
    RAW_TEXT,
    FORMATTING,
    SPECIAL,
    ENDS_ITEM_SEARCH,
    CLOSES_P,
    SCOPE,
    TABLE_SCOPE,
    OF_TABLE,
    MARKS,
    LIST,
    BUTTON,
    ROOT,
    FOREIGN,
    ENDS_DRAWING,
    HEADING,
    NEVER_SHOWN,
    SET_APART,
    HIDES_LINKS,
    RESHAPES,  # the tree around it, or may be ignored
) = (1 << number for number in range(len(_NAMES_BY_KIND)))

_MULTIPLIER, _MODULUS, _SLOTS = 131, (1 << 55) - 1, 1021
_OPEN, _CLOSE, _SLASH, _EQUALS, _BANG, _QUESTION, _DASH, _QUOTE, _APOSTROPHE = b"<>/=!?-\"'"
IS_SPACE = np.isin(np.arange(256), list(b"\t\n\f\r "))
_ENDS_NAME = np.isin(np.arange(256), list(b"\t\n\f\r />"))
_LETTER = np.array([bytes([byte]).isalpha() for byte in range(256)])


def _name_of(content: Array | bytes, start: int, end: int) -> int:
    """Hashes a tag's or attribute's name to a number that is the same in either case."""
    number = 0
    for at in range(start, end):
        number = number * _MULTIPLIER + (content[at] | 0x20) & _MODULUS
    return number


def number_of(name: str) -> int:
    return _name_of(name.encode(), 0, len(name))


def _table_of_kinds() -> Array:
    table = np.zeros((_SLOTS, 2), np.int64)
    for kind, names in enumerate(_NAMES_BY_KIND):
        for name in map(number_of, names.split()):
            slot = name % _SLOTS
            while table[slot, 0] not in (0, name):
                slot = (slot + 1) % _SLOTS
            table[slot] = name, table[slot, 1] | 1 << kind
    return table


name_of = step(_name_of)
_KINDS = _table_of_kinds()
_SCRIPT = number_of("script")
A, BR, BUTTON_NAME, DD, DT, LI, NOBR, OPTION, P, TABLE = map(
    number_of, ("a", "br", "button", "dd", "dt", "li", "nobr", "option", "p", "table")
)


class Tag(NamedTuple):
    start: int  # of its name
    end: int
    name: int  # 0 for a comment or the like
    kind: int
    attributes: int
    is_end: bool
    closes_itself: bool


@step
def _kind_of(name: int) -> int:
    slot = name % _SLOTS
    while _KINDS[slot, 0] != 0 and _KINDS[slot, 0] != name:
        slot = (slot + 1) % _SLOTS
    return _KINDS[slot, 1]


@step
def _after(content: Array, at: int, table: Array, is_wanted: bool) -> int:
    while at < len(content) and table[np.uint64(content[np.uint64(at)])] == is_wanted:
        at += 1
    return at


@step
def _end_of_comment(content: Array, start: int) -> int:
    """Finds a comment's end, from after its "<". Anything but "<!--" ends at the first ">"."""
    at = next_byte(content, start, _CLOSE)
    if (
        at > start + 2
        and content[start] == _BANG
        and content[start + 1] == content[start + 2] == _DASH
    ):
        while at < len(content):
            dash = at - 1 - (content[at - 1] == _BANG and at > start + 5)
            if content[dash] == content[dash - 1] == _DASH:
                break
            at = next_byte(content, at + 1, _CLOSE)
    return at + 1


@step
def _attribute(content: Array, at: int) -> tuple[int, int, int, int]:
    """Returns the end of an attribute's name, the start and end of its value, and its end."""
    at += 1
    while at < len(content) and not _ENDS_NAME[content[at]] and content[at] != _EQUALS:
        at += 1
    name_end, at = at, _after(content, at, IS_SPACE, True)
    if at == len(content) or content[at] != _EQUALS:
        return name_end, at, at, at
    start = at = _after(content, at + 1, IS_SPACE, True)
    if at < len(content) and (content[at] == _QUOTE or content[at] == _APOSTROPHE):
        at = next_byte(content, at + 1, content[at])
        return name_end, start + 1, at, at + 1
    while at < len(content) and not IS_SPACE[content[at]] and content[at] != _CLOSE:
        at += 1
    return name_end, start, at, at


@routine
def value_of(content: Array, tag: Tag, name: int) -> tuple[int, int]:
    """Returns the start and end of the value of the tag's first attribute of this name, or -1."""
    at = _after(content, tag.start, _ENDS_NAME, False)
    while at < tag.end - 1:
        if _ENDS_NAME[content[at]]:
            at += 1
            continue
        name_end, start, end, following = _attribute(content, at)
        if name_end - at < 8 and name_of(content, at, name_end) == name:
            return start, end
        at = following
    return -1, -1


@routine
def next_tag(content: Array, at: int) -> tuple[int, Tag]:
    """Returns where the text from here ends, and the tag that follows it."""
    at = next_byte(content, at, _OPEN) + 1
    while at + 1 < len(content):
        is_end = content[at] == _SLASH
        start = at + is_end
        if _LETTER[content[start]]:
            end = _after(content, start, _ENDS_NAME, False)
            name, attributes, closes_itself = name_of(content, start, end), 0, False
            while end < len(content) and content[end] != _CLOSE:
                closes_itself = content[end] == _SLASH
                if _ENDS_NAME[content[end]]:
                    end += 1
                else:
                    end, attributes = _attribute(content, end)[3], attributes + 1
            end = min(end + 1, len(content))
            return at - 1, Tag(start, end, name, _kind_of(name), attributes, is_end, closes_itself)
        if is_end or content[at] == _BANG or content[at] == _QUESTION:
            return at - 1, Tag(at, _end_of_comment(content, at), 0, 0, 0, False, False)
        at = next_byte(content, at, _OPEN) + 1
    return len(content), Tag(at, len(content), 0, 0, 0, False, False)


@step
def end_of_raw_text(content: Array, tag: Tag) -> int:
    """Returns where the end tag of a script, a style or the like begins."""
    size = _after(content, tag.start, _ENDS_NAME, False) - tag.start
    at = next_byte(content, tag.end, _OPEN)
    while at + 2 + size < len(content):
        is_end = content[at + 1] == _SLASH and _ENDS_NAME[content[at + 2 + size]]
        if is_end and name_of(content, at + 2, at + 2 + size) == tag.name:
            return at
        at = next_byte(content, at + 1, _OPEN)
    return len(content)


@step
def hides_its_end(content: Array, start: int, end: int) -> bool:
    """Whether a script may go on past this end tag, as it does after "<!--" and "<script"."""
    in_comment = is_hidden = False
    at = next_byte(content, start, _OPEN)
    while at + 7 <= end:
        in_comment |= content[at + 1] == _BANG
        is_hidden |= in_comment and name_of(content, at + 1, at + 7) == _SCRIPT
        at = next_byte(content, at + 1, _OPEN)
    return is_hidden
