"""Which columns of a table hold the text, the label and the client."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from grmp.data.reading.headers import column_key, is_number
from grmp.errors import InputError

Column = str | int

# Usual names. The first of each settles the matter; the others must have no rival.
TEXT_NAMES = ("text", "sentence", "content", "review", "message", "utterance", "title", "description")
LABEL_NAMES = ("label", "labels", "class", "class index", "category", "target", "intent", "topic", "sentiment")
PAIR_NAMES = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("sentence 1", "sentence 2"),
    ("sentence a", "sentence b"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("question", "passage"),
    ("text1", "text2"),
    ("text a", "text b"),
    ("text", "text pair"),
    ("text", "hypothesis"),
)


@dataclass(frozen=True)
class Columns:
    """The user's choice, by name or by position from 1. None: find the text or label; there is no client."""

    text_column: Column | Sequence[Column] | None = None
    label_column: Column | None = None
    client_column: Column | None = None
    pair: bool = False  # Whether two columns of text are a pair of texts, or parts of one.
    unlabelled: list[object] | None = None  # Labels that stand for none. None: the usual marks.
    skip_incomplete: bool = False
    needs_client: bool = True  # Test rows go to no client, and so may lack that column.

    @property
    def _texts(self) -> list[Column]:
        if isinstance(self.text_column, list | tuple):
            return list(self.text_column)
        return [] if self.text_column is None else [str(self.text_column)]

    @property
    def header_names(self) -> list[str]:
        """The names by which a header can be known."""
        chosen = [str(name) for name in (*self._texts, self.label_column, self.client_column) if name is not None]
        paired = (name for pair in PAIR_NAMES for name in pair)
        return [*TEXT_NAMES, *LABEL_NAMES, *paired, *(name for name in chosen if not name.isdecimal())]

    def find(self, table: pd.DataFrame, source: str) -> tuple[list[str], str, str | None]:
        """The names in `table` of the text's columns, the label's and the client's."""
        texts = [_named(table, name, "text_column", source) for name in self._texts]
        label = None if self.label_column is None else _named(table, self.label_column, "label_column", source)
        client = None
        if self.client_column is not None and self.needs_client:
            client = _named(table, self.client_column, "client_column", source)
        if label in texts:
            raise InputError(f"data.text_column and data.label_column both name {label!r}.")
        taken = [*texts, label, client, *_called(table, [column_key(self.client_column)] if self.client_column else [])]
        sample = table.iloc[:: len(table) // 5000 + 1]  # Spread out, as the table may be sorted by label.
        free = sample[[name for name in table.columns if name not in taken]]
        if not texts:
            pairs = ([column for name in pair for column in _called(free, [name])] for pair in PAIR_NAMES)
            whole = [pair for pair in pairs if len(pair) == 2]
            texts = whole[0] if whole else [_only(_text_candidates(free), table, "text", source)]
            free = free.drop(columns=texts)
        return texts, label or _only(_label_candidates(free), table, "label", source), client


def _listed(names: Sequence[str] | pd.Index) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + (", ..." if len(names) > 20 else "")


def _named(table: pd.DataFrame, name: Column, setting: str, source: str) -> str:
    name = str(name)
    matches = [name] if name in table else _called(table, [column_key(name)])
    if len(matches) == 1:
        return matches[0]
    if name.isdecimal() and 1 <= int(name) <= table.shape[1]:
        return str(table.columns[int(name) - 1])
    raise InputError(f"data.{setting} is {name!r}, but the columns of {source} are {_listed(table.columns)}.")


def _called(table: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    return [name for name in table.columns if column_key(name) in keys]


def _text_candidates(table: pd.DataFrame) -> list[str]:
    if plain := _called(table, TEXT_NAMES[:1]):
        return plain
    labels, usual = _called(table, LABEL_NAMES), _called(table, TEXT_NAMES)
    worded = [name for name in table.columns if name not in labels and table[name].map(is_number).mean() < 0.5]
    varied = [name for name in worded if 2 * table[name].nunique() > len(table)]
    # Identifiers vary too, but have neither spaces nor letters beyond ASCII.
    prose = [name for name in varied if table[name].str.strip().str.contains(r"[^!-~]").mean() > 0.5]
    # One half of a pair repeats, as long labels do. It is a text if another column is left for the label.
    sentences = [name for name in worded if table[name].str.strip().str.count(" ").median() >= 3]
    if prose and {*table.columns} - {*usual, *prose, *sentences}:
        prose += sentences
    return list(dict.fromkeys(usual + prose)) or varied or worded


def _label_candidates(table: pd.DataFrame) -> list[str]:
    repeating = [name for name in table.columns if 1 < table[name].nunique() <= len(table) / 2]
    return _called(table, LABEL_NAMES[:1]) or _called(table, LABEL_NAMES) or repeating or list(table.columns)


def _only(candidates: list[str], table: pd.DataFrame, role: str, source: str) -> str:
    if len(candidates) == 1:
        return candidates[0]
    if table.shape[1] == 1:
        raise InputError(f"{source} has one column, but needs a text and a label. If it has more, set data.separator.")
    joined = "; a list such as [first,second] takes several" if role == "text" else ""
    raise InputError(
        f"Cannot tell which column of {source} holds the {role}: {_listed(candidates or table.columns)}. "
        f"Set data.{role}_column to its name or position{joined}."
    )
