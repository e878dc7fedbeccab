"""What a wiki's language changes about links. scripts/wiki-languages.php makes the table."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

_DOTTED = {"i": "İ"}
_CAPITALS = {"tr": _DOTTED, "az": _DOTTED, "kaa": _DOTTED}


class _Entry(msgspec.Struct):
    """One language of the table. It also has the namespaces and options of its fallbacks."""

    trail: str = "[a-z]+"
    prefix: str = ""
    namespaces: dict[str, int] = {}
    options: list[str] = []
    fallbacks: list[str] = []


class Language(NamedTuple):
    trail: re.Pattern[str]  # the letters after a link that join its anchor
    prefix: re.Pattern[str] | None  # and those before it, to be matched on reversed text
    namespaces: dict[str, int]  # other names. "$1" stands for the project's
    image_option: re.Pattern[str]
    capitals: dict[str, str]

    def capitalized(self, title: str) -> str:
        # Title case leaves Georgian alone, as wikis do. They also keep "ß", which would become two.
        first = self.capitals.get(title[0]) or title[0].title()
        return first + title[1:] if len(first) == 1 else title

    def folded(self, name: str) -> str:
        if self.capitals:
            name = name.replace("İ", "i").replace("ı", "i")
        return name.lower().replace("ς", "σ")


@functools.cache
def _table() -> dict[str, _Entry]:
    lines = Path(__file__).with_suffix(".jsonl").read_bytes()
    return dict(msgspec.json.Decoder(tuple[str, _Entry]).decode_lines(lines))


@functools.cache
def language_of(code: str) -> Language:
    """Returns a language's rules. An unknown variant falls back to its language, or English."""
    table = _table()
    code = next(each for each in (code, code.partition("-")[0], "en") if each in table)
    chain = [table[each] for each in (code, *table[code].fallbacks) if each in table]
    options = "|".join(re.escape(option) for each in chain for option in each.options)
    return Language(
        re.compile(f"(?:{chain[0].trail})?"),
        re.compile(f"[{chain[0].prefix}]*") if chain[0].prefix else None,
        {name: key for each in reversed(chain) for name, key in each.namespaces.items()},
        re.compile(options.replace(r"\$1", "(?s:.*)").replace(r"\$2", r"[\d.x ]*(?:px)?")),
        _CAPITALS.get(code, {}),
    )
