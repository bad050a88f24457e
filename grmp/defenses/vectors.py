"""A user's own numbers, arrays and tensors, as tensors that the rules can work on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.core.layout import Layout
from grmp.errors import InputError


def as_tensor(name: str, values: Any) -> Tensor:
    """`values` in float32 or float64, with at least one dimension. It may share their memory."""
    if _is_masked(values):
        raise InputError(f"{name} has masked values, which no rule can skip. Leave those updates out, or fill them.")
    try:
        if not isinstance(values, Tensor):  # Through numpy, which keeps Python's floats in float64.
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must hold real numbers, in a regular array: {error}") from error
    tensor: Tensor = values.detach()
    if tensor.is_complex() or tensor.layout != torch.strided:
        raise InputError(f"{name} must hold real numbers in a dense array, not {tensor.dtype}, {tensor.layout}.")
    narrow = tensor.is_floating_point() and tensor.dtype != torch.float64
    return torch.atleast_1d(tensor.float() if narrow else tensor.double())  # type: ignore[no-any-return]


def _is_masked(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_is_masked, (each for each in values if not isinstance(each, int | float))))
    return isinstance(values, torch.masked.MaskedTensor) or bool(np.ma.is_masked(values))


class StateDicts:
    """Mappings of names to tensors, as flat vectors and back.

    Entries of whole numbers, such as a batch norm's counter, would drown the distances. The rule does not see
    them, and the result has their median.
    """

    def __init__(self, dicts: Sequence[Any]) -> None:
        self._dicts = dicts
        self._shapes = {key: tuple(np.shape(value)) for key, value in dicts[0].items()}
        self._counts = [key for key, value in dicts[0].items() if _is_whole(value)]
        if len(self._counts) == len(self._shapes):
            self._counts = []
        self._keys = [key for key in self._shapes if key not in self._counts]
        self.layout = Layout({key: self._shapes[key] for key in self._keys})

    def rows(self) -> list[Tensor]:
        return [self._flatten(f"Update {index}", each) for index, each in enumerate(self._dicts)]

    def flat(self, name: str, values: Any) -> Any:
        """`values` as a vector, if they are a mapping."""
        return self._flatten(name, values) if isinstance(values, Mapping) else values

    def restore(self, vector: Tensor) -> dict[str, Tensor]:
        values = self.layout.split(vector)
        for key in self._counts:
            values[key] = torch.stack([torch.as_tensor(each[key]) for each in self._dicts]).sort(0)[0][
                (len(self._dicts) - 1) // 2
            ]
        return {key: values[key] for key in self._shapes}

    def _flatten(self, name: str, values: Any) -> Tensor:
        shapes = {key: tuple(np.shape(each)) for key, each in values.items()} if isinstance(values, Mapping) else {}
        for key in self._shapes | shapes:
            if shapes.get(key) != self._shapes.get(key):
                here, there = (
                    f"shape {list(each[key])}" if key in each else "nothing" for each in (shapes, self._shapes)
                )
                raise InputError(f"{name} has {here} under {key!r}, where update 0 has {there}.")
        if not self._keys:
            raise InputError(f"{name} is empty.")
        return torch.cat([as_tensor(f"{name}[{key!r}]", values[key]).flatten() for key in self._keys])


def _is_whole(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not (value.is_floating_point() or value.is_complex())
    return isinstance(value, np.ndarray) and value.dtype.kind in "biu"
