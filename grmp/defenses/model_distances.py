"""Distances between the clients' models, for rules that compare those and not the updates."""

from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import RoundUpdates

_TIE_BITS = 36  # Distances that agree in so many leading bits are equal.


def between_models(updates: RoundUpdates, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The cosine distances and differences of length [n, n] between the models m_i = `weights` + u_i, in float64.

    Fine-tuned models are nearly parallel, so 1 - cos would keep few digits. It equals
    (|u_i - u_j|^2 - (|m_i| - |m_j|)^2) / (2 |m_i| |m_j|), in which nothing large cancels.
    """
    products = geometry.gram(weights[None], updates.deltas)
    growth = 2 * products[0, 1:] + products.diagonal()[1:]  # |m_i|^2 - |w|^2
    lengths = (products[0, 0] + growth).relu().sqrt()
    radial = ((growth[:, None] - growth) / (lengths[:, None] + lengths)).square()
    apart, scale = updates.squared_distances, 2 * lengths.outer(lengths)
    across = (apart - radial).where(apart - radial > apart * 2.0**-_TIE_BITS, 0.0)
    plain = 1 - (products[0, 0] + products[0, 1:, None] + products[0, 1:] + products[1:, 1:]) * 2 / scale
    # Between models of very unlike lengths it is the plain form that keeps its digits.
    mantissa, exponent = (across / scale).where(radial <= scale, plain).where(scale > 0, 1.0).clamp(0, 2).frexp()
    return (mantissa * 2.0**_TIE_BITS).round().ldexp(exponent - _TIE_BITS), radial.nan_to_num(0).sqrt()
