"""Settings as typed objects: a field's annotation says which values it takes."""

import math
from dataclasses import fields
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Union, cast, get_args, get_origin

from grmp.errors import InputError, check_choice, check_number

Settings = dict[str, Any]  # As Hydra composes them and a folder stores them. A node with a `_target_` is an object.
GIVEN = "_given_"  # In the node of an object that was handed over in Python.


class Within(NamedTuple):
    """The range of a number: from `low`, which is left out if `above`, to `high`."""

    low: float
    high: float = math.inf
    above: bool = False


Count = Annotated[int, Within(1)]
Whole = Annotated[int, Within(0)]
Width = Annotated[int, Within(1, 4096)]  # Of a new layer.
Positive = Annotated[float, Within(0, above=True)]
Amount = Annotated[float, Within(0)]
Share = Annotated[float, Within(0, 1)]
SomeShare = Annotated[float, Within(0, 1, above=True)]


class Checked:
    """A base for dataclasses, which refuse a value that its field's annotation does not allow."""

    settings_key: ClassVar[str] = ""  # Where the fields stand on a command line, such as "attack.".

    def __post_init__(self) -> None:
        for each in fields(cast(Any, self)):
            if each.init:
                check_setting(self.settings_key + each.name, getattr(self, each.name), each.type)


def check_setting(name: str, value: object, annotation: Any) -> None:
    """Numbers `Within` a range, Literal choices and switches are checked, each also `| None`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType) and arguments[1:] == (type(None),) and value is not None:
        check_setting(name, value, arguments[0])
    elif origin is Annotated and isinstance(limits := arguments[1], Within):
        check_number(name, value, limits.low, limits.high, whole=arguments[0] is int, above=limits.above)
    elif origin is Literal:
        check_choice(name, value, arguments)
    elif annotation in (bool, "bool") and not isinstance(value, bool):  # A misspelt "false" would count as true.
        raise InputError(f"{name} must be true or false, not {value!r}.")
