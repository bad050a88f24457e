"""One round of aggregation: what protects every rule from updates that it cannot use."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.checking import checked
from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.errors import InputError, Refused

Seal = Callable[[RoundUpdates], RoundUpdates]  # To what the rule may see of them.


def aggregate_round(
    defense: Defense, updates: RoundUpdates, seal: Seal | None = None, *, screened: bool = True
) -> Aggregation:
    """Run `defense` on the finite updates. The result's per-client tensors cover all of them.

    A dropped client is not accepted, has weight 0 and score NaN, and is named in `diagnostics["dropped"]`.
    Where nothing can be applied, the delta is zero, nobody is accepted, and `diagnostics["reason"]` says why.
    Unless they are `screened`, nobody can tell which updates are finite.
    """
    if not updates.sizes.sum() > 0:
        raise InputError("No update has a row count above 0. Give at least one client some rows.")
    if not screened:
        return _apply(defense, updates, seal)
    # A subclass may remember, and a float64 update can be finite though its square is not.
    if (
        vars(type(defense)).get("finite_by") == "result"
        and updates.deltas.dtype == torch.float32
        and updates.sizes.all()
        and not seal
    ):
        result = _apply(defense, updates)
        if "reason" not in result.diagnostics:
            return replace(result, diagnostics=result.diagnostics | {"dropped": []})
    finite = updates.gram.diagonal() < geometry.LARGEST_SQUARE if defense.finite_by == "gram" else updates.finite()
    result = _apply(defense, updates.take(finite), seal)
    dropped = [client for client, kept in zip(updates.ids, finite.tolist(), strict=True) if not kept]
    result = replace(result, diagnostics=result.diagnostics | {"dropped": dropped})
    if not dropped:
        return result

    def widen(values: Tensor | None, filler: float) -> Tensor | None:
        return None if values is None else values.new_full(finite.shape, filler).masked_scatter(finite, values)

    return replace(
        result,
        scores=widen(result.scores, torch.nan),
        weights=widen(result.weights, 0),
        accepted=finite if result.accepted is None else widen(result.accepted, False),
    )


def _apply(defense: Defense, updates: RoundUpdates, seal: Seal | None = None) -> Aggregation:
    def refuse(result: Aggregation, reason: str) -> Aggregation:
        return replace(
            result,
            delta=updates.deltas.new_zeros(updates.deltas.shape[1]),
            weights=torch.zeros(len(updates), dtype=torch.float64),
            accepted=torch.zeros(len(updates), dtype=torch.bool),
            diagnostics=result.diagnostics | {"reason": reason},
        )

    nothing = Aggregation(torch.empty(0))
    if not updates.sizes.sum() > 0:
        return refuse(nothing, "No usable update is left.")
    try:
        failed_condition = defense.check(len(updates))
    except InputError as error:
        return refuse(nothing, str(error))
    try:
        result = checked(defense(seal(updates) if seal else updates), defense, updates)
    except Refused as error:
        return refuse(nothing, str(error))
    if failed_condition:
        result = replace(result, diagnostics=result.diagnostics | {"outside_guarantee": failed_condition})
    if result.accepted is not None and not result.accepted.any():
        return refuse(result, "The rule accepted nobody.")
    plainly_finite = result.delta.dtype == torch.float32 and result.delta.sum().isfinite()
    if not (plainly_finite or geometry.finite_rows(result.delta[None])):
        return refuse(result, "The rule's result is not finite.")
    return result
