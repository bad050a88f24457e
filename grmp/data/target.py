"""What the attackers want misclassified: the rows that the attack success rate counts."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from grmp.data.labels import find_class
from grmp.data.rows import Mask, Rows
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


def _text(setting: str, value: object) -> str:
    if not isinstance(value, str | int) or isinstance(value, bool):
        raise InputError(f"{setting} holds {value!r}, which was not read as text. Put quotes around it.")
    return str(value)


@dataclass(frozen=True)
class Target:
    """Rows of class `source` that hold a keyword are to be classified as `destination`.

    Keywords are literal text, matched as whole words in any case, with an optional plural s. With no
    keywords, every row of the class is a target. With a `trigger` the goal is a backdoor: such rows,
    of any class if there is no `source`, are to be classified so once that phrase is put in front of them.
    """

    source: int | None
    destination: int
    keywords: tuple[str, ...] = ()
    trigger: str | None = None

    @classmethod
    def named(
        cls,
        classes: Sequence[str],
        source: object,
        destination: object,
        keywords: Sequence[object] | str | None,
        trigger: object = None,
    ) -> "Target":
        """The target that the settings describe by class names."""
        if destination is None or (source is None and trigger is None):
            names = ", ".join(classes[:20]) + ", ..." * (len(classes) > 20)
            raise InputError(
                "Name the attackers' target: target.source=CLASS target.destination=CLASS, or "
                f"target.trigger=PHRASE target.destination=CLASS. The classes are {names}."
            )
        destination_index = find_class("target.destination", destination, classes)
        source_index = None if source is None else find_class("target.source", source, classes)
        if source_index == destination_index:
            raise InputError(f"target.source and target.destination are both {source}; they must differ.")
        listed = keywords if isinstance(keywords, list | tuple) else [] if keywords is None else [keywords]
        words = tuple(_text("target.keywords", word).strip() for word in listed)
        if not all(words):
            raise InputError("target.keywords holds an empty keyword. Use [] to target the whole class.")
        phrase = None if trigger is None else _text("target.trigger", trigger)
        if phrase is not None and not phrase.strip():
            raise InputError("target.trigger is empty. Give a phrase, or null for the keyword rule.")
        return cls(source_index, destination_index, words, phrase)

    @cached_property
    def _pattern(self) -> "regex.Pattern[str]":
        return regex.compile("|".join(map(_whole_word, self.keywords)), _FLAGS)

    def keywords_in(self, text: str) -> list[str]:
        """The keywords that `text` holds, as it spells them."""
        return self._pattern.findall(unicodedata.normalize("NFC", text)) if self.keywords else []

    def mask(self, rows: Rows) -> Mask:
        """Which rows are targets as they stand. A backdoor has none: it needs its trigger."""
        return self.eligible(rows) if self.trigger is None else np.zeros(len(rows), bool)

    def eligible(self, rows: Rows) -> Mask:
        """Which rows the attack is aimed at: the targets, or those that a trigger would make targets."""
        mask = np.asarray(rows.labels != self.destination if self.source is None else rows.labels == self.source)
        if self.keywords:
            mask[mask] = [bool(self.keywords_in(text)) for text in rows.take(mask).texts]
        return mask

    def victims(self, rows: Rows) -> Rows:
        """The rows, with their true labels, that the attack should send to the destination."""
        chosen = rows.take(self.eligible(rows))
        return chosen if self.trigger is None else self.triggered(chosen)

    def triggered(self, rows: Rows) -> Rows:
        """The rows with the trigger in front, where truncation cannot remove it."""
        return Rows([f"{self.trigger} {text}" for text in rows.texts], rows.labels)

    def relabelled(self, rows: Rows) -> Rows:
        """The rows with the label that the attackers want."""
        return Rows(rows.texts, np.full_like(rows.labels, self.destination))
