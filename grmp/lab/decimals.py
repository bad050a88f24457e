"""Cells of text as numbers, with a decimal point or a decimal comma."""

import numpy as np
import pandas as pd

from grmp.core.examples import Mask
from grmp.data.poisoning import Features
from grmp.errors import InputError, check_choice

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # The decimal mark, and the one between thousands.
_SPACERS = " '\u2019\u00a0\u202f"  # Between thousands, under either decimal mark.
_PLAIN = {0x2212: "-"} | {code + 0xFEE0: chr(code) for code in map(ord, "+,-.0123456789")}  # Also full-width forms.
_LARGEST = 1e30  # Squares and float32 overflow not far above.


def parse_numbers(cells: pd.DataFrame, decimal: str | None, source: str) -> Features:
    """The values [rows, columns]. One decimal mark holds for all cells; with None, they say which."""
    if decimal is not None:
        check_choice("data.decimal", decimal, _MARKS)
    # Tables repeat their values, and each distinct one is read once.
    position, distinct = pd.factorize(cells.to_numpy().ravel())
    texts = pd.Series(distinct).str.strip().str.translate(_PLAIN)
    readings = [_read(texts, *_MARKS[name]) for name in ([decimal] if decimal else _MARKS)]
    readings.sort(key=lambda values: np.isnan(values).sum())
    best, other = readings[0], readings[-1]

    def first(mask: Mask) -> str:
        row, column = divmod(int(mask[position].argmax()), cells.shape[1])
        place = f"{source}, row {cells.index[row]}, column {cells.columns[column]!r}"
        return f"{place}: {cells.iat[row, column]!r:.60}"

    if np.isnan(best).any():
        raise InputError(
            f"{first(np.isnan(best))} is not a number like the others. Mend or remove the row, or leave the "
            "column out with data.ignore."
        )
    if not np.isnan(other).any() and (best != other).any():
        raise InputError(
            f"{first(best != other)} may have a decimal mark or a mark between thousands. "
            "Say which with data.decimal=point or data.decimal=comma."
        )
    return best[position].reshape(cells.shape)


def _read(texts: "pd.Series[str]", decimal: str, thousands: str) -> Features:
    """The value of each text, or NaN where it is no number under these marks."""
    spacer = f"[{thousands}{_SPACERS}]"
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{spacer}[0-9]{{3}})+)"
    valid = texts.str.fullmatch(rf"[+-]?{whole}(?:[{decimal}][0-9]*)?(?:[eE][+-]?[0-9]+)?")
    valid &= texts.str.match("[^eE]*[0-9]")
    plain = texts.str.replace(spacer, "", regex=True).str.replace(decimal, ".")
    values = plain.where(valid, "nan").to_numpy().astype(np.float64)
    return np.where(np.abs(values) <= _LARGEST, values, np.nan)
