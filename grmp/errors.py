"""Errors that the user can mend. The commands print them as one message, without a traceback."""

import math
import sys
from collections.abc import Collection


class InputError(ValueError):
    """A setting, file or folder cannot be used. The message names the cause and what to change."""


class Diverged(InputError):
    """The model or its updates are no longer finite. Going on would give the same."""


class Hidden(InputError):
    """A defense reads more than `privacy` lets the server see."""


class Refused(InputError):
    """The protocol will not reveal this round's result, so nothing is applied."""


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False, above: bool = False
) -> None:
    """Refuse all but a finite number from `low` (excluded if `above`) to `high`."""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max:
        in_range = (low < value if above else low <= value) and value <= high
        if in_range and (isinstance(value, int) or not whole):
            return
    limits = f"above {low}" if above else f"of at least {low}"
    if high < math.inf:
        limits += f" and at most {high}"
    raise InputError(f"{name} must be a {'whole ' if whole else ''}number {limits}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}; not {value!r}.")
