"""The user's own file of labelled texts."""

from collections.abc import Sequence
from pathlib import Path

from grmp.data.columns import Column, Columns
from grmp.data.labelled import Labelled, split_labelled
from grmp.data.rows import Splits
from grmp.data.splitting import Sizes
from grmp.data.tables import read_table
from grmp.errors import InputError


def load(
    *,
    seed: int,
    path: str | None,
    test_path: str | None,
    text_column: Column | Sequence[Column] | None,
    label_column: Column | None,
    client_column: Column | None,
    pair: bool,
    unlabelled: list[object] | None,
    skip_incomplete: bool,
    encoding: str,
    separator: str | None,
    header: bool | int | None,
    train_size: int | None,
    test_size: int | None,
    validation_size: int | None,
    server_size: int | None,
) -> Splits:
    """The settings are described in conf/data/custom.yaml."""
    if path is None:
        raise InputError("data=custom needs data.path=FILE, a CSV, TSV, JSON or Parquet file.")
    sizes = Sizes(train_size, test_size, validation_size, server_size)
    columns = Columns(text_column, label_column, client_column, pair)

    def read(file: str, wanted: Columns) -> Labelled:
        names = columns.header_names
        table = read_table(file, encoding=encoding, separator=separator, header=header, names=names, prose=True)
        return Labelled.select(table, str(file), wanted, skip_incomplete).only_labelled(unlabelled)

    train = read(path, columns)
    test = None if test_path is None else read(test_path, columns.for_test_rows())
    return split_labelled(Path(str(path)).name, train.classes(), train, test, sizes, seed)
