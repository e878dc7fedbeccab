"""Option values as people type them."""

import re
from argparse import ArgumentTypeError


def positive(text: str) -> int:
    if not re.fullmatch(r"\d[\d_]*", text) or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number from 1, not {text!r}")
    return int(text)


def byte_size(text: str) -> int:
    size = re.fullmatch(r"0*([1-9]\d*) ?([kmg]?)(?:i?b)?", text.lower())
    if not size:
        raise ArgumentTypeError(f"must be a size such as 65536, 64K or 32M, not {text!r}")
    return int(size[1]) << 10 * " kmg".index(size[2] or " ")


def delimiter(text: str) -> str:
    return "\t" if text.lower() in (r"\t", "tab") else text


def whole(text: str) -> int:
    return 0 if text == "0" else positive(text)


def fraction(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not 0 < float(text) <= 1:
        raise ArgumentTypeError(f"must be a number above 0 and at most 1, not {text!r}")
    return float(text)


def fraction_or_count(text: str) -> float:
    return positive(text) if text.isdigit() else fraction(text)
