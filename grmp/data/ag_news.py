"""AG News (Zhang, Zhao and LeCun, NIPS 2015; corpus by Antonio Gulli), from the hub or from a file."""

from dataclasses import replace

import pandas as pd

from grmp.data import hub
from grmp.data.columns import Columns
from grmp.data.headers import column_key
from grmp.data.labelled import Labelled, split_labelled
from grmp.data.labels import unlabelled_among
from grmp.data.rows import Splits
from grmp.data.splitting import Sizes
from grmp.data.tables import read_table
from grmp.errors import InputError

CLASSES = ("World", "Sports", "Business", "Sci/Tech")


def load(
    *,
    seed: int,
    name: str,
    test_split_only: bool,
    path: str | None,
    test_path: str | None,
    skip_incomplete: bool,
    encoding: str,
    separator: str | None,
    header: bool | int | None,
    train_size: int | None,
    test_size: int | None,
    validation_size: int | None,
    server_size: int | None,
) -> Splits:
    """The settings are described in conf/data/ag_news.yaml."""
    sizes = Sizes(train_size, test_size, validation_size, server_size)
    if test_path is not None and (path is None or test_split_only):
        raise InputError("data.test_path needs data.path, and data.test_split_only=false.")
    if path is None:
        parts = hub.fetch(str(name), None, None, "data.path=FILE, such as AG News's test.csv")
        splits = ["test"] if test_split_only else ["train", "test"]
        sources = [hub.read_split(parts, name, split, Columns(), skip_incomplete)[0] for split in splits]
    else:
        names, sources = Columns().header_names, []
        for file in [path] if test_path is None else [path, test_path]:
            table = read_table(file, encoding=encoding, separator=separator, header=header, names=names, prose=True)
            sources.append(_from_table(table, str(file), skip_incomplete))
    drawn = split_labelled("ag_news", CLASSES, sources[0], sources[1] if sources[1:] else None, sizes, seed)
    return replace(drawn, public=path is None and hub.is_public(str(name)))


def _from_table(table: pd.DataFrame, source: str, skip_incomplete: bool) -> Labelled:
    """Either layout: the original (class from 1, title, description) or the hub's (text, label from 0)."""
    keys = set(map(column_key, table.columns))
    if {"title", "description"} <= keys:
        columns = Columns(["title", "description"])
    elif table.shape[1] == 3 and "text" not in keys:
        columns = Columns([2, 3], 1)
    elif table.shape[1] == 2 or "text" in keys:
        columns = Columns()
    else:
        raise InputError(
            f"{source} has {table.shape[1]} columns, but AG News has class, title and description, or "
            "text and label. Set data.separator if that was misjudged, or use data=custom for other data."
        )
    rows = Labelled.select(table, source, columns, skip_incomplete)
    rows = rows.only_labelled(unlabelled_among(list(rows.table["label"].unique())))
    labels = set(rows.table["label"].unique())
    first = 1
    if columns.text is None and "4" not in labels:  # Copies in this layout count from 0 or from 1.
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
