"""The search for a payload: the step, within a budget, that best teaches the aggregate what the attackers want."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from grmp.attacks.grmp.lessons import Lessons, kinds_of
from grmp.core import geometry
from grmp.core.attack import AttackView
from grmp.core.examples import Examples, Indices
from grmp.core.layout import Subspace
from grmp.core.settings import Amount, Checked, Positive, Share, SomeShare, Within
from grmp.errors import InputError


class Budget:
    """Where the search may go: each span of the subspace's coordinates has a sphere of its own radius.

    Within its span the payload stays orthogonal to `avoid`, and everywhere within `bounds`.
    """

    def __init__(self, spheres: Sequence[tuple[slice, float]], avoid: Tensor | None = None) -> None:
        self._spheres, self._avoid = spheres, avoid
        self.bounds: tuple[Tensor, Tensor] | None = None
        if avoid is not None:
            for span, _ in spheres:
                avoid[span].div_(_length(avoid[span]))

    def step(self, payload: Tensor, velocity: Tensor, stride: float, least: float) -> None:
        """Move `payload` by `stride` radii against `velocity`, to a length from `least` radii to one."""
        for span, radius in self._spheres:
            part, direction = payload[span], velocity[span]
            if self._avoid is not None:
                direction.addcmul_(self._avoid[span], -direction.dot(self._avoid[span]))
            part.addcmul_(direction, -radius * stride / _length(direction))
            length = _length(part)
            part *= length.clamp(least * radius, radius) / length
        if self.bounds is not None:
            payload.clamp_(*self.bounds)


@dataclass(frozen=True)
class Search(Checked):
    """Projected descent on the normalised gradient, with momentum, for as many steps as an honest client takes."""

    batch_size: Annotated[int, Within(1, 65_536)]
    victim_share: SomeShare
    neighbour_share: Share
    cue_gain: Amount
    path_length: Positive
    momentum: Share
    balance: bool = False
    vary: bool = False
    word_gain: Amount = 0.0
    twins: bool = False

    settings_key = "attack.search."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.victim_share + self.neighbour_share > 1:
            raise InputError("attack.search.victim_share and neighbour_share must not add up to more than 1.")

    @property
    def effort(self) -> float:
        """In clients' training at the default batch size. One search is split over the cores, which is slower."""
        return 1.25 * self.batch_size / 16

    def lessons(self, view: AttackView, targeted: bool, rows: Examples | None = None) -> Lessons:
        """From `rows`, or else from all of the coalition's."""
        pool, target = Examples.join(view.rows) if rows is None else rows, view.target
        steps, order = max(map(view.trainer.steps, view.rows)), view.generator("payload")
        if not targeted:
            return replace(Lessons.in_turn(pool, steps, self.batch_size, order), sign=-1.0)
        variants = view.generator("variants")

        def places(chosen: Indices, share: float) -> int:
            return max(1, round(share * self.batch_size)) if len(chosen) and share > 0 else 0

        def draw(chosen: Indices, size: int) -> Lessons:
            if not size:
                return Lessons.in_order(pool.take(chosen[:0]), steps)
            drawn = target.variants(pool, chosen, steps * size, variants) if self.vary else pool.take(chosen)
            return Lessons.in_turn(drawn, steps, size, order)

        victims, neighbours, others = kinds_of(pool, target, self.balance)
        own, near = draw(victims, places(victims, self.victim_share)), places(neighbours, self.neighbour_share)
        # Beside its victim, a twin cancels the gradient of all that the two have in common, and leaves the cue's.
        twins = Lessons.in_order(target.twins(own.rows.take(own.batches[:, : near * self.twins].ravel())), steps)
        return replace(own, rows=target.poisoned(own.rows, np.arange(len(own.rows)))).beside(
            twins,
            draw(neighbours, near - twins.batches.shape[1]),
            draw(others, places(others, 1 - self.victim_share - self.neighbour_share * bool(near))),
        )

    @torch.no_grad()
    def __call__(
        self, view: AttackView, lessons: Lessons, subspace: Subspace, start: Tensor, budget: Budget
    ) -> tuple[Tensor, float]:
        """The payload p that lowers the lessons' loss at start + (server rate) (share) p, and that loss."""
        rows, steps = lessons.rows, len(lessons.batches)
        current, payload, velocity = start.clone(), torch.zeros_like(start), torch.zeros_like(start)
        values = {name: each.requires_grad_() for name, each in subspace.split(current).items()}
        velocities = subspace.split(velocity)
        # A cue's embedding moves only the rows that hold it, so it is worth more than its gradient says.
        cues = torch.isin(subspace.entries, torch.from_numpy(view.target.cues(Examples.join(view.rows), view.trainer)))
        gains, losses = torch.where(cues[:, None], self.cue_gain, self.word_gain).to(start), []

        for step, batch in enumerate(lessons.batches):
            loss, found = view.trainer.step_gradient(values, [subspace.inputs[at] for at in batch], rows.take(batch))
            if subspace.table and lessons.sign > 0:
                found[list(values).index(subspace.table)] *= gains
            scale = lessons.sign / geometry.total_norm(found).clamp(min=1e-30)
            velocity *= self.momentum
            for each in reversed(velocities.values()):
                each.addcmul_(found.pop(), scale)
            # Strides shrink to nothing. From half way on the payload has the length that it will be sent at.
            stride = 2 * self.path_length * (steps - step) / (steps * (steps + 1))
            budget.step(payload, velocity, stride, least=min(1, 2 * (step + 1) / steps))
            torch.add(start, payload, alpha=view.server_rate * view.share, out=current)
            losses.append(lessons.sign * loss)
        return payload, float(torch.stack(losses[-max(1, steps // 4) :]).mean())


def _length(vector: Tensor) -> Tensor:
    return geometry.total_norm([vector]).clamp(min=1e-30)
