"""From tables of strings to labelled rows and their splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from grmp.core.examples import Splits
from grmp.data.labels import (
    combination_among,
    doubtful_among,
    in_order,
    plain_name,
    spelling_key,
    tidy,
    unlabelled_among,
)
from grmp.data.reading.columns import Columns
from grmp.data.reading.headers import MISSING_WORDS, is_number
from grmp.data.rows import PAIR_MARK, Rows
from grmp.data.splitting import Sizes, split
from grmp.errors import InputError

MAX_CLASSES = 10_000


@dataclass(frozen=True)
class Labelled:
    """A source's columns `text`, `label` and perhaps `client`, indexed by row number."""

    source: str
    table: pd.DataFrame
    notes: dict[str, Any]

    @classmethod
    def select(cls, table: pd.DataFrame, source: str, columns: Columns) -> "Labelled":
        texts, label, client = columns.find(table, source)
        parts = [table[name].str.replace(PAIR_MARK, "") for name in texts]
        text = reduce(lambda first, second: first + " " + second, parts).str.strip()
        if paired := columns.pair and len(parts) == 2:
            text = (parts[0].str.strip() + f" {PAIR_MARK} " + parts[1].str.strip()).where(text != "", "")
        chosen = pd.DataFrame({"text": text, "label": tidy(table[label])})
        if client is not None:
            chosen["client"] = tidy(table[client])
        empty = chosen == ""
        incomplete = empty.any(axis="columns")
        if incomplete.any() and (not columns.skip_incomplete or incomplete.all()):
            raise InputError(
                f"{source}, row {incomplete.idxmax()}: the {empty[incomplete].iloc[0].idxmax()} is empty. "
                f"Fill it in, or leave out such rows ({incomplete.sum():,} in all) "
                "with data.skip_incomplete=true."
            )
        notes = {"rows_read": len(table), "text_columns": texts, "label_column": label}
        left_out = {"read_as_pairs": paired, "incomplete_rows": int(incomplete.sum())} | table.attrs
        notes |= {str(key): value for key, value in left_out.items() if value}
        return cls(source, chosen[~incomplete], notes)

    def only_labelled(self, unlabelled: object = None) -> "Labelled":
        """Without the rows whose label stands for none: one of the list `unlabelled`, or by default a usual mark."""
        labels, notes = list(self.table["label"].unique()), self.notes.copy()
        if unlabelled is None:
            marks = unlabelled_among(labels)
            if doubtful := doubtful_among([label for label in labels if label not in marks]):
                listed = ",".join(f'"{each}"' for each in (doubtful, *marks))
                notes["label"] = f"{doubtful} is taken for a class (if it means none, add 'data.unlabelled=[{listed}]')"
        else:
            marks = [plain_name(str(each)) for each in (unlabelled if isinstance(unlabelled, list) else [unlabelled])]
        without = self.table["label"].isin(marks)
        if without.all():
            raise self.label_error(labels[0], "stands for none, and so does every other. Use labelled rows.")
        if not without.any():
            return replace(self, notes=notes)
        notes["unlabelled_rows_left_out"] = int(without.sum())
        return Labelled(self.source, self.table[~without].assign(label=lambda rest: tidy(rest["label"])), notes)

    def label_error(self, label: str, problem: str, column: str = "label") -> InputError:
        """An error that names the first row with this label."""
        row = (self.table[column] == label).idxmax()
        return InputError(f"{self.source}, row {row}: the {column} {label[:60]!r} {problem}")

    def renamed(self, names: Mapping[str, str], problem: str) -> "Labelled":
        """The rows with each label replaced by its entry in `names`, which it must have."""
        labels = self.table["label"].map(names)
        if labels.isna().any():
            raise self.label_error(self.table["label"][labels.isna()].iloc[0], problem)
        return replace(self, table=self.table.assign(label=labels))

    def classes(self) -> tuple[str, ...]:
        """The labels that occur, in order."""
        labels = list(self.table["label"].unique())
        if combination := combination_among(labels):
            raise self.label_error(combination, "names several classes. Multi-label data is not supported: keep one.")
        if not 2 <= len(labels) <= MAX_CLASSES:
            raise InputError(
                f"{self.source} has {len(labels):,} different labels, but needs from 2 to {MAX_CLASSES:,}. "
                "Check data.label_column."
            )
        self._check_spellings("label", labels)
        words = [label for label in labels if not is_number(label)]
        if len(words) == 1 and words[0].casefold() in MISSING_WORDS:
            raise self.label_error(
                words[0],
                "stands among numbers, so it looks missing. Give the row a class, or leave such rows out with "
                f"'data.unlabelled=[\"{words[0]}\"]'.",
            )
        return in_order(labels)

    def clients(self) -> tuple[str, ...]:
        """The clients that the rows name, in order."""
        names = list(self.table["client"].unique()) if "client" in self.table else []
        self._check_spellings("client", names)
        return in_order(names)

    def _check_spellings(self, column: str, names: list[str]) -> None:
        spellings: dict[str, str] = {}
        for name in names:
            if (other := spellings.setdefault(spelling_key(name), name)) != name:
                problem = f"differs from {other!r} only in case, spacing, width or a full stop. Use one spelling."
                raise self.label_error(name, problem, column)

    def rows(self, classes: Sequence[str]) -> Rows:
        labels = pd.Index(classes).get_indexer(pd.Index(self.table["label"])).astype(np.int64)
        if (labels < 0).any():
            unknown = self.table["label"].iloc[labels.argmin()]
            raise self.label_error(unknown, "is not a class of the training data. Correct or remove the row.")
        owners = None
        if "client" in self.table:
            owners = pd.Index(self.clients()).get_indexer(pd.Index(self.table["client"])).astype(np.int64)
        return Rows(self.table["text"].tolist(), labels, owners)


def split_labelled(
    name: str, classes: tuple[str, ...], train: Labelled, test: Labelled | None, sizes: Sizes, seed: int
) -> Splits[Rows]:
    """The splits of a source, with notes on what was read."""
    notes = train.notes | ({f"test_{key}": value for key, value in test.notes.items()} if test else {})
    rows, test_rows = train.rows(classes), test.rows(classes) if test else None
    splits = split(name, classes, rows, test_rows, sizes, seed, notes)
    if rows.owners is not None and splits.train.owners is not None:
        unserved = np.flatnonzero(~np.isin(rows.owners, splits.train.owners))
        if len(unserved):
            raise InputError(
                f"The training sample holds no row of client {train.table['client'].iloc[unserved[0]]!r}. "
                "Raise data.train_size, which may need smaller sizes for the other splits."
            )
    source = xxhash.xxh3_128(repr((classes, rows.fingerprint, test_rows and test_rows.fingerprint)).encode())
    source.update(b"" if rows.owners is None else rows.owners.astype("<i8").tobytes())
    return replace(splits, source=source.hexdigest(), client_names=train.clients())
