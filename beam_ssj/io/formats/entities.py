"""Decodes HTML's character references, as they are written in links."""

import html
import re
from html.entities import html5

_ENTITY = re.compile(r"&(?:#[0-9]{1,9}|#[xX][0-9a-fA-F]{1,8}|([A-Za-z][A-Za-z0-9]*));")


def decode_entities(text: str) -> str:
    """Decodes only those that end in a semicolon, since html.unescape spoils "?a=1&copy=2"."""
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    return html5.get(f"{entity[1]};", entity[0]) if entity[1] else html.unescape(entity[0])
