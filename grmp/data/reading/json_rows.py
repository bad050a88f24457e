"""Rows in JSON: an object on each line, an array of objects, or an object of columns."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from grmp.data.reading.lines import MAX_ROW_CHARACTERS, read_lines
from grmp.errors import InputError

_FORMS = 'Rows are objects such as {"name": "value"}, one on each line or all in one array.'
_NOT_BLANK = re.compile(r"\S")


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def read_json_rows(path: Path, encoding: str, most_bytes: int) -> dict[int, dict[str, str]]:
    """Each row's cells, by the line on which it starts or else by its place in the one array."""
    values = list(_values(path, "".join(read_lines(path, encoding, most_bytes))))
    if len(values) == 1 and (inner := _rows_within(values[0][1])) is not None:
        values = list(enumerate(inner, 1))
    rows: dict[int, dict[str, str]] = {}
    for number, record in values:
        if not isinstance(record, dict) or number in rows:
            raise InputError(f"{path}, row {number}: not an object, or not only one. {_FORMS}")
        cells = rows[number] = {key: as_text(value) for key, value in record.items()}
        try:
            text = "".join([*cells, *cells.values()])
            text.encode()  # JSON can spell half of a surrogate pair.
        except UnicodeError as error:
            raise InputError(f"{path}, row {number}: {error}.") from error
        if len(text) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path}, row {number}: longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
    return rows


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    # Numbers keep their spelling, as they do in CSV.
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_without_repeats
    )
    line, start, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "lineno", line) if text[start] == "[" else line
            place = getattr(error, "pos", start)
            near = text[max(start, place - 15) : place + 15]
            raise InputError(f"{path}, row {at}: {getattr(error, 'msg', error)}, near {near!r}. {_FORMS}") from error
        yield line, value


def _rows_within(value: object) -> list[Any] | None:
    """The rows of a document that is a whole table, as pandas and most services write one."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    parts = list(value.values())
    arrays = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(arrays) == 1:
        return arrays[0]
    columns = [dict(enumerate(part)) if isinstance(part, list) else part for part in parts]
    if columns and all(isinstance(each, dict) and each.keys() == columns[0].keys() for each in columns):
        return [{name: each[row] for name, each in zip(value, columns, strict=True)} for row in columns[0]]
    return None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key appears twice")
    return record
