"""The user's own file of labelled texts."""

from dataclasses import replace
from pathlib import Path

from grmp.core.examples import Splits
from grmp.data.labelled import Labelled, split_labelled
from grmp.data.reading.columns import Columns
from grmp.data.reading.tables import Reading
from grmp.data.rows import Rows
from grmp.data.splitting import Sizes
from grmp.errors import InputError


def load(
    seed: int, path: str | None, test_path: str | None, reading: Reading, columns: Columns, sizes: Sizes
) -> Splits[Rows]:
    """The settings are described in conf/data/custom.yaml."""
    if path is None:
        raise InputError("data=custom needs data.path=FILE, a CSV, TSV, JSON or Parquet file.")

    def read(file: str, wanted: Columns) -> Labelled:
        return Labelled.select(reading.texts(file, wanted), str(file), wanted).only_labelled(columns.unlabelled)

    train = read(path, columns)
    test = None if test_path is None else read(test_path, replace(columns, needs_client=False))
    return split_labelled(Path(str(path)).name, train.classes(), train, test, sizes, seed)
