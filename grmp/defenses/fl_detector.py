"""FLDetector: flag the clients whose updates do not follow from their last ones."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Count
from grmp.defenses.conditions import require
from grmp.defenses.weighting import shares, weighted_sum

_MOST_CLUSTERS, _DRAWS = 7, 10


@dataclass
class FLDetector(Defense):
    """Predicts u_i as its client's last one less H times the last step, with H from L-BFGS over `window` rounds.

    A round's errors are scaled to a mean of 1, and the score is a client's mean over `window` rounds. If the gap
    statistic finds clusters among the scores, the higher of two is rejected. The rest are averaged by row count.
    Source: Zhang et al. 2022 (arXiv 2207.09209). It judges from round 2 `window` + 1 on, and needs n > 7.
    """

    window: Count
    steps: list[Tensor] = field(default_factory=list, init=False, repr=False)  # Its latest results.
    last: dict[str, Tensor] = field(default_factory=dict, init=False, repr=False)  # The last round's updates.
    errors: dict[str, list[float]] = field(default_factory=dict, init=False)  # By client id.

    remembers = ("steps", "last", "errors")
    remembers_clients = True

    def check(self, clients: int) -> str | None:
        require("FLDetector", clients, 3)
        return None if clients > _MOST_CLUSTERS else f"n > {_MOST_CLUSTERS} (n = {clients})"

    def vectors_held(self, updates: int, clients: int, rounds: int) -> int:
        return updates + self.window + 1

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        now = dict(zip(map(str, updates.ids), updates.deltas, strict=True))
        if len(self.steps) > self.window and (again := [client for client in now if client in self.last]):
            drift = hessian_product(torch.stack(self.steps).to(updates.deltas))
            misses = (now[each] - self.last[each].to(drift) + drift for each in again)
            errors = torch.tensor(list(map(geometry.norm, misses)), dtype=torch.float64)
            errors = errors.clamp(min=1e-6 * updates.median_norm)  # Mere rounding must not form clusters.
            for client, error in zip(again, (len(again) * shares(errors)).tolist(), strict=True):
                self.errors[client] = [*self.errors.get(client, []), error][-self.window :]
        histories = [self.errors.get(client, []) for client in now]
        scores = np.array([np.mean(each) if each else 1.0 for each in histories])
        judged, accepted = np.array([len(each) == self.window for each in histories]), np.ones(len(now), bool)
        accepted[judged] = ~suspects(scores[judged], numpy_generator(updates.seed, "gap statistic", updates.round))
        verdicts = torch.from_numpy(accepted)
        result = weighted_sum(
            updates,
            shares(updates.sizes * verdicts),
            scores=torch.from_numpy(scores),
            accepted=verdicts,
            low_score_is_suspect=False,
        )
        self.steps = [*self.steps, result.delta.clone()][-self.window - 1 :]
        self.last = {client: update.clone() for client, update in now.items()}
        return result


def hessian_product(steps: Tensor) -> Tensor:
    """H a_k [d] in L-BFGS's compact form, from results a_0..a_k: step a_j changed the gradient by a_j - a_j+1."""
    gram, units = geometry.gram(steps), torch.eye(len(steps), dtype=torch.float64)
    moves, changes = units[:-1], units[:-1] - units[1:]  # Each vector is its weights on the results.
    crossed, own = moves @ gram @ changes.T, moves @ gram @ moves.T
    scale, lower = (crossed[-1, -1] / own[-1, -1]).nan_to_num(0.0, 0.0, 0.0), crossed.tril(-1)
    middle = torch.cat([torch.cat([scale * own, lower], 1), torch.cat([lower.T, -crossed.diag().diag()], 1)])
    basis = torch.cat([scale * moves, changes])
    return geometry.combine(scale * units[-1] - basis.T @ torch.linalg.pinv(middle) @ basis @ gram[:, -1], steps)


def suspects(scores: NDArray[np.float64], generator: np.random.Generator) -> NDArray[np.bool_]:
    """The higher of two clusters, unless the gap statistic prefers one cluster: Gap(1) >= Gap(2) - s(2)."""
    if len(scores) < 3 or np.ptp(scores) < 1e-9:
        return np.zeros(len(scores), bool)
    gain, cut = _split(scores)
    references = np.array([_split(each)[0] for each in generator.random((_DRAWS, len(scores)))])
    gaps = references.mean(0) - gain
    clustered = bool(gaps[0] < gaps[1] - references[:, 1].std() * np.sqrt(1 + 1 / _DRAWS))
    return np.asarray((scores > cut) & clustered)


def _split(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """The log spreads within one cluster and within the best two, at a range of 1; and the lower's last value."""
    ordered = np.sort(values)
    spreads = [ordered[:at].var() * at + ordered[at:].var() * (len(values) - at) for at in range(1, len(values))]
    both = np.array([values.var() * len(values), min(spreads)]) / np.ptp(values) ** 2
    return np.log(both + 1e-12), float(ordered[np.argmin(spreads)])
