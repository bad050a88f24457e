"""Files of rows and columns, read as strings: CSV, TSV, JSON, JSON Lines, Parquet and fastText."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from grmp.data.reading.columns import Columns
from grmp.data.reading.delimited import read_delimited
from grmp.data.reading.json_rows import as_text, read_json_rows
from grmp.data.reading.lines import UNPACKERS, measure, opened, read_lines
from grmp.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
_JSON, _PARQUET = (".jsonl", ".ndjson", ".json"), (".parquet", ".pq")
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".zip", ".zst", ".tar", ".tgz", ".7z")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read_table(
    path: str | Path,
    *,
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    header: bool | int | None = None,
    names: Collection[str] = (),
    prose: bool = False,
) -> pd.DataFrame:
    """A table of strings, with "" for a missing value. The file's suffix tells its format.

    The index is the line on which each row starts, from 1 (in Parquet or an array, its position). A column
    without a name is called by its position: "1", "2", ... Blank rows are left out.

    For CSV and TSV, `separator` and `header` (true, false or its row number) are found if None; a row that
    holds two of `names` is the header. `attrs` then has `header_row`, `title_rows` and `repeated_headers`.
    With `prose`, a text that spilled into padding cells is put together again, and counted in `spilled_rows`.
    """
    path = Path(str(path)).expanduser()
    suffix = (Path(path.stem) if path.suffix.lower() in UNPACKERS else path).suffix.lower()
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path.absolute()}. Check the path.")
        if suffix in _UNSUPPORTED:
            raise InputError(f"Cannot read {path}. Unpack it, or save it as CSV, TSV, JSON or Parquet.")
        check_size(path, size=path.stat().st_size)
        if suffix not in _PARQUET or path.suffix.lower() in UNPACKERS:
            size, lines = measure(path, MAX_BYTES)
            check_size(path, size=size, rows=lines)
        if suffix not in _JSON + _PARQUET:
            if separator is None and _is_fasttext(path, str(encoding)):
                table = _read_fasttext(path, str(encoding))
            else:
                table = read_delimited(path, str(encoding), separator, header, names, prose)
        elif separator is not None or header is not None:
            raise InputError(f"data.separator and data.header are for CSV and TSV, not for {path}.")
        else:
            table = _read_parquet(path) if suffix in _PARQUET else _read_json(path, str(encoding))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if table.empty:
        raise InputError(f"{path} has no rows of data.")
    table.columns = pd.Index([name.strip() or str(at) for at, name in enumerate(table.columns, 1)])
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{path} has more than one column called {repeated!r}. Rename one.")
    return table


@dataclass(frozen=True)
class Reading:
    """The settings of `read_table` that users give."""

    encoding: str
    separator: str | None
    header: bool | int | None

    def texts(self, path: str, columns: Columns) -> pd.DataFrame:
        return read_table(path, **vars(self), names=columns.header_names, prose=True)


def check_size(source: object, *, size: int = 0, rows: int = 0) -> None:
    """Refuse data of more bytes or rows than the limits."""
    if size > MAX_BYTES or rows > MAX_ROWS:
        raise InputError(
            f"{source} is past the limit of {MAX_BYTES / 1e9:g} GB and {MAX_ROWS:,} rows. Use a sample of it."
        )


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """An Arrow table as strings, indexed from 1."""

    def strings(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        try:
            return column.cast(pa.large_string()).fill_null("")
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Lists, records and binary data.
            return pa.array([as_text(value) for value in column.to_pylist()], pa.large_string())

    frame: pd.DataFrame = pa.table(list(map(strings, table.columns)), table.column_names).to_pandas()
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_parquet(path: Path) -> pd.DataFrame:
    with opened(path, "rb") as stream:  # Arrow would take some file names for addresses.
        try:
            file = pq.ParquetFile(stream)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(path, size=sum(group.total_byte_size for group in groups), rows=file.metadata.num_rows)
            table = file.read()
        except pa.ArrowException as error:
            raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    pandas_indices = [name for name in table.column_names if name.startswith("__index_level_")]
    return from_arrow(table.drop_columns(pandas_indices))


def _read_json(path: Path, encoding: str) -> pd.DataFrame:
    rows = read_json_rows(path, encoding, MAX_BYTES)
    # Each row gets a cell for every key of the file.
    check_size(f"The table of {path}", size=8 * len(rows) * len(set().union(*rows.values())), rows=len(rows))
    return pd.DataFrame(list(rows.values()), list(rows), dtype=str).fillna("")


def _is_fasttext(path: Path, encoding: str) -> bool:
    """In a table that holds such labels, a separator follows them."""
    first = next(filter(str.strip, read_lines(path, encoding)), "")
    return bool(re.match(r"\s*__label__[^\s,;|]+ ", first))


def _read_fasttext(path: Path, encoding: str) -> pd.DataFrame:
    lines = {number: line for number, line in enumerate(read_lines(path, encoding), 1) if line.strip()}
    rows = [(_FASTTEXT_LABEL.sub("", line).strip(), as_text(_FASTTEXT_LABEL.findall(line))) for line in lines.values()]
    return pd.DataFrame(rows, list(lines), ["text", "label"], dtype=str)
