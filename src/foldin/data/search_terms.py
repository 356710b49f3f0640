"""The words under which a title is indexed, and the expressions that a query becomes.

Case, accents and punctuation are dropped on both sides. "Spider-Man" is indexed as spider, man and
spiderman; other spacings, typos and parts of words are found through the vocabulary.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

_NOT_ASCII_NOR_A_LETTER = re.compile(r"[^\w\s\0-\x7f]")
# Chinese and Japanese put no spaces between words, so each character counts as one.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_DROPPED = {"Mn", "Mc", "Me", "Cs"}  # accents, and halves of characters, which UTF-8 cannot hold
# On bytes, because translating those takes a tenth of the time of a pattern.
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum() and chr(code) != " ")
_AS_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_GAPS = _PUNCTUATION + b" "
# People leave them out of "Matrix, The (1999)" or "The Thing (1982)".
_LEADING_ARTICLES = "the ", "a ", "an "
_TRAILING_ARTICLES = {
    "the",
    "a",
    "an",
    "la",
    "las",
    "le",
    "les",
    "el",
    "los",
    "il",
    "der",
    "die",
    "das",
}
# A shorter word is one typo away from too many others, and a longer one has too many variants.
_WORD_LENGTHS = range(3, 31)
_MOST_SPELLINGS = 100  # words that hold a part: each adds a look-up to the search
_MOST_SPACINGS = 8  # ways to cut some letters into words, those with the fewest first


def plain(text: str) -> str:
    """Without case or accents, with "&" spelt out, and with ASCII's punctuation only."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(each for each in letters if unicodedata.category(each) not in _DROPPED)
        marked = _NOT_ASCII_NOR_A_LETTER.sub(".", _UNSPACED.sub(r" \g<0> ", text))
        text = marked if any(map(str.isalnum, marked)) else text
    return " ".join(text.casefold().replace("&", " and ").split())


def terms(text: str) -> str:
    """The words of a plain text: split at punctuation, and then also at spaces alone."""
    split, joined = _split(text), _joined(text)
    return split if len(split) == len(joined) else f"{split} {joined}"


def title_keys(text: str) -> tuple[int, int]:
    """Hashes of all its letters; and of those without an article and what follows in brackets."""
    name = text.partition(" (")[0]
    if name.startswith(_LEADING_ARTICLES):
        name = name.partition(" ")[2]
    start, _, end = name.rpartition(", ")
    whole = hash(_letters(text))
    name = start if start and end in _TRAILING_ARTICLES else name
    return whole, whole if name == text else hash(_letters(name))


class Vocabulary:
    """The words of an index, the commonest first."""

    def __init__(self, words: str) -> None:
        self._text, self._spelt, self._alphabet = "\n", set[str](), set[str]()
        self.add(words)

    def add(self, words: str) -> None:
        new = [each for each in words.split() if each not in self._spelt]
        self._text += "\n".join([*new, ""])
        self._spelt.update(spelt := list(filter(str.isalpha, new)))
        self._alphabet.update("".join(spelt))

    def holding(self, part: str) -> list[str]:
        """The words with `part` inside them."""
        text, found, at = self._text, list[str](), 0
        while len(found) < _MOST_SPELLINGS and (at := text.find(part, at)) >= 0:
            start, at = text.rfind("\n", 0, at + 1) + 1, text.find("\n", at + 1)
            found.append(text[start:at])
        return found

    def starting(self, start: str) -> str:
        """An expression for the words that start so.

        For `start*` FTS5 reads all their rows at once, but for a list of words only those it needs.
        """
        words = self.holding(f"\n{start}") if len(start) >= _WORD_LENGTHS.start else None
        if words is None or len(words) == _MOST_SPELLINGS:
            return _start(start)
        return _any(map(_phrase, words or [start]))

    def near(self, word: str) -> set[str]:
        return self.typos(word) & self._spelt

    def typos(self, word: str) -> set[str]:
        """With one letter dropped, added, replaced, or swapped with the next."""
        if len(word) not in _WORD_LENGTHS:
            return set()
        scripts = {ord(each) >> 8 for each in word}  # Unicode keeps an alphabet's letters together
        letters = [each for each in self._alphabet if ord(each) >> 8 in scripts]
        cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
        return (
            {head + tail[1:] for head, tail in cuts}
            | {head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts}
            | {head + x + tail[drop:] for x in letters for head, tail in cuts for drop in (0, 1)}
        )

    def spacings(self, letters: str) -> list[list[list[str]]]:
        """For each start of `letters`, by its length, some ways to cut that into words."""
        ways: list[list[list[str]]] = [[[]]]
        for end in range(1, len(letters) + 1):
            longer = [
                [*way, word]
                for start in range(max(0, end - _WORD_LENGTHS.stop), end)
                if (word := letters[start:end]) in self._spelt or word.isdigit()
                for way in ways[start]
            ]
            ways.append(sorted(longer, key=len)[:_MOST_SPACINGS])
        return ways


class SearchText:
    """What was typed, as expressions in FTS5's language, from the strictest to the loosest."""

    def __init__(self, typed: str) -> None:
        self._text = plain(typed)
        self._words = list(dict.fromkeys(_joined(self._text).split()))
        self._letters = _letters(self._text).decode() if self._words else ""
        self.keys = dict.fromkeys(title_keys(self._text))

    def whole_words(self) -> str:
        return _any([_all(map(_phrase, self._words)), _phrase(self._letters)])

    def respaced(self, vocabulary: Vocabulary) -> str:
        """As "lordoftherings" is in The Lord of the Rings."""
        return _any(_phrase(*way) for way in vocabulary.spacings(self._letters)[-1] if way)

    def starts(self, vocabulary: Vocabulary) -> str:
        starting = vocabulary.starting
        return _any([_all(map(starting, self._words)), starting(self._letters)])

    def near_words(self, vocabulary: Vocabulary) -> str:
        """Each word, or one that is a typo away from it."""
        choices = []
        for word in dict.fromkeys(self._text.split()):
            if parts := _split(word).split():
                joined = "".join(parts)
                near = sorted(vocabulary.near(joined))
                half_typed = vocabulary.starting(joined) if joined.isalpha() and not near else ""
                choices.append(_any([*map(_phrase, [joined, *near]), _phrase(*parts), half_typed]))
        return _all(choices)

    def near_titles(self, vocabulary: Vocabulary) -> list[int]:
        """The keys of the titles that are a typo away from all of it."""
        return [hash(each.encode()) for each in vocabulary.typos(self._letters)]

    def insides(self, vocabulary: Vocabulary) -> str:
        """Each word from three letters up as a part of one, as "her" is of Godfather."""
        holders = {w: vocabulary.holding(w) for w in self._words if len(w) >= _WORD_LENGTHS.start}
        if not (holders and all(holders.values())):
            return ""
        return _all(_any(map(_phrase, holders.get(w, ()))) or _start(w) for w in self._words)

    def unfinished(self, vocabulary: Vocabulary) -> str:
        """As "starwa" is the start of Star Wars."""
        ways, letters = vocabulary.spacings(self._letters), self._letters
        cut = ([*way, letters[at:]] for at in range(len(letters) - 1, 0, -1) for way in ways[at])
        return _any(_start(*way) for way in islice(sorted(cut, key=len), _MOST_SPACINGS))


def _split(text: str) -> str:
    """With spaces for punctuation: spider man."""
    return text.encode().translate(_AS_SPACES).decode()


def _joined(text: str) -> str:
    """Without punctuation: spiderman."""
    return text.encode().translate(None, _PUNCTUATION).decode()


def _letters(text: str) -> bytes:
    """A title such as "$" has none, and is known by its signs."""
    return text.encode().translate(None, _GAPS) or text.encode()


def _phrase(*words: str) -> str:
    """Words hold no ASCII punctuation, so quoting them is safe."""
    return f'"{" ".join(words)}"' if any(words) else ""


def _start(*words: str) -> str:
    return f"{_phrase(*words)}*" if any(words) else ""


def _all(expressions: Iterable[str]) -> str:
    return " AND ".join(expressions)


def _any(expressions: Iterable[str]) -> str:
    kept = [f"({each})" for each in dict.fromkeys(expressions) if each]
    return f"({' OR '.join(kept)})" if kept else ""
