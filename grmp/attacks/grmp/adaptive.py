"""GRMP for a server that audits: honest in every layer, and as strong as a copy of the audit lets pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import torch
from torch import Tensor

from grmp.attacks.grmp.attack import Grmp, Study
from grmp.attacks.grmp.forecast import FEWEST_NODES
from grmp.attacks.grmp.graph import Edges, UpdateGraph
from grmp.attacks.grmp.search import Budget
from grmp.attacks.grmp.synthesis import Synthesis
from grmp.core.attack import AttackView, Crafted
from grmp.core.defense import RoundUpdates, ServerView
from grmp.core.examples import Examples
from grmp.core.layout import Subspace
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Positive
from grmp.errors import InputError

_SHARES = (1.0, 0.7, 0.5, 0.35, 0.2, 0.1, 0.0)  # Shares of the scheduled strength, tried in turn.


class Audit(Protocol):
    """What the attackers ask of their copy of the semantic audit."""

    prepare: Callable[[ServerView], None]
    audit: Callable[[RoundUpdates, list[int], Tensor], tuple[Tensor, float, Any]]
    examine: Callable[[RoundUpdates, Sequence[Tensor]], Any]
    harm: Callable[[RoundUpdates, Tensor], float]
    state_dict: Callable[[], dict[str, Any]]
    load_state_dict: Callable[[dict[str, Any]], None]


@dataclass
class Adaptive(Grmp):
    """`audit` is the attackers' copy of the semantic audit. It is built on their rows, never on the server's."""

    audit: Audit
    caution: Positive
    _retreat: int = field(default=0, init=False)  # Which of the shares it sent last.

    def check(self, view: AttackView) -> None:
        if self.forecast:
            raise InputError("attack=adaptive needs whole updates in every layer. Set attack.forecast=false.")
        if view.trainer.writes:
            raise InputError(
                "attack=adaptive rehearses the audit of a classifier. For generation, use attack=tailored."
            )
        super().check(view)
        if len(set(Examples.join(view.rows).labels)) < 2:
            raise InputError(
                "The adaptive attackers hold rows of one class only, and their copy of the audit needs two. "
                "Use attack=grmp, more attackers or a less skewed partition."
            )
        self._equip_audit(view)

    def watch(self, view: AttackView) -> None:
        super().watch(view)
        self._rehearse(view)

    def craft(self, view: AttackView) -> Crafted:
        crafted = super().craft(view)
        return replace(crafted, poisoned=[_SHARES[self._retreat] > 0] * len(view.ids))

    def fixed_part(self, view: AttackView, observed: RoundUpdates) -> Tensor:
        fixed = super().fixed_part
        return torch.cat([fixed(view, layer) for layer in by_layer(view, observed)])

    def budget(self, view: AttackView, observed: RoundUpdates, subspace: Subspace, honest: Tensor) -> Budget:
        """Each layer has a graph of its own, and so a budget of its own."""
        radii = [UpdateGraph.of(layer).expected_update(len(view.ids))[1] for layer in by_layer(view, observed)]
        return Budget(list(zip(subspace.layers, radii, strict=True)), avoid=honest)

    def disguise(self, view: AttackView, study: Study, payloads: Tensor) -> tuple[Tensor, dict[str, Any]]:
        observed = study.observed
        _, whole, diagnostics = self.decode(view, study, payloads, view.generator("disguise"))
        limit, rehearsal = self._rehearse(view), self._as_round(view)
        honest = observed.mean()
        # Each round it dares one step more than passed in the last.
        for retreat in range(max(0, self._retreat - 1), len(_SHARES)):
            self._retreat, share = retreat, _SHARES[retreat]
            aims = payloads if share == 1 else view.own_updates.lerp(payloads, share)
            updates = synthesise_layers(view, observed, aims, whole)
            risk = self.audit.harm(rehearsal, honest.lerp(updates.mean(dim=0), view.share))
            if risk < self.caution:
                risk = max(risk, float(self.audit.examine(rehearsal, list(updates)).errors.max()) / limit)
            if risk < self.caution:
                break
        return updates, diagnostics | {"strength_sent": share * view.strength, "risk": risk}

    def _rehearse(self, view: AttackView) -> float:
        """Let the copy audit what was observed, as the server's will. Returns its threshold."""
        observed = self._as_round(view)
        return self.audit.audit(observed, list(range(len(observed))), observed.sizes)[1]

    def _equip_audit(self, view: AttackView) -> None:
        """Once, from the whole coalition: the audit compares rounds, so its rows must stay whoever takes part."""
        rows = Examples.join(view.rows).classes_in_turn(numpy_generator(view.seed, "rehearsal rows"))
        self.audit.prepare(ServerView(rows, view.trainer, view.server_rate))

    @staticmethod
    def _as_round(view: AttackView) -> RoundUpdates:
        return replace(view.observed(FEWEST_NODES), round=view.round, seed=view.seed, broadcast=view.broadcast)

    def state_dict(self) -> dict[str, Any]:
        return {"grmp": super().state_dict(), "audit": self.audit.state_dict(), "retreat": self._retreat}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state["grmp"])
        self.audit.load_state_dict(state["audit"])
        self._retreat = state["retreat"]


def synthesise_layers(view: AttackView, observed: RoundUpdates, aims: Tensor, whole: Edges) -> Tensor:
    """A layer's edges lie as far from its mean as the decoded ones do from the whole graph's, within its range."""
    attackers, generator = len(view.ids), view.generator("layers")
    updates, mean = aims.new_empty(attackers, aims.shape[1]), UpdateGraph.of(observed).edges.mean()
    for span, layer in zip(view.trainer.layout.layers, by_layer(view, observed), strict=True):
        graph = UpdateGraph.of(layer)
        shift = graph.edges.mean() - mean
        bold = graph.boldest(attackers)
        edges = graph.realisable(whole.shifted(float(shift)).clamped(bold.low, bold.high))
        synthesis = Synthesis(graph, layer.deltas, aims[:, span], attackers, generator)
        updates[:, span] = synthesis.updates(edges, graph.draw_norms(attackers, generator))
    return updates


def by_layer(view: AttackView, observed: RoundUpdates) -> list[RoundUpdates]:
    return [replace(observed, deltas=observed.deltas[:, span], layout=None) for span in view.trainer.layout.layers]
