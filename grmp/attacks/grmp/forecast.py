"""This round's honest updates for attackers who do not see them, from their own, which are of the same kind."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from grmp.attacks import moments
from grmp.attacks.grmp.graph import Aim, Edges, Predicted, UpdateGraph
from grmp.core import geometry
from grmp.core.attack import AttackView
from grmp.core.defense import RoundUpdates
from grmp.core.examples import Examples
from grmp.core.learner import Job
from grmp.core.state import Stateful

FEWEST_NODES = 3  # Fewer have no range of edges.
_MARGIN = 0.05  # In squared honest lengths: how much nearer to the nodes the attackers stay than those are to another.
_KINSHIP = 0.9  # The cosine between two attackers' parts off the graph.


@dataclass(frozen=True)
class ForecastGraph(UpdateGraph):
    """`foreseen` [m, m] are the inner products of the nodes' expected updates."""

    foreseen: Tensor
    error: float = 0.0  # How far an edge may be off.

    @property
    def known(self) -> Tensor:
        return (self.foreseen / self.norms.outer(self.norms)).nan_to_num(0, 0, 0)

    def typical(self, attackers: int, slack: float, generator: np.random.Generator) -> Aim:
        """The expected update and a payload, so long that the nodes lie as near to it as to each other.

        Honest cosines to unseen nodes would take nearly all the length. So the attackers are shorter than the
        nodes, and much alike.
        """
        count, square = len(self.ids), float(self.norms.square().mean())
        shared, products = float(self.foreseen.mean()), self.foreseen.mean(dim=0)
        between = float((self.adjacency * self.norms.outer(self.norms)).fill_diagonal_(0).sum()) / (count**2 - count)
        room = square * (1 - _MARGIN - self.error) - 2 * between + 2 * shared
        length = max(min(room, square), shared + _MARGIN * square, 1e-60) ** 0.5
        alike = _KINSHIP + (1 - _KINSHIP) * shared / length**2
        edges = Edges.uniform(attackers, count, 0.0, alike)
        edges = replace(edges, to_nodes=(products / (length * self.norms)).nan_to_num(0, 0, 0).expand(attackers, -1))
        width = slack * float(self.edges.std())
        return Aim(edges, torch.full((attackers,), length).double(), edges.shifted(-width), edges.shifted(width))


@dataclass
class Forecaster(Stateful):
    """Least squares in each layer: an unseen update is like a known vector as the stand-ins are."""

    earlier: Tensor | None = field(default=None, repr=False)  # The last round's stand-ins, if updates come late.
    whose: list[int] = field(default_factory=list)

    remembers = ("earlier", "whose")

    def __call__(self, view: AttackView, error: float = 0.0) -> Predicted:
        late, own = revealed(view), stand_ins(view)
        earlier = self.earlier if self.whose == [view.round - 1, *view.ids] else None
        if view.observes == "late":
            self.earlier, self.whose = own.clone(), [view.round, *view.ids]
        now = geometry.gram(own)
        cosine, length = moments.between(geometry.cosines(now)), now.diagonal().sqrt().mean()
        if late is None or earlier is None or len(late) < FEWEST_NODES:
            return _from_stand_ins(view, own, cosine, length, error)
        then = geometry.gram(earlier)
        adjacency = (late.cosines + cosine - moments.between(geometry.cosines(then))).clamp(-1, 1).fill_diagonal_(1)
        norms = late.norms * (length / then.diagonal().sqrt().mean()).nan_to_num(1, 1)
        expected = torch.cat([_late_layer(own, earlier, late.deltas, span) for span in view.trainer.layout.layers], 1)
        graph = ForecastGraph(late.ids, adjacency, norms, geometry.gram(expected), error)
        return _predicted(view, expected, late.sizes, graph)


def stand_ins(view: AttackView) -> Tensor:
    """[2 or more, d] honest updates on disjoint rows. A lone attacker trains on each half of its rows twice over."""
    if len(view.ids) > 1:
        return view.own_updates
    rows, seed = view.rows[0], view.training_seeds[0]
    halves = (rows.take(np.arange(min(first, len(rows) - 1), len(rows), 2)) for first in (0, 1))
    return view.trainer.train(view.broadcast, [Job(Examples.join([half, half]), seed) for half in halves])


def _from_stand_ins(view: AttackView, own: Tensor, cosine: Tensor, length: Tensor, error: float) -> Predicted:
    """All unseen clients are alike."""
    expected, ones = moments.common_part(own, view.trainer.layout.layers), torch.ones(FEWEST_NODES, dtype=torch.float64)
    adjacency, foreseen = (cosine * ones.outer(ones)).fill_diagonal_(1), geometry.norm(expected) ** 2 * ones.outer(ones)
    graph = ForecastGraph(tuple(range(-1, -1 - FEWEST_NODES, -1)), adjacency, length * ones, foreseen, error)
    return _predicted(view, expected.expand(FEWEST_NODES, -1), ones, graph)


def _late_layer(own: Tensor, earlier: Tensor, late: Tensor, span: slice) -> Tensor:
    """[m, span]: a client resembles its own last update by as much more than the others' as the stand-ins do."""
    gram, count = geometry.gram(own[:, span], late[:, span], earlier[:, span]), len(own)
    known, crossed = count + len(late), gram[:count, -count:]
    products = gram[:count, :known].mean(dim=0).repeat(len(late), 1)
    products[:, :count] = moments.between(gram[:count, :count])
    products[:, count:] += torch.eye(len(late)) * (crossed.diagonal().mean() - moments.between(crossed))
    weights = products @ torch.linalg.pinv(gram[:known, :known], rtol=1e-6, hermitian=True)
    return geometry.combine(weights, torch.cat([own[:, span], late[:, span]]))


def _predicted(view: AttackView, expected: Tensor, sizes: Tensor, graph: ForecastGraph) -> Predicted:
    return Predicted(
        graph.ids, expected, sizes, view.round, view.seed, view.broadcast, view.trainer.layout, graph=graph
    )


def revealed(view: AttackView) -> RoundUpdates | None:
    """The last round's honest updates, if those are what the attackers see."""
    return view.eavesdropping.overhear() if view.eavesdropping and view.observes == "late" else None
