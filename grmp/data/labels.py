"""What a column of labels means: which spellings are one class, and which labels are no class at all."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING

from grmp.errors import InputError, check_choice

if TYPE_CHECKING:
    import pandas as pd

_PLAIN_NUMBER = re.compile(r"[-+]?\d{1,100}(\.\d{0,100}|,00?)?([eE][-+]\d\d?)?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))
_MARKS, _MISSING = ("-", "--", "\u2013", "\u2014", "?"), ("n/a", "#n/a", "nan")
_DOUBTFUL = ("-1", "na", "null", "none", "unknown", "unlabelled", "unlabeled")
_SWITCHES = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


def plain_name(name: str) -> str:
    """Without differences that nobody can see."""
    return unicodedata.normalize("NFC", name).translate(_INVISIBLE).replace("\xa0", " ").strip()


def spelling_key(name: str) -> str:
    """Equal for names that are likelier to be one name mistyped than two."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def tidy(column: "pd.Series[str]") -> "pd.Series[str]":
    """Plain names, out of any list that holds just one, and with 1, 01 and 1.0 as one value."""
    names = {value: plain_name(_unlisted(value)) for value in column.unique()}
    numbers = {name: Decimal(name.replace(",", ".")) for name in names.values() if _PLAIN_NUMBER.fullmatch(name)}
    # Among other values, 1.0 may be a name, such as a version.
    if all(name in numbers and numbers[name] == int(numbers[name]) for name in filter(None, names.values())):
        names = {value: name and str(int(numbers[name])) for value, name in names.items()}
    return column.map(names)


def in_order(names: Collection[str]) -> tuple[str, ...]:
    whole = all(re.fullmatch(r"-?\d{1,100}", name) for name in names)
    return tuple(sorted(names, key=int) if whole else sorted(names))


def unlabelled_among(labels: Collection[str]) -> list[str]:
    """The labels that stand for none. Beside other signs, as in + and -, a sign is a class."""
    missing = [label for label in labels if label.casefold() in _MISSING]
    others = [label for label in labels if label not in (*_MARKS, *missing)]
    if len(others) < 2:
        return []
    return missing + [label for label in labels if label in _MARKS and all(re.search(r"\w", each) for each in others)]


def doubtful_among(labels: Collection[str]) -> str | None:
    """A label that is a class in some files, and stands for none in others."""
    return next((label for label in labels if label.casefold() in _DOUBTFUL and len(labels) > 2), None)


def combination_among(labels: Collection[str]) -> str | None:
    """A label that names several classes: a list, or parts that recur among the labels, one of them alone."""
    parts = {label: [part.strip() for part in re.split(r"[,;|]", label)] for label in labels}
    uses = Counter(part for each in parts.values() for part in set(each))
    for label, each in parts.items():
        recurring = len(each) > 1 and all(uses[part] > 1 for part in each) and any(part in parts for part in each)
        if len(_listed(label) or ()) > 1 or (recurring and not re.fullmatch(r"-?\d+,[05]", label)):
            return label
    return None


def find_class(setting: str, given: object, classes: Sequence[str]) -> int:
    """The class that a setting names. Hydra and YAML turn a name such as true or 1.50 into a value."""
    name = plain_name(str(given))
    if isinstance(given, bool):
        matches = [each for word in _SWITCHES[given] for each in classes if each.casefold() == word][:1]
    elif name in classes and not isinstance(given, float):
        matches = [name]
    else:
        matches = [each for each in classes if _number(each) is not None and _number(each) == _number(name)]
    if len(matches) > 1:
        raise InputError(f"{setting} could mean {' or '.join(matches)}. Quote it: '{setting}=\"{matches[0]}\"'.")
    check_choice(setting, chosen := matches[0] if matches else name, classes)
    return classes.index(chosen)


def _number(name: str) -> float | None:
    with suppress(ValueError):
        return float(name)
    return None


def _listed(label: str) -> list[object] | None:
    if re.fullmatch(r"\[.{0,10000}\]", label):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            # NumPy prints no commas.
            return list(ast.literal_eval(re.sub(r"(?<=['\d]) +(?=['\d])", ",", label)))
    return None


def _unlisted(label: str) -> str:
    items = _listed(label)
    return label if items is None or len(items) > 1 else "".join(map(str, items))
