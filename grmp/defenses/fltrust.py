"""FLTrust: trust from the likeness to an update that the server trains itself."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.core.learner import Job
from grmp.core.randomness import derive_seed
from grmp.defenses.vectors import as_tensor
from grmp.defenses.weighting import shares, weighted_sum
from grmp.errors import InputError

_NO_ROOT = (
    "FLTrust needs the server's own update. In a run, give the server rows (data.server_size); "
    "to grmp.aggregate, pass root=<vector>."
)


@dataclass
class FLTrust(Defense):
    """sum_i t_i (|u_0| / |u_i|) u_i / sum_i t_i, with t_i = max(0, cos(u_i, u_0)).

    The root update u_0 is the server's honest training on its own rows, unless `root` gives it.
    Source: Cao et al. 2021. It needs clean server rows that resemble the clients'.
    """

    root: Any
    server: ServerView | None = field(default=None, init=False, repr=False)

    runs_the_model = True

    def __post_init__(self) -> None:
        if self.root is not None:
            self.root = as_tensor("root", self.root)
            if self.root.ndim != 1 or not geometry.finite_rows(self.root[None]):
                raise InputError("root must be one vector of finite numbers.")

    def prepare(self, server: ServerView) -> None:
        if self.root is None and not len(server.rows):
            raise InputError(_NO_ROOT)
        self.server = server

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        gram = geometry.gram(self._root_update(updates)[None], updates.deltas)
        scores, norms = geometry.cosines(gram)[0, 1:], gram.diagonal().sqrt()
        accepted = scores > 0
        weights = (shares(scores.clamp(min=0)) * norms[0] / norms[1:]).where(accepted, 0)
        return weighted_sum(updates, weights, scores=scores, accepted=accepted, threshold=0.0)

    def _root_update(self, updates: RoundUpdates) -> Tensor:
        if isinstance(self.root, Tensor):
            if len(self.root) != (size := updates.deltas.shape[1]):
                raise InputError(f"root has {len(self.root)} values, and must have {size} like the updates.")
            return self.root.to(updates.deltas.device)
        if self.server is None or updates.broadcast is None:
            raise InputError(_NO_ROOT)
        job = Job(self.server.rows, derive_seed(updates.seed, "fltrust", updates.round))
        return self.server.trainer.train(updates.broadcast, [job])[0].to(updates.deltas.device)
