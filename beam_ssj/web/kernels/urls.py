"""Classifies and resolves the plainest URLs. All others are left to the WHATWG parser.

So is a URL whose kind an "&" could change, since that may begin an entity not yet decoded.
"""

import string

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import load_word
from beam_ssj.web.pages import ABSOLUTE, NEEDS_PARSER, NOT_WEB, RELATIVE


def _among(characters: str) -> Array:
    return np.isin(np.arange(256), list(characters.encode()))


_ALPHANUMERIC = string.ascii_letters + string.digits
_IN_SCHEME = _among(_ALPHANUMERIC + "+-.")
_IN_HOST = _among(string.ascii_lowercase + string.digits + "-._")
_SMALL_LETTER = _among(string.ascii_lowercase)
_ENDS_HOST = _among("/?#")
_NEVER_ESCAPED = _among(_ALPHANUMERIC + "-._~!$&()*+,;=:@/%?#[]")
_MAY_BECOME_SLASH = _among("".join(map(chr, range(33))) + "/\\&")
_MAY_CONTINUE_SCHEME = _among("\t\n\r&")
_BEGINS_NO_SPECIAL_SCHEME = _among(string.ascii_letters) & ~_among("fhwFHW")
_SLASH, _BACKSLASH, _COLON, _DOT, _SPACE, _PERCENT, _TWO, _AMPERSAND, _SEMICOLON = b"/\\:. %2&;"
_HTTP, _HTTPS, _PUNYCODE, _SLASHES = (
    np.uint64(int.from_bytes(word, "little")) for word in (b"http://", b"https://", b"xn--", b"//")
)


@step
def _begins(content: Array, at: int, end: int, word: np.uint64, size: int) -> bool:
    return end - at >= size and (load_word(content, at) ^ word) << np.uint64(64 - 8 * size) == 0


@step
def _host_start(content: Array, start: int, end: int) -> int:
    for word, size in (_HTTPS, 8), (_HTTP, 7), (_SLASHES, 2):
        if _begins(content, start, end, word, size):
            return start + size
    return -1


@step
def _plain_host_end(content: Array, at: int, end: int) -> int:
    """Returns the host's end, or -1 if a parser might respell it or take it for an IP address."""
    label = at
    while at < end and _IN_HOST[content[at]]:
        if at == label and _begins(content, at, end, _PUNYCODE, 4):
            return -1
        if content[at] == _DOT:
            label = at + 1
        at += 1
    is_whole = at == end or _ENDS_HOST[content[at]]
    return at if is_whole and label < at and _SMALL_LETTER[content[label]] else -1


@step
def _kind_without_host(content: Array, start: int, end: int) -> int:
    if start == end:
        return RELATIVE
    if content[start] <= _SPACE or content[start] == _BACKSLASH:
        return NEEDS_PARSER
    if content[start] == _SLASH:
        return (
            NEEDS_PARSER if start + 1 < end and _MAY_BECOME_SLASH[content[start + 1]] else RELATIVE
        )
    at = start
    while at < end and _IN_SCHEME[content[at]]:
        at += 1
    if at == end or content[at] != _COLON:
        return NEEDS_PARSER if at < end and _MAY_CONTINUE_SCHEME[content[at]] else RELATIVE
    # As in "mailto:" and "javascript:", nothing after the colon can make the URL invalid.
    is_opaque = at + 1 == end or not _MAY_BECOME_SLASH[content[at + 1]]
    return NOT_WEB if is_opaque and _BEGINS_NO_SPECIAL_SCHEME[content[start]] else NEEDS_PARSER


@kernel
def classify(content: Array, offsets: Array, kinds: Array, hosts: Array) -> None:
    """Writes each URL's kind, given a web base, and the span of each ABSOLUTE one's host."""
    for link in range(len(kinds)):
        start, end = offsets[link], offsets[link + 1]
        hosts[0, link] = _host_start(content, start, end)
        if hosts[0, link] < 0:
            kinds[link] = _kind_without_host(content, start, end)
        else:
            hosts[1, link] = _plain_host_end(content, hosts[0, link], end)
            kinds[link] = ABSOLUTE if hosts[1, link] >= 0 else NEEDS_PARSER


@step
def _is_plain(content: Array, start: int, end: int) -> bool:
    """Whether what follows a host has nothing to escape, no entity and no segment of dots."""
    has_ampersand = False
    for at in range(start, end):
        byte = content[at]
        has_ampersand |= byte == _AMPERSAND
        if not _NEVER_ESCAPED[byte] or (byte == _SEMICOLON and has_ampersand):
            return False
        after = content[at + 1]
        if byte == _SLASH and (after == _DOT or (after == _PERCENT and content[at + 2] == _TWO)):
            return False
    return True


@step
def _copy(content: Array, start: int, end: int, out: Array, to: int) -> int:
    for place in range(end - start):
        out[np.uint64(to + place)] = content[np.uint64(start + place)]
    return to + end - start


_SCHEME = np.frombuffer(b"https", np.uint8)


@kernel
def spell(
    content: Array, spans: Array, is_secure: Array, out: Array, bounds: Array, is_left: Array
) -> None:
    """Writes plain URLs in full, and marks the others in `is_left` for the parser.

    The rows of `spans` are their starts, their ends and the ends of their hosts.
    """
    to = 0
    for link in range(len(is_left)):
        start, end, host_end = spans[0, link], spans[1, link], spans[2, link]
        is_left[link] = is_left[link] or not _is_plain(content, host_end, end)
        if not is_left[link]:
            if content[start] == _SLASH:
                to = _copy(_SCHEME, 0, 4 + is_secure[link], out, to) + 1
                out[to - 1] = _COLON
            to = _copy(content, start, host_end, out, to)
            if host_end == end or content[host_end] != _SLASH:
                out[to] = _SLASH
                to += 1
            to = _copy(content, host_end, end, out, to)
        bounds[link + 1] = to
