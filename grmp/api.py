"""grmp from Python."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, cast

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Settings
from grmp.defenses.vectors import StateDicts, as_tensor
from grmp.errors import InputError, check_choice, check_number
from grmp.federation.aggregation import aggregate_round
from grmp.records import Run, shipped
from grmp.runs.building import build
from grmp.runs.composing import compose
from grmp.runs.overrides import keys_of


def run(*overrides: str) -> Run:
    """What the command `grmp` does with these overrides. Returns the run's records, summary and folder."""
    from grmp.commands.launching import output_folder  # Here, so that `aggregate` need not wait for these.
    from grmp.runs import runner

    settings = compose(overrides)
    return runner.run(settings, output_folder(settings), typed=keys_of(overrides))


def evaluate(*overrides: str, defense: Defense | str | None = None, quick: bool = False) -> dict[str, Any]:
    """What the command `grmp-evaluate` does. `defense` is a shipped rule's name, or your own. Returns the verdict."""
    from grmp.studies import evaluation, suite

    if not isinstance(defense, Defense | str | None):
        raise InputError(f"defense must be a grmp.Defense or a rule's name, not {defense!r}.")
    named = (
        [f"defense={defense}"] if isinstance(defense, str) else [] if defense is None else suite.overrides_for(defense)
    )
    return evaluation.evaluate([*named, *overrides], quick=quick)


def aggregate(
    name: str, deltas: Any, *, sizes: Any = None, seed: int = 0, broadcast: Any = None, **settings: Any
) -> Aggregation:
    """Run one round of the rule `name` on your own updates, which stay untouched.

    `deltas` is an [n, d] tensor or array, or a list of n vectors, numbers or state_dicts; for state_dicts the
    result's `delta` is one too. `sizes` are the n row counts (equal by default), `broadcast` the weights that the
    updates start from, and `seed` the source of the rule's randomness. `settings` are those of the rule's
    YAML; a wrapper takes `inner="krum"` or `inner={"name": "krum", "assumed_attackers": 1}`.
    Updates that are not finite, or not of the most common shape, are dropped: see `aggregate_round`.
    """
    check_number("seed", seed, 0, whole=True)
    keyed = None
    if isinstance(deltas, Sequence) and deltas and isinstance(deltas[0], Mapping):
        keyed = StateDicts(deltas)
        deltas, broadcast = keyed.rows(), keyed.flat("broadcast", broadcast)
        settings = {key: keyed.flat(key, value) if key == "root" else value for key, value in settings.items()}
    defense = build(_rule_node(name, settings))
    rows = _stack(deltas)
    defense.check(len(rows))
    counts = as_tensor("sizes", [1] * len(rows) if sizes is None else sizes).cpu().double()
    if counts.shape != (len(rows),) or not (counts.sum().isfinite() and counts.min() >= 0):
        raise InputError(f"sizes must be {len(rows)} finite row counts of at least 0, one for each update.")
    weights = None if broadcast is None else as_tensor("broadcast", broadcast).to(rows.device)
    if weights is not None and (weights.shape != rows.shape[1:] or not weights.isfinite().all()):
        raise InputError(f"broadcast must be {rows.shape[1]} finite numbers, like each update.")
    result = aggregate_round(defense, RoundUpdates(tuple(range(len(rows))), rows, counts, seed=seed, broadcast=weights))
    return replace(result, delta=cast(Tensor, keyed.restore(result.delta))) if keyed else result


def _rule_node(name: Any, settings: Mapping[str, Any]) -> Settings:
    """A rule's YAML with these settings. Composing it with Hydra would take longer than most aggregations."""
    check_choice("The rule's name", name, shipped.choices("defense"))
    node = shipped.choice(f"defense/{name}")
    known = [key for key in node if key != "_target_"]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"{name} has no setting {unknown[0]!r}. Its settings: {', '.join(known) or 'none'}.")
    usual_inner, node = node.get("inner"), {**node, **settings}
    if "inner" in node:
        inner = dict(node["inner"]) if isinstance(node["inner"], Mapping) else {"name": node["inner"]}
        node["inner"] = _rule_node(inner.pop("name", usual_inner), inner)
    return node


def _stack(deltas: Any) -> Tensor:
    """The updates as [n, d], with a row of NaN for each that has the wrong shape."""
    if isinstance(deltas, Sequence) and deltas:
        vectors = [as_tensor(f"Update {index}", vector) for index, vector in enumerate(deltas)]
        (shape, count), *others = Counter(vector.shape for vector in vectors).most_common(2)
        if others and others[0][1] == count:
            raise InputError(f"As many updates have shape {list(shape)} as {list(others[0][0])}. Give them one shape.")
        fitting = {index: vector for index, vector in enumerate(vectors) if vector.shape == shape}
        dtype = reduce(torch.promote_types, (vector.dtype for vector in fitting.values()))
        rows = next(iter(fitting.values())).new_empty(len(vectors), *shape, dtype=dtype)
        for index in range(len(rows)):
            rows[index] = fitting.get(index, torch.nan)
    else:
        rows = as_tensor("deltas", deltas)
    if rows.ndim > 2 or not rows.numel():
        raise InputError(f"deltas must be n flat vectors of d values, not of shape {list(rows.shape)}.")
    return rows.reshape(len(rows), -1)
