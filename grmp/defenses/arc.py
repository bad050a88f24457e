"""Adaptive robust clipping, before any rule."""

from dataclasses import dataclass, replace

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.defenses.conditions import Robust
from grmp.defenses.weighting import clip_factors
from grmp.defenses.wrapper import Wrapper


@dataclass
class AdaptiveClip(Wrapper, Robust):
    """Gives the inner rule clip(u_i, t), where t is the (k + 1)-th largest norm and k = floor(2 f (n - f) / n).

    Source: Allouah et al. 2025 (arXiv 2405.14432). Defined for n > f; its guarantee needs n > 2f.
    """

    def check(self, clients: int) -> str | None:
        self.require("ARC", clients, self.assumed_attackers + 1)
        return self.inner.check(clients) or Robust.check(self, clients)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        count, attackers = len(updates), self.assumed_attackers
        bound = float(updates.norms.sort(descending=True).values[2 * attackers * (count - attackers) // count])
        result = self.mix(updates, clip_factors(updates.norms, bound).diag(), updates.ids, updates.sizes)
        return replace(result, diagnostics=result.diagnostics | {"clip_bound": bound})
