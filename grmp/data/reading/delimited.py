"""CSV and TSV as people save them. A row is read whole or refused; only a title is left out."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import dropwhile, islice
from pathlib import Path

import pandas as pd
from clevercsv import Detector

from grmp.data.reading.headers import TOP_ROWS, Cells, find_start, without_padding
from grmp.data.reading.lines import MAX_ROW_CHARACTERS, read_lines
from grmp.errors import InputError

_SEPARATORS = ",;\t|"
_EXCEL_SEPARATOR_LINE = re.compile(r"sep=(.)\n")
_STRAY_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*"(?:\t|$))')


def read_delimited(
    path: Path, encoding: str, separator: str | None, header: bool | int | None, names: Collection[str], prose: bool
) -> pd.DataFrame:
    """See `read_table`."""
    top = list(islice(filter(str.strip, read_lines(path, encoding)), 2 * TOP_ROWS))
    separator = _find_separator(top) if separator is None else _checked(separator)
    numbers, rows = [], []
    for number, cells in _parse(path, encoding, separator, top):
        if any(map(str.strip, cells)):
            numbers.append(number)
            rows.append(cells)
    if not rows:
        return pd.DataFrame()
    usual = Counter(map(len, rows[:1000][::-1])).most_common(1)[0][0]  # On a tie, not the title's.
    start, has_header = find_start(path, rows, numbers, usual, header, names)
    title_rows, first = numbers[:start], without_padding(rows[start])
    # Files that were joined end to end repeat their header.
    kept = [at for at in range(start + has_header, len(rows)) if not has_header or rows[at] != rows[start]]
    padded = len(rows[start]) if has_header else usual
    filled = Counter(len(without_padding(rows[at])) for at in kept if len(rows[at]) == padded)
    common = max(filled, key=filled.__getitem__, default=0)
    width = max(len(first), common) if has_header else max(filled, default=usual)
    spilled = 0
    if prose and _ends_in_text([rows[at] for at in kept[:1000]], narrow := width if has_header else common):
        width, spilled = narrow, _rejoin((rows[at] for at in kept if len(rows[at]) == padded), narrow, separator)
    columns = (rows[start] if has_header else [""] * width)[:width]
    for at in kept:
        cells = rows[at]
        if len(cells) != width:
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{path}, row {numbers[at]}: {len(cells)} cells separated by {separator!r}, where the "
                    f"table has {width} columns. It starts with {cells[0][:30]!r}. "
                    "Put quotes around a text that holds the separator or a line "
                    "break, or set data.separator or data.header."
                )
            del cells[width:]
    table = pd.DataFrame([rows[at] for at in kept], [numbers[at] for at in kept], columns, dtype=str)
    table.attrs = {
        "header_row": numbers[start] if has_header else None,
        "title_rows": title_rows,
        "repeated_headers": len(rows) - start - has_header - len(kept),
        "spilled_rows": spilled,
    }
    return table


def _ends_in_text(rows: list[Cells], width: int) -> bool:
    """Whether the last of `width` columns is the longest, and mostly holds several words."""
    whole = [cells for cells in rows if len(cells) >= width]
    lengths = [sum(len(cells[at]) for cells in whole) for at in range(width)]
    return (
        width > 1
        and lengths[-1] == max(lengths)
        and 2 * sum(" " in cells[width - 1].strip() for cells in whole) > len(whole)
    )


def _rejoin(rows: Iterable[Cells], width: int, separator: str) -> int:
    """A spreadsheet splits an unquoted text at each separator, and pads the other rows. Undo and count that."""
    spilling = [cells for cells in rows if any(map(str.strip, cells[width:]))]
    for cells in spilling:
        cells[width - 1 :] = [separator.join(without_padding(cells)[width - 1 :])]
    return len(spilling)


def _checked(separator: str) -> str:
    character = {"tab": "\t", "\\t": "\t"}.get(str(separator), str(separator))
    if len(character) != 1 or character in '"\r\n':
        raise InputError(f"data.separator must be one character other than a quote, or tab; not {separator!r}.")
    return character


def _find_separator(top: list[str]) -> str:
    if top and (declared := _EXCEL_SEPARATOR_LINE.fullmatch(top[0])):
        return _checked(declared[1])
    # The detector's time grows fast with a cell's length, and its answer rests on the punctuation alone.
    sample = re.sub(r"(?<=[^\W\d])[\w ]+", "", "".join(top))[:50_000]
    # Prose can outvote a short table's separator, but its marks are rarer or have a space after them.
    lines_with = {mark: sum(mark in line.replace(f"{mark} ", "") for line in top) for mark in _SEPARATORS}
    likely = [mark for mark in _SEPARATORS if 2 * lines_with[mark] > len(top)]
    dialect = Detector().detect(sample, delimiters=likely or list(_SEPARATORS)) if sample else None
    return (dialect and dialect.delimiter) or (likely or [","])[0]


def _has_literal_quotes(lines: Iterable[str]) -> bool:
    """Whether tab-separated lines were written without quoting: each is a whole row, and a quote is stray."""
    widths, stray = set(), False
    for line in dropwhile(lambda line: "\t" not in line, filter(str.strip, lines)):
        widths.add(line.count("\t"))
        stray = stray or bool(_STRAY_QUOTE.search(line))
    return stray and len(widths) == 1


def _parse(path: Path, encoding: str, separator: str, top: list[str]) -> Iterator[tuple[int, Cells]]:
    """Each row's cells, with the line on which it starts."""
    literal = separator == "\t" and _has_literal_quotes(read_lines(path, encoding))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    reader = csv.reader(
        read_lines(path, encoding),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        skipinitialspace=all(f"{separator} " in line for line in top if separator in line),
        strict=True,  # Otherwise a quote that is never closed swallows the rows after it.
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: a quoted text does not end properly ({error}). "
            'Close the quote, and write a quote inside a text as "".'
        ) from error
