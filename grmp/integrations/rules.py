"""A defense outside a run: from its name, a function or an object, and on updates that come from anywhere."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from inspect import isclass, signature
from itertools import count
from typing import Any, cast

import torch
from torch import Tensor

from grmp.core.building import build
from grmp.core.defense import Aggregation, Defense, FunctionRule, RoundUpdates
from grmp.core.settings import Settings
from grmp.defenses.vectors import StateDicts, as_tensor
from grmp.errors import InputError, check_choice, check_number
from grmp.federation.aggregation import aggregate_round
from grmp.records import shipped

AnyDefense = Defense | str | Callable[[RoundUpdates], Any]
_RULES_WITHIN = ("inner", "structural", "semantic")
_rounds: dict[int, Iterator[int]] = {}  # By the id of a rule that is called round after round.


def rule(name: str, **settings: Any) -> Defense:
    """A new instance of a shipped rule. `settings` are those of its YAML.

    A wrapper takes `inner="krum"`, `inner={"name": "krum", "assumed_attackers": 1}`, or a defense of your own.
    """
    defense: Defense = build(_rule_node(name, settings))
    return defense


def as_defense(defense: Any, **settings: Any) -> Defense:
    if isinstance(defense, str):
        return rule(defense, **settings)
    if settings:
        raise InputError(
            f"{min(settings)} is a setting, and those go with a rule's name. Give it to your own rule itself."
        )
    if isinstance(defense, Defense):
        return defense
    if isclass(defense):
        raise InputError(f"{defense.__name__} is a class. Give an instance of a grmp.Defense: {defense.__name__}(...).")
    try:
        signature(defense).bind(None)
    except (TypeError, ValueError):
        raise InputError(
            "A defense is a rule's name, an instance of a grmp.Defense, or a function of one argument, the updates; "
            f"not {defense!r:.80}."
        ) from None
    return FunctionRule(defense)


def aggregate(
    name: AnyDefense,
    deltas: Any,
    *,
    sizes: Any = None,
    seed: int = 0,
    broadcast: Any = None,
    ids: Sequence[int] | None = None,
    **settings: Any,
) -> Aggregation:
    """Run one round of a rule on your own updates, which stay untouched.

    A `name` makes a new rule with these `settings`, as `rule` does. An instance keeps its history, and each call is
    its next round. `deltas` is an [n, d] tensor or array, or a list of n vectors, numbers or state_dicts; for
    state_dicts the result's `delta` is one too. `sizes` are the n row counts (equal by default), `ids` the senders
    (0 to n - 1), `broadcast` the weights that the updates start from, and `seed` the source of the rule's randomness.
    Updates that are not finite, or not of the most common shape, are dropped: see `aggregate_round`.
    """
    check_number("seed", seed, 0, whole=True)
    keyed = None
    if isinstance(deltas, Sequence) and deltas and isinstance(deltas[0], Mapping):
        keyed = StateDicts(deltas)
        deltas, broadcast = keyed.rows(), keyed.flat("broadcast", broadcast)
        settings = {key: keyed.flat(key, value) if key == "root" else value for key, value in settings.items()}
    defense, rows = as_defense(name, **settings), _stack(deltas)
    defense.check(len(rows))
    counts = as_tensor("sizes", [1] * len(rows) if sizes is None else sizes).cpu().double()
    if counts.shape != (len(rows),) or not (counts.sum().isfinite() and counts.min() >= 0):
        raise InputError(f"sizes must be {len(rows)} finite row counts of at least 0, one for each update.")
    weights = None if broadcast is None else as_tensor("broadcast", broadcast).to(rows.device)
    if weights is not None and (weights.shape != rows.shape[1:] or not weights.isfinite().all()):
        raise InputError(f"broadcast must be {rows.shape[1]} finite numbers, like each update.")
    senders = tuple(range(len(rows)) if ids is None else ids)
    if not len(senders) == len(set(senders)) == len(rows):
        raise InputError(f"ids must be {len(rows)} different numbers, one for each update.")
    number = _next_round(defense) if defense is name else 1
    updates = RoundUpdates(senders, rows, counts, number, seed, weights, keyed.layout if keyed else None)
    if not isinstance(name, str):  # A user's rule may write to what it is given.
        updates = replace(updates, deltas=rows.clone(), broadcast=None if weights is None else weights.clone())
    result = aggregate_round(defense, updates)
    return replace(result, delta=cast(Tensor, keyed.restore(result.delta))) if keyed else result


def _next_round(defense: Defense) -> int:
    if id(defense) not in _rounds:
        _rounds[id(defense)] = count(1)
        weakref.finalize(defense, _rounds.pop, id(defense))
    return next(_rounds[id(defense)])


def _rule_node(name: Any, settings: Mapping[str, Any]) -> Settings:
    """A rule's YAML with these settings. Composing it with Hydra would take longer than most aggregations."""
    check_choice("The rule's name", name, shipped.choices("defense"))
    node = shipped.choice(f"defense/{name}")
    known = [key for key in node if key != "_target_"]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"{name} has no setting {unknown[0]!r}. Its settings: {', '.join(known) or 'none'}.")
    return {key: _setting(key, usual, settings.get(key, usual)) for key, usual in node.items()}


def _setting(key: str, usual: Any, given: Any) -> Any:
    """A group keeps the usual values that `given` does not name. A rule inside the rule may be another one."""
    if key not in _RULES_WITHIN:
        return usual | dict(given) if isinstance(usual, dict) and isinstance(given, Mapping) else given
    if callable(given):
        return as_defense(given)
    inner = dict(given) if isinstance(given, Mapping) else {"name": given}
    return _rule_node(inner.pop("name", usual), inner)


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
