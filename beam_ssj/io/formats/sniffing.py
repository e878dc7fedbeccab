"""Sniffs a file with an unknown extension, and refuses one that plainly is not lines of text."""

import codecs
import itertools
import json
import re

from beam_ssj.errors import InputError
from beam_ssj.io.formats.json_values import INDENTED_START

_LINES_TRIED = 3
_RENAME = "compressed; add {} to its name"
_SIGNATURES = {
    rb"\x1f\x8b\x08": _RENAME.format(".gz"),
    rb"BZh\d1AY&SY": _RENAME.format(".bz2"),
    rb"\xfd7zXZ\0": _RENAME.format(".xz"),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _RENAME.format(".zst"),
    rb"\x04\x22\x4d\x18": _RENAME.format(".lz4"),
    rb"7z\xbc\xaf\x27\x1c": _RENAME.format(".7z"),
    rb"PK\x03\x04": "a zip archive or a workbook; unpack it, or say --format xlsx",
    rb"Rar!\x1a\x07": "a rar archive; unpack it",
    rb".{257}ustar(\0|  \0)": "a tar archive; unpack it",
    rb"ARROW1\0|\xff{4}..\0\0": "an Arrow file; say --format arrow",
    rb"PAR1\x15": "Parquet; say --format parquet",
    rb"WARC/\d\.\d+\r?\n|filedesc://": "a web archive; say --format warc or --format wet",
    rb"\s*<(\?xml\s|mediawiki[\s>]|[\w:]+\s+xmlns[=:])": (
        "XML; say --format wiki for a MediaWiki dump, or --format files or --format lines"
    ),
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<n%d>%s)" % each for each in enumerate(_SIGNATURES)), re.DOTALL
)
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:')


def refuse_other_format(name: str, opening: bytes, is_whole: bool) -> None:
    opening = opening.removeprefix(codecs.BOM_UTF8)
    if sign := _SIGNATURE.match(opening):
        raise InputError(f"{name}: {list(_SIGNATURES.values())[int(str(sign.lastgroup)[1:])]}")
    if _is_json(opening, is_whole):
        raise InputError(f"{name}: JSON; say --format jsonl, or --format lines to take it as text")


def _is_json(opening: bytes, is_whole: bool) -> bool:
    if not (start := _JSON_START.match(opening)):
        return False
    if start[1] or INDENTED_START.match(opening):
        return True
    lines = opening.splitlines()[: None if is_whole else -1]
    try:
        first = itertools.islice(filter(bytes.strip, lines), _LINES_TRIED)
        return all(isinstance(json.loads(line), dict) for line in first)
    except (ValueError, RecursionError):
        return False
