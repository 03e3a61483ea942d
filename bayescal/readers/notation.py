"""Numbers as people type them.

Most speak for themselves: 0,5 and 1,234.5 have one reading each. Only the likes of 1,234 depend on
a `Notation`, which says of each mark that it knows whether it is the decimal mark.
"""

import math
import re
import unicodedata
from collections.abc import Iterable

from bayescal.readers.messages import option

type Notation = dict[str, bool]

MISSING = frozenset({"", "-", "--", ".", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none"})

_OTHER_MARK = {".": ",", ",": "."}
_PLAIN = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def plain_characters(text: str) -> str:
    """`text` with full-width digits, no-break spaces and typographic minus signs as ASCII."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def is_number(text: str) -> bool:
    text = plain_characters(text)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def has_two_readings(text: str) -> bool:
    return bool(_AMBIGUOUS.fullmatch(plain_characters(text)))


def parse_number(text: str, notation: Notation) -> float | None:
    """The value of `text`: NaN if it is missing, None if it is no number or has two readings."""
    text = plain_characters(text)
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        mark = ambiguous[1]
        return (
            float(text.replace(mark, "." if notation[mark] else "")) if mark in notation else None
        )
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    return math.nan if is_missing(text) else None


def why_unreadable(text: str) -> str:
    """Cause and remedy, for a cell that `parse_number` gives None for."""
    if has_two_readings(text):
        return (
            f"{text!r} may have a decimal mark or a thousands separator. Name the decimal mark "
            f"with {option('decimal', '.')} or {option('decimal', ',')}."
        )
    return f"{text[:60]!r} is not a number. Correct it, or leave the cell empty if it is missing."


def notation_with(decimal: str) -> Notation:
    return {decimal: True, _OTHER_MARK[decimal]: False}


def notation_shown(texts: Iterable[str]) -> Notation:
    """What the numbers among `texts` that have only one reading show about the two marks."""
    notation: Notation = {}
    for text in map(plain_characters, texts):
        if _AMBIGUOUS.fullmatch(text):
            continue
        if grouped := _GROUPED.fullmatch(text):
            if grouped[1] in _OTHER_MARK:
                notation = notation_with(_OTHER_MARK[grouped[1]]) | notation
            text = text.replace(grouped[1], "")
        if _PLAIN.fullmatch(text):
            notation |= {mark: True for mark in ".," if mark in text}
    return notation
