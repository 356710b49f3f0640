"""The terms under which a title is indexed, and that a query asks for.

Case, accents, punctuation and spacing are dropped on both sides. Four sorts of term share one
index: `=spiderman` is a whole title, `_spider` a whole word, `spi` three letters in a row anywhere,
and `s` or `sp` the start of a word.
"""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable
from enum import IntEnum
from itertools import accumulate

_NOT_A_WORD = re.compile(r"[\W_]+")
_PUNCTUATION = re.compile(r"[^\w\s]+|_")
# Chinese and Japanese put no spaces between words, so each character counts as one.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
# People leave them out of "Matrix, The (1999)" or "The Thing (1982)".
_ARTICLES = re.compile("^(?:the|an?) |, (?:the|an?|l[ae]s?|el|los|il|der|die|das)$")
_DROPPED = {"Mn", "Mc", "Me", "Cs"}  # accents, and halves of characters, which UTF-8 cannot hold
# A shorter word is one typo away from too many others, and a longer one has too many variants.
_TYPO_LENGTHS = range(3, 31)


class Closeness(IntEnum):
    """How a title matches where it does not hold the query's words whole. Lower is better."""

    RESPACED = 0  # "spiderman" in The Amazing Spider Man
    STARTS = 1  # "termin" in Terminator
    TITLE_TYPO = 2  # "alein" for Alien
    WORD_TYPO = 3  # "alein" for Alien Nation
    INSIDE = 4  # "her" in Godfather
    NONE = 5


def plain(text: str) -> str:
    """Without case or accents, and with "&" spelt out."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(each for each in letters if unicodedata.category(each) not in _DROPPED)
        text = _UNSPACED.sub(r" \g<0> ", text)
    return " ".join(text.casefold().replace("&", " and ").split())


def title_terms(title: str, key: str) -> tuple[str, list[str]]:
    """The terms of a plain title and id, and those of its words that a typo may stand for."""
    both = f"{title} {key}"
    parts = _split_words(both)
    words = {*parts, *_spaced_words(both)}
    terms = [
        f"={_whole(title)} ={_name(title)}",
        "_" + " _".join(words),
        *[f"{word[0]} {word[:2]}" for word in parts],
        *_trigrams("".join(parts)),
    ]
    return " ".join(terms), list(filter(str.isalpha, words))


class SearchText:
    """What was typed, as expressions in FTS5's language, from the strictest to the loosest."""

    def __init__(self, typed: str) -> None:
        self._text = plain(typed)
        self._words, self._whole = _spaced_words(self._text), _whole(self._text)
        self._near: set[str] = set()

    def whole_titles(self) -> list[str]:
        keys = dict.fromkeys([self._whole, _name(self._text)])
        return [_all([f"={key}"]) for key in keys]

    def whole_words(self) -> str:
        return _any([_all(f"_{word}" for word in self._words), _all([f"_{self._whole}"])])

    def parts(self) -> str:
        """Each word as a part of the title. `grade_parts` weeds out what only seems to hold it."""
        return _all(term for word in self._words for term in _part_terms(word))

    def near_words(self, vocabulary: Container[str], letters: Collection[str]) -> str:
        """Each word, or one that is a typo away from it."""
        choices = []
        for word in dict.fromkeys(self._text.split()):
            if not (parts := _split_words(word)):
                continue
            joined = "".join(parts)
            near = [each for each in _typos(joined, letters) if each in vocabulary]
            forms = [[f"_{each}"] for each in {joined, *near}]
            if len(parts) > 1:
                forms.append([f"_{part}" for part in parts])
            if joined.isalpha() and not near:
                forms.append(_part_terms(joined))  # it may be half typed
            choices.append(_any(map(_all, forms)))
        self._near = _typos(_name(self._text), letters)
        return " AND ".join(choices)

    def grade_parts(self, title: str, key: str) -> Closeness:
        parts = _split_words(f"{title} {key}")
        letters = "".join(parts)
        starts = {0, *accumulate(map(len, parts))}
        ends = {at + len(self._whole) for at in starts if letters.startswith(self._whole, at)}
        if ends & starts:
            return Closeness.RESPACED
        left = [w for w in self._words if not any(letters.startswith(w, at) for at in starts)]
        if ends or not left:
            return Closeness.STARTS
        spaced = _PUNCTUATION.sub("", f"{title} {key}")
        return Closeness.INSIDE if all(word in spaced for word in left) else Closeness.NONE

    def grade_typo(self, title: str) -> Closeness:
        return Closeness.TITLE_TYPO if _name(title) in self._near else Closeness.WORD_TYPO


def _split_words(text: str) -> list[str]:
    """Split at punctuation: spider, man."""
    return _NOT_A_WORD.sub(" ", text).split()


def _spaced_words(text: str) -> list[str]:
    """Split at spaces only: spiderman."""
    return _PUNCTUATION.sub("", text).split()


def _whole(text: str) -> str:
    """All its letters. A title such as "$" has none, and is known by its bytes."""
    return _NOT_A_WORD.sub("", text) or f"_{text.encode().hex()}"


def _name(text: str) -> str:
    """All its letters but those of an article, and of what follows in brackets."""
    return _whole(_ARTICLES.sub("", text.partition(" (")[0]) or text)


def _trigrams(letters: str) -> list[str]:
    return list(map("".join, zip(letters, letters[1:], letters[2:], strict=False)))


def _part_terms(word: str) -> list[str]:
    """Every other trigram covers the word, at half the cost."""
    return [*_trigrams(word)[::2], word[-3:]]


def _typos(word: str, letters: Collection[str]) -> set[str]:
    """With one letter dropped, added, replaced, or swapped with the next."""
    if len(word) not in _TYPO_LENGTHS:
        return set()
    scripts = {ord(each) >> 8 for each in word}  # Unicode keeps an alphabet's letters together
    alphabet = [each for each in letters if ord(each) >> 8 in scripts]
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    return (
        {head + tail[1:] for head, tail in cuts}
        | {head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts}
        | {head + each + tail[drop:] for each in alphabet for head, tail in cuts for drop in (0, 1)}
    )


def _all(terms: Iterable[str]) -> str:
    """Terms hold only letters, digits and markers, so quoting them is safe."""
    return " ".join(f'"{term}"' for term in dict.fromkeys(terms))


def _any(expressions: Iterable[str]) -> str:
    return "(" + " OR ".join(f"({each})" for each in dict.fromkeys(expressions) if each) + ")"
