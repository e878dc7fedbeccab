"""Lists and chats inside a document's text, and what each kind of job sees of them.

A reader cannot know which transform will get its documents. So it keeps what matters of a list or
a chat as marks in the text, where they survive any step that a user puts in between. The marks
are Unicode noncharacters, which are reserved for such use.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, binary_array, string_buffers
from beam_ssj.rows import READY_TOKEN, ready_text

View = Literal["tokens", "content", "text"]
"""How a job takes lists and chats.

view       is for                  a list's items   system messages   images and the like
"tokens"   join, LSH, Tokenize     tokens           count             do not count
"content"  dedup, cluster, index   text             do not count      count as one word each
"text"     searches and reports    text             count             do not count
"""

_SYSTEM, _SYSTEM_END, _ATTACHMENT, _ATTACHMENT_END = "\ufdd1\ufdd2\ufdd3\ufdd4"
_FIRST_BYTE, _SECOND_BYTE, _LIST_BYTE = READY_TOKEN.encode()  # marks differ only in the third
_LAST_BYTE = _ATTACHMENT_END.encode()[2]
_ANY_CHAT_MARK = f"[{_SYSTEM}-{_ATTACHMENT_END}]"
_NO_SYSTEM = f"{_SYSTEM}[^{_SYSTEM_END}]*{_SYSTEM_END} ?|{_ANY_CHAT_MARK}"
_NO_ATTACHMENTS = f"{_ATTACHMENT}[0-9a-f]*{_ATTACHMENT_END} ?|{_ANY_CHAT_MARK}"


def system_message(text: str) -> str:
    return text and f"{_SYSTEM}{text}{_SYSTEM_END}"


def attachment(digest: bytes) -> str:
    """Stands for an image or the like, so that one question about two images is two documents."""
    return f"{_ATTACHMENT}{digest.hex()}{_ATTACHMENT_END}"


def joined_texts(texts: Sequence[str]) -> str:
    """Joins the texts of several fields. Beside a list, a plain field is one more item."""
    is_list = any(text.startswith(READY_TOKEN) for text in texts)
    return ready_text(texts) if is_list else " ".join(texts)


def split_texts(text: str, sizes: Sequence[int]) -> list[str]:
    """Undoes `joined_texts`, given each field's size in bytes. An edited text stays one field."""
    fields, content = [], text.encode()
    gap = len(READY_TOKEN.encode()) if text.startswith(READY_TOKEN) else 1
    start = 0 if gap == 1 else gap
    for size in sizes:
        fields.append(content[start : start + size].decode(errors="ignore"))
        start += size + gap
    return fields if fields and joined_texts(fields) == text else [text]


def viewed(texts: pa.Array, view: View, keeps_lists: bool = False) -> pa.Array:
    """Resolves the marks. Only the lists that stay ready tokens keep theirs."""
    content, offsets = string_buffers(texts)
    if content[offsets[0] : offsets[-1]].max(initial=0) < _FIRST_BYTE:
        return texts
    # Two searches for a literal are many times faster than one for a class of characters.
    if any(pc.any(pc.match_substring_regex(texts, m)).as_py() for m in (_SYSTEM, _ATTACHMENT)):
        left_out = _NO_SYSTEM if view == "content" else _NO_ATTACHMENTS
        texts = pc.replace_substring_regex(texts, left_out, "")
    if view == "tokens" or keeps_lists:
        return texts
    if not pc.any(is_list := pc.starts_with(texts, READY_TOKEN)).as_py():
        return texts
    spaced = pc.replace_substring_regex(pc.utf8_ltrim(texts, READY_TOKEN), f"{READY_TOKEN}+", " ")
    return pc.if_else(is_list, spaced, texts)


def viewed_text(text: str, view: View) -> str:
    """Does what `viewed` does, for one text."""
    if text.isascii() or not any(mark in text for mark in (READY_TOKEN, _SYSTEM, _ATTACHMENT)):
        return text
    return str(viewed(pa.array([text], pa.large_string()), view)[0].as_py())


def mark_positions(texts: pa.Array) -> Array:
    """Finds the three bytes of each mark in the texts' buffer, a row for each mark."""
    content, offsets = string_buffers(texts)
    firsts = offsets[0] + np.flatnonzero(content[offsets[0] : offsets[-1]] == _FIRST_BYTE)
    second, third = content[firsts + 1], content[firsts + 2]
    is_mark = (second == _SECOND_BYTE) & (third >= _LIST_BYTE) & (third <= _LAST_BYTE)
    return np.asarray(firsts[is_mark, None] + np.arange(3))


def spaced_marks(texts: pa.Array) -> pa.Array:
    """Turns marks into white space of the same bytes. A list's item becomes a paragraph."""
    if not len(marks := mark_positions(texts)):
        return texts
    content, offsets = string_buffers(texts)
    spaced = content[offsets[0] : offsets[-1]].copy()
    is_list = content[marks[:, 2:]] == _LIST_BYTE
    spaced[marks - offsets[0]] = np.where(is_list, ord("\n"), ord(" "))
    return binary_array(spaced, offsets - offsets[0]).view(pa.large_string())


def changed_value(old: Any, text: str) -> str | list[str]:
    """Gives what a field holds once its text is changed. Raises ValueError if that is unclear."""
    if isinstance(old, list | tuple | np.ndarray):
        if text.startswith(READY_TOKEN) and all(isinstance(item, str | None) for item in old):
            return text.split(READY_TOKEN)[1:]
    elif not isinstance(old, dict):
        return text
    raise ValueError("is neither one text nor a list of texts")
