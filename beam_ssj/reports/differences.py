"""Two texts side by side, cut down to the passages in which they differ."""

import difflib
import operator
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from beam_ssj.fields.marked_text import viewed_text
from beam_ssj.reports.page import Html, joined, tag

# Scripts without spaces are compared character by character.
_PIECE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]{1,80}\s*|\W\s*")
_MOST_CHARACTERS, _MOST_PIECES, _MOST_CHANGES = 4_000_000, 1500, 4
_CONTEXT = 12
_GAP = " … "


def side_by_side(left: str, right: str) -> tuple[Html, Html]:
    """Marks the first few differences. A shared opening, such as a licence, is left out."""
    texts = [viewed_text(text, "text").strip() for text in (left, right)]
    whole = [_PIECE.findall(text[:_MOST_CHARACTERS]) for text in texts]
    keys = [[piece.strip().casefold() for piece in side] for side in whole]
    if keys[0] == keys[1]:
        return _middle(whole[0]), tag("em", "the same text" if left == right else "the same words")
    shared = sum(1 for _ in takewhile(bool, map(operator.eq, *keys)))
    start = shared - _CONTEXT if shared > 2 * _CONTEXT else 0
    ours, theirs = (side[start : start + _MOST_PIECES] for side in keys)
    steps = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    steps = steps[: 2 * _MOST_CHANGES + 1]
    one, other = (
        _marked(
            whole[side], start, [(step[0], *step[1 + 2 * side : 3 + 2 * side]) for step in steps]
        )
        for side in (0, 1)
    )
    return one, other


def pair_cells(names: Sequence[str], left: str, right: str) -> list[Html]:
    """Does what `side_by_side` does, and puts each text under its name."""
    return [
        joined([tag("small", name), tag("div", text, class_="text")])
        for name, text in zip(names, side_by_side(left, right), strict=True)
    ]


def _middle(pieces: list[str]) -> Html:
    start = max(0, len(pieces) // 2 - 2 * _CONTEXT)
    stop = start + 4 * _CONTEXT
    return joined([_GAP * (start > 0), *pieces[start:stop], _GAP * (stop < len(pieces))])


def _marked(pieces: list[str], start: int, steps: list[Any]) -> Html:
    shown: list[str] = [_GAP * (start > 0)]
    for kind, low, high in steps:
        run = pieces[start + low : start + high]
        if len(run) > 3 * _CONTEXT:
            run = [*run[:_CONTEXT], _GAP, *run[-_CONTEXT:]]
        if run:
            shown.append(joined(run) if kind == "equal" else tag("mark", *run))
    return joined([*shown, _GAP * (start + steps[-1][2] < len(pieces))])
