"""Comparing users' text."""

import re
import unicodedata

_WORD = re.compile(r"\w+")


def folded(text: str) -> str:
    """Without differences of case, outer spaces, or how accents are encoded."""
    return unicodedata.normalize("NFC", text.strip()).casefold()


def words(text: str) -> list[str]:
    return _WORD.findall(folded(text))
