"""What the rules share whose result is a weighted sum of the updates."""

from typing import Any

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.randomness import torch_generator


def shares(amounts: Tensor) -> Tensor:
    """`amounts` [n] in float64, scaled to sum to 1. Zeros stay zeros."""
    return (amounts.double() / amounts.double().sum()).nan_to_num(0.0)


def first(order: Tensor, count: int) -> Tensor:
    """A mask [n] of the first `count` clients in `order` [n]."""
    return order.argsort() < count


def median_of(values: Tensor) -> float:
    """The median of `values` [n]. For even n, `torch.median` would take the lower of the middle two."""
    return float(values.quantile(0.5))


def clip_factors(norms: Tensor, bound: float) -> Tensor:
    """What scales vectors with these `norms` [n] to at most `bound`."""
    return torch.where(norms > bound, bound / norms, 1.0)


def weighted_sum(updates: RoundUpdates, weights: Tensor, **fields: Any) -> Aggregation:
    """The result with these `weights` [n], and any other `fields` of an Aggregation."""
    return Aggregation(updates.combine(torch.as_tensor(weights)), weights=weights, **fields)


def add_noise(delta: Tensor, deviation: float, updates: RoundUpdates, purpose: str) -> None:
    """Add this round's Gaussian noise to every coordinate of `delta` [d]."""
    generator = torch_generator(updates.seed, purpose, updates.round, device=delta.device)
    delta += torch.empty_like(delta).normal_(0, deviation, generator=generator)


def deviations_from_median(values: Tensor) -> Tensor:
    """|x - median| / std of `values` [n, ...] over the clients, and 0 where they agree up to rounding."""
    values = (values.double() / values.abs().amax(0)).nan_to_num(0.0).round(decimals=12)
    return ((values - values.quantile(0.5, dim=0)).abs() / values.std(0, correction=0)).nan_to_num(0.0, 0.0)
