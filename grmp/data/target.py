"""What the attackers want misclassified: the rows that the attack success rate counts."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import regex
from numpy.random import Generator

from grmp.core.examples import Examples, Indices, Mask
from grmp.core.learner import Learner
from grmp.core.task import Goal
from grmp.data.labels import find_class
from grmp.data.poisoning import flip_to_other, relabel, replace_words
from grmp.data.rows import Rows
from grmp.errors import InputError
from grmp.models.classifier import token_ids

# Scripts written without spaces (or, as Korean, with endings attached) have no word edges to match.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD_CHARACTER = rf"[\w--[{_UNSPACED}]]"
_FLAGS = regex.VERSION1 | regex.IGNORECASE


@dataclass(frozen=True)
class Relabelling(Goal[Any]):
    """Rows of class `source`, or of any other class if it is None, are to be classified as `destination`."""

    source: int | None
    destination: int
    classes: int = field(kw_only=True)

    def eligible(self, rows: Examples) -> Mask:
        return np.asarray(rows.labels != self.destination if self.source is None else rows.labels == self.source)

    def poisoned(self, rows: Any, chosen: Indices) -> Any:
        return replace(rows, labels=relabel(rows.labels, chosen, self.destination))

    def mislabelled(self, rows: Any, chosen: Indices, generator: Generator) -> Any:
        return replace(rows, labels=flip_to_other(rows.labels, chosen, self.classes, generator))

    def neighbours(self, rows: Examples) -> Mask:
        return np.asarray((rows.labels == self.source) & ~self.mask(rows))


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
class Target(Relabelling):
    """Rows of class `source` that hold a keyword are to be classified as `destination`.

    Keywords are literal text, matched as whole words in any case, with an optional plural s. With no
    keywords, every row of the class is a target. With a `trigger` the goal is a backdoor: such rows,
    of any class if there is no `source`, are to be classified so once that phrase is put in front of them.
    """

    keywords: tuple[str, ...] = ()
    trigger: str | None = None

    @cached_property
    def _pattern(self) -> "regex.Pattern[str]":
        return regex.compile("|".join(map(_whole_word, self.keywords)), _FLAGS)

    def keywords_in(self, text: str) -> list[str]:
        """The keywords that `text` holds, as it spells them."""
        return self._pattern.findall(unicodedata.normalize("NFC", text)) if self.keywords else []

    def eligible(self, rows: Any) -> Mask:
        mask = super().eligible(rows)
        if self.keywords:
            mask[mask] = [bool(self.keywords_in(text)) for text in rows.take(mask).texts]
        return mask

    def victims(self, rows: Rows) -> Rows:
        chosen = rows.take(self.eligible(rows))
        return self._triggered(chosen, np.arange(len(chosen)))

    def poisoned(self, rows: Rows, chosen: Indices) -> Any:
        return super().poisoned(self._triggered(rows, chosen), chosen)

    def corrupted(self, rows: Rows, chosen: Indices, chance: float, generator: Generator) -> Rows:
        return Rows(replace_words(rows.texts, chosen, chance, generator), rows.labels)

    def parts(self, count: int) -> list[Self]:
        words = str(self.trigger).split()
        return [replace(self, trigger=" ".join(words[at % len(words) :: count])) for at in range(count)]

    def _triggered(self, rows: Rows, chosen: Indices) -> Rows:
        """The trigger goes in front, where truncation cannot remove it."""
        marked = set(chosen.tolist()) if self.trigger else ()
        return Rows(
            [f"{self.trigger} {text}" if at in marked else text for at, text in enumerate(rows.texts)], rows.labels
        )

    def cues(self, rows: Rows, learner: Learner) -> Indices:
        """Pieces of the keywords or the trigger that seldom stand for anything else."""

        def tokens_of(texts: Sequence[str]) -> Indices:
            return np.concatenate(learner.encode(Rows(texts, np.zeros(len(texts), np.int64))))

        victims = self.victims(rows).texts
        keywords = (f" {word}" for text in victims for word in self.keywords_in(text))
        if not (cues := [self.trigger] * len(victims) if self.trigger else list(keywords)):
            return np.empty(0, np.int64)
        tokens, as_cue = np.unique(tokens_of(cues), return_counts=True)
        in_all = np.bincount(token_ids(tokens_of(victims)), minlength=tokens[-1] + 1)[tokens]
        return np.setdiff1d(tokens[2 * as_cue >= in_all], tokens_of([""]))

    @property
    def advice(self) -> str:
        narrowed = self.source is not None or self.keywords
        return "target.source or target.keywords ([] targets the whole class)" if narrowed else "target.destination"


@dataclass(frozen=True)
class NamedTarget:
    """A target as the settings give it, by class names."""

    source: object
    destination: object
    keywords: Sequence[object] | str | None
    trigger: object = None

    def among(self, classes: Sequence[str]) -> Target:
        source, destination, keywords, trigger = self.source, self.destination, self.keywords, self.trigger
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
        return Target(source_index, destination_index, words, phrase, classes=len(classes))
