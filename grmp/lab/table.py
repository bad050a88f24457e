"""A user's table: one column of classes, and columns of numbers."""

from typing import Any

import numpy as np
import pandas as pd

from grmp.data.labelled import Labelled
from grmp.data.poisoning import Features
from grmp.data.reading.columns import LABEL_NAMES, Columns
from grmp.data.reading.headers import column_key
from grmp.data.reading.tables import Reading, read_table
from grmp.errors import InputError, check_choice
from grmp.lab.decimals import parse_numbers
from grmp.lab.samples import Samples

_MAX_CLASSES = 200
_STARTS_AS_NUMBER = r"\W*\d"


def load(
    path: str | None,
    label_column: str | int | None,
    ignore: list[str | int] | str | int,
    unlabelled: list[object] | None,
    decimal: str | None,
    reading: Reading,
) -> Samples:
    """The settings are described in conf/lab/data/csv.yaml."""
    if path is None:
        raise InputError("data=csv needs a file: add data.path=FILE.")
    cells = read_table(path, **vars(reading))
    notes = [f"Row {row} is left out as a title." for row in cells.attrs.get("title_rows", ())]
    for name in ignore if isinstance(ignore, list) else [ignore]:
        check_choice("data.ignore", str(name), cells.columns)
        cells = cells.drop(columns=str(name))
    # In a file that is sorted by class, a row's number gives its class away.
    counters = [name for name in cells.columns if name != str(label_column) and _numbers_rows(cells[name])]
    cells = cells.drop(columns=counters)
    notes += [f"Column {name!r} is left out: it only numbers the rows." for name in counters]
    if cells.shape[1] < 2:
        raise InputError(f"{path} needs a column of classes and one of numbers. Is data.separator right?")
    label = _find_label_column(cells, path) if label_column is None else str(label_column)
    check_choice("data.label_column", label, cells.columns)
    notes.append(f"The classes are in column {label!r}.")
    labels = cells.pop(label)
    remarks = [name for name in cells.columns if not cells[name].str.contains(r"\d").any()]
    if len(remarks) < cells.shape[1]:
        cells = cells.drop(columns=remarks)
        notes += [f"Column {name!r} is left out: it holds no number." for name in remarks]
    features = parse_numbers(cells, decimal, path)
    return labelled_samples(path, features, labels, tuple(cells.columns), tuple(notes), unlabelled)


def labelled_samples(
    source: str,
    features: Features,
    labels: "pd.Series[Any]",
    columns: tuple[str, ...] = (),
    notes: tuple[str, ...] = (),
    unlabelled: object = None,
) -> Samples:
    """Samples whose classes are the values of `labels`, and whose row numbers are its index."""
    names = labels.astype(str).fillna("")
    if (missing := names.str.strip() == "").any():
        raise InputError(f"{source}, row {missing.idxmax()} has no class. Give it one, or remove the row.")
    if names.nunique() > _MAX_CLASSES:
        raise InputError(
            f"{source} has {names.nunique()} different labels, and the lab takes at most {_MAX_CLASSES}. "
            "Check data.label_column."
        )
    # Labels are read as the federation reads them, where each row also has a text.
    read = Labelled.select(names.to_frame("label").assign(text="-"), source, Columns("text", "label"))
    read = read.only_labelled(unlabelled)
    if left_out := read.notes.get("unlabelled_rows_left_out"):
        notes += (f"{left_out} unlabelled rows are left out: see data.unlabelled.",)
    if "label" in read.notes and columns:
        notes += (f"The label {read.notes['label']}.",)
    classes, kept = read.classes(), labels.index.isin(read.table.index)
    return Samples(features[kept], read.rows(classes).labels, classes, labels.index.to_numpy()[kept], columns, notes)


def _find_label_column(cells: pd.DataFrame, path: str) -> str:
    """The only column with a label's name, or else of words, or else of a few whole numbers."""
    values = {name: cells[name].str.strip().unique() for name in cells.columns}
    few = [name for name, distinct in values.items() if 1 < len(distinct) <= min(_MAX_CLASSES, len(cells) / 2)]
    candidates = (
        [name for name in cells.columns if column_key(name) in LABEL_NAMES]
        or [name for name in few if cells[name].str.match(_STARTS_AS_NUMBER).mean() < 0.5]
        or [name for name in few if (pd.to_numeric(values[name], errors="coerce") % 1 == 0).all()]
    )
    if len(candidates) != 1:
        listed = ", ".join(map(repr, candidates or cells.columns))
        raise InputError(f"Cannot tell which column of {path} has the classes. Set data.label_column: {listed}.")
    return candidates[0]


def _numbers_rows(column: "pd.Series[str]") -> bool:
    """Whether it is called id, or counts the rows in any order."""
    if column_key(column.name) == "id":
        return True
    return column.is_unique and bool((np.diff(np.sort(pd.to_numeric(column, errors="coerce"))) == 1).all())
