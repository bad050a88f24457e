"""What an attack or a defense returns, checked before anything is computed from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.errors import InputError


def tensor_of(values: Any, name: str, *shapes: tuple[int, ...]) -> Tensor:
    """`values` as a tensor of one of these shapes. Broadcasting would hide a wrong one."""
    try:
        tensor = torch.as_tensor(values).detach()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a tensor, not {type(values).__name__}.") from error
    if tuple(tensor.shape) not in shapes:
        expected = " or ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
        raise InputError(f"{name} has shape {list(tensor.shape)}, and must have {expected}.")
    return tensor


def coalition_updates(values: Any, name: str, attackers: int, like: Tensor) -> Tensor:
    """[f, d], in the type and on the device of `like` [d], from f updates or from one for all."""
    size = len(like)
    return tensor_of(values, name, (attackers, size), (size,), (1, size)).to(like).expand(attackers, -1)


def checked(result: Aggregation, rule: object, updates: RoundUpdates) -> Aggregation:
    """A rule's result, in the shapes and types that the contract gives."""
    name = type(rule).__name__
    if not isinstance(result, Aggregation):
        raise InputError(f"{name} must return a grmp.Aggregation, not {type(result).__name__}.")
    columns = {
        field: tensor_of(values, f"{name}'s `{field}`", (len(updates),)).cpu()
        for field in ("scores", "weights", "accepted")
        if (values := getattr(result, field)) is not None
    }
    if (verdicts := columns.get("accepted")) is not None:
        if not ((verdicts == 0) | (verdicts == 1)).all():
            raise InputError(f"{name}'s `accepted` must be true or false for each update, not {verdicts.tolist()}.")
        columns["accepted"] = verdicts.bool()
    return replace(
        result,
        delta=tensor_of(result.delta, f"{name}'s `delta`", (len(updates.like),)).to(updates.like),
        scores=_real(columns.get("scores")),
        weights=_real(columns.get("weights")),
        accepted=columns.get("accepted"),
        threshold=None if result.threshold is None else float(result.threshold),
        low_score_is_suspect=bool(result.low_score_is_suspect),
    )


def _real(values: Tensor | None) -> Tensor | None:
    return values if values is None or values.is_floating_point() else values.double()


@contextmanager
def read_only(reader: object, **tensors: Tensor | None) -> Iterator[None]:
    """Refuse to go on if the block writes to one of `tensors`, which the federation still uses."""
    versions = {name: (each, each._version) for name, each in tensors.items() if each is not None}
    yield
    for name, (tensor, version) in versions.items():
        if tensor._version != version:
            raise InputError(f"{type(reader).__name__} wrote to `{name}`, which is not its own. Work on a clone.")
