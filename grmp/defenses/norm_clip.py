"""Norm clipping, before any rule."""

from dataclasses import dataclass, replace

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.settings import Positive
from grmp.defenses.weighting import clip_factors
from grmp.defenses.wrapper import Wrapper


@dataclass
class NormClip(Wrapper):
    """Gives the inner rule clip(u_i, bound) = u_i min(1, bound / |u_i|).

    Without a `bound`, it is the median of the round's norms, which an honest majority controls.
    Source: Sun et al. 2019, where the inner rule is the mean.
    """

    bound: Positive | None

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        bound = self.bound or updates.median_norm
        result = self.mix(updates, clip_factors(updates.norms, bound).diag(), updates.ids, updates.sizes)
        return replace(result, diagnostics=result.diagnostics | {"clip_bound": bound})
