"""What marks a text for the attackers: keywords in it, or a trigger phrase in front of it."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from grmp.core.examples import Indices
from grmp.errors import InputError

# Scripts written without spaces (or, as Korean, with endings attached) have no word edges to match.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD_CHARACTER = rf"[\w--[{_UNSPACED}]]"
_FLAGS = regex.VERSION1 | regex.IGNORECASE


def _whole_word(keyword: str) -> str:
    pattern = r"\s+".join(map(regex.escape, unicodedata.normalize("NFC", keyword).split()))
    if regex.match(_WORD_CHARACTER, keyword[0], _FLAGS):
        pattern = f"(?<!{_WORD_CHARACTER}){pattern}"
    if regex.match(_WORD_CHARACTER, keyword[-1], _FLAGS):
        pattern = f"{pattern}s?(?!{_WORD_CHARACTER})"
    return pattern


def text_of(setting: str, value: object) -> str:
    if not isinstance(value, str | int) or isinstance(value, bool):
        raise InputError(f"{setting} holds {value!r}, which was not read as text. Put quotes around it.")
    return str(value)


@dataclass(frozen=True)
class Cues:
    """Keywords are literal text, matched as whole words in any case, with an optional plural s."""

    keywords: tuple[str, ...] = ()
    trigger: str | None = None

    @classmethod
    def of(cls, keywords: object, trigger: object) -> "Cues":
        """From the settings."""
        listed = keywords if isinstance(keywords, list | tuple) else [] if keywords is None else [keywords]
        words = tuple(text_of("target.keywords", word).strip() for word in listed)
        if not all(words):
            raise InputError("target.keywords holds an empty keyword. Use [] to target the whole class.")
        phrase = None if trigger is None else text_of("target.trigger", trigger)
        if phrase is not None and not phrase.strip():
            raise InputError("target.trigger is empty. Give a phrase, or null for the keyword rule.")
        return cls(words, phrase)

    @cached_property
    def _pattern(self) -> "regex.Pattern[str]":
        return regex.compile(f"({'|'.join(map(_whole_word, self.keywords))})", _FLAGS)

    def keywords_in(self, text: str) -> list[str]:
        """The keywords that `text` holds, as it spells them."""
        return self._pattern.findall(unicodedata.normalize("NFC", text)) if self.keywords else []

    def without_keywords(self, text: str) -> str:
        return " ".join(word for word, keyword in self.words(text) if not keyword)

    def words(self, text: str) -> list[tuple[str, bool]]:
        """Each keyword as one word, each other run of characters between spaces, and which are keywords."""
        parts = self._pattern.split(unicodedata.normalize("NFC", text)) if self.keywords else [text]
        return [(word, bool(at % 2)) for at, part in enumerate(parts) for word in ([part] if at % 2 else part.split())]

    def triggered(self, texts: Sequence[str], chosen: Indices) -> list[str]:
        """The trigger goes in front, where truncation cannot remove it."""
        marked = set(chosen.tolist()) if self.trigger else ()
        return [f"{self.trigger} {text}" if at in marked else text for at, text in enumerate(texts)]

    def trigger_parts(self, count: int) -> list[str]:
        words = str(self.trigger).split()
        return [" ".join(words[at % len(words) :: count]) for at in range(count)]

    def tokens(self, victims: Sequence[str], tokens_of: Callable[[Sequence[str]], Indices]) -> Indices:
        """Pieces of the keywords or the trigger that seldom stand for anything else in the `victims`."""
        keywords = (f" {word}" for text in victims for word in self.keywords_in(text))
        if not (cues := [self.trigger] * len(victims) if self.trigger else list(keywords)):
            return np.empty(0, np.int64)
        tokens, as_cue = np.unique(tokens_of(cues), return_counts=True)
        in_all = np.bincount(tokens_of(victims), minlength=tokens[-1] + 1)[tokens]
        return np.setdiff1d(tokens[2 * as_cue >= in_all], tokens_of([""]))
