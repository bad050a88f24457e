"""AG News (Zhang, Zhao and LeCun, NIPS 2015; corpus by Antonio Gulli), from the hub or from a file."""

from dataclasses import replace

import pandas as pd

from grmp.core.examples import Splits
from grmp.data import hub
from grmp.data.labelled import Labelled, split_labelled
from grmp.data.labels import unlabelled_among
from grmp.data.reading.columns import Columns
from grmp.data.reading.headers import column_key
from grmp.data.reading.tables import Reading
from grmp.data.rows import Rows
from grmp.data.splitting import Sizes
from grmp.errors import InputError

CLASSES = ("World", "Sports", "Business", "Sci/Tech")


def load(
    seed: int,
    name: str,
    test_split_only: bool,
    path: str | None,
    test_path: str | None,
    skip_incomplete: bool,
    reading: Reading,
    sizes: Sizes,
) -> Splits[Rows]:
    """The settings are described in conf/data/ag_news.yaml."""
    columns = Columns(skip_incomplete=skip_incomplete)
    if test_path is not None and (path is None or test_split_only):
        raise InputError("data.test_path needs data.path, and data.test_split_only=false.")
    if path is None:
        parts = hub.fetch(str(name), None, None, "data.path=FILE, such as AG News's test.csv")
        splits = ["test"] if test_split_only else ["train", "test"]
        sources = [hub.read_split(parts, name, split, columns)[0] for split in splits]
    else:
        files = [path] if test_path is None else [path, test_path]
        sources = [_from_table(reading.texts(file, columns), str(file), columns) for file in files]
    drawn = split_labelled("ag_news", CLASSES, sources[0], sources[1] if sources[1:] else None, sizes, seed)
    return replace(drawn, public=path is None and hub.is_public(str(name)))


def _from_table(table: pd.DataFrame, source: str, columns: Columns) -> Labelled:
    """Either layout: the original (class from 1, title, description) or the hub's (text, label from 0)."""
    keys = set(map(column_key, table.columns))
    if {"title", "description"} <= keys:
        columns = replace(columns, text_column=["title", "description"])
    elif table.shape[1] == 3 and "text" not in keys:
        columns = replace(columns, text_column=[2, 3], label_column=1)
    elif table.shape[1] != 2 and "text" not in keys:
        raise InputError(
            f"{source} has {table.shape[1]} columns, but AG News has class, title and description, or "
            "text and label. Set data.separator if that was misjudged, or use data=custom for other data."
        )
    rows = Labelled.select(table, source, columns)
    rows = rows.only_labelled(unlabelled_among(list(rows.table["label"].unique())))
    labels = set(rows.table["label"].unique())
    first = 1
    if columns.text_column is None and "4" not in labels:  # Copies in this layout count from 0 or from 1.
        first = 0
        if labels <= {"1", "2", "3"}:
            raise InputError(
                f"{source} has no label 0 or 4, so its classes may count from 0 or from 1. "
                f"Write the labels as names: {', '.join(CLASSES)}."
            )
    names = {str(number): name for number, name in enumerate(CLASSES, first)}
    by_key = {name.casefold(): name for name in CLASSES}
    names |= {label: by_key[label.casefold()] for label in labels if label.casefold() in by_key}
    return rows.renamed(
        names, f"is not one of {first} to {first + 3} ({', '.join(CLASSES)}). For other data use data=custom."
    )
