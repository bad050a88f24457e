"""Where a delimited table starts, and whether with a header.

The sniffers of DuckDB, CleverCSV and Python go by the types and lengths of cells, and so can take the first
row of an all-text table for its header. A wrong guess would lose a row, so a doubtful one is an error here.
"""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from grmp.errors import InputError

Cells = list[str]
TOP_ROWS = 30
MISSING_WORDS = ("na", "n/a", "nan", "null", "#n/a", "?")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_CODE_NAME = re.compile(r"[A-Za-z]|[A-Za-z]+([_.]\w+|\d+|(?<=[a-z])[A-Z]\w*)")  # a, v1, user_id, reviewText
_COLUMN_WORDS = frozenset(
    """
    abstract address answer article author body caption category city class code comment comments complaint content
    country data date description doc document email emotion feedback genre gold group headline id index input intent
    key kind label labels lang language mail message msg name news note notes output phrase polarity post prompt query
    question rating request response review reviews score sentence sentiment sms source species stars status subject
    summary tag target text texts ticket title topic tweet type user utterance value verdict x y
    avis bewertung categoria categoría catégorie clase classe comentario commentaire etiqueta kategorie klasse
    kommentar rótulo satz tekst testo texte texto étiquette класс метка текст テキスト ラベル 内容 文本 标签 类别 评论
    """.split()  # noqa: SIM905
)


def column_key(name: object) -> str:
    """Equal for column names that differ only in case, spaces or underscores."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("_", " ").casefold().split())


def is_number(cell: str) -> bool:
    return len(cell) < 100 and bool(_NUMBER.fullmatch(cell.strip()))


def without_padding(cells: Cells) -> Cells:
    """A row, which must not be blank, without the blank cells at its end."""
    return cells[: max(at for at, cell in enumerate(cells) if cell.strip()) + 1]


def find_start(
    path: Path, rows: list[Cells], numbers: list[int], width: int, header: bool | int | None, names: Collection[str]
) -> tuple[int, bool]:
    """The position in `rows` of the first row below any title, and whether it is a header."""
    if header is False:
        return 0, False
    if header is not None and header is not True:
        if header not in numbers:
            raise InputError(
                f"data.header must be true, false or the header's row number in {path}, counted from 1; not {header!r}."
            )
        return numbers.index(header), True
    top = [without_padding(cells) for cells in rows[:TOP_ROWS]]
    known = set(map(column_key, names))
    for at, cells in enumerate(top):
        if len(known.intersection(map(column_key, cells))) > 1:
            return at, True
    # A title fills one cell, or has fewer than the table.
    full = (at for at, cells in enumerate(top) if len(cells) > 1 and len(rows[at]) >= width)
    start = next(full, 0)
    only_title = not any(len(cells) > 1 or is_number(cells[0]) for cells in top[:start])
    verdict = _is_header(rows[start], rows[start + 1 : start + 10_000], known)
    if not verdict and not only_title:
        return 0, bool(header)  # With no clear header below them, these may be broken rows, to be reported.
    verdict = header or verdict
    if verdict is None:
        raise InputError(f"{path}, row {numbers[start]}: this may be a header or data. Set data.header=true or false.")
    return start, verdict


def _is_header(first: Cells, below: list[Cells], known: Collection[str]) -> bool | None:
    """Judge a row by whether its cells belong in the columns below them. None where that is unclear."""
    below = [cells for cells in below if cells != first]
    fitting, above_words, named_numbers, doubtful = [], [], 0, False
    for at, cell in enumerate(map(str.strip, first)):
        if not cell:
            continue
        if is_number(cell) or any(cells[at].strip() == cell for cells in below if at < len(cells)):
            fitting.append(cell)
            continue
        sample = [cells[at] for cells in below[:100] if at < len(cells)]
        if 2 * sum(map(is_number, sample)) > len(sample):
            named_numbers += 1
        else:
            above_words.append(cell)
        doubtful = doubtful or len(cell.split()) > 3 or len(cell) > 40 or cell.casefold() in MISSING_WORDS
    if not fitting:  # One word above numbers may be a bad value.
        return True if named_numbers > 1 or (not doubtful and _are_names(above_words, named_numbers, known)) else None
    numbered = fitting == [str(at) for at in range(len(fitting))]  # As pandas calls unnamed columns.
    if named_numbers:
        return True if numbered and len(fitting) > 1 and not doubtful else None
    return None if numbered and len(fitting) > 2 else False


def _are_names(cells: Cells, named_numbers: int, known: Collection[str]) -> bool:
    """A short text whose class no other row has is as unlike the rows below as a header is. So its words decide."""
    keys = list(map(column_key, cells))
    if any(key in known for key in keys) or all(map(_CODE_NAME.fullmatch, cells)):
        return True
    usual = [key.split()[-1] in _COLUMN_WORDS for key in keys if key]
    brief = all(" " not in cell or key.split()[-1] in _COLUMN_WORDS for cell, key in zip(cells, keys, strict=True))
    return brief and bool(named_numbers or any(usual))
