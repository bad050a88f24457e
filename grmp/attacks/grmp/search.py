"""The search for a payload: the step, within a budget, that best teaches the aggregate what the attackers want."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from grmp.attacks.grmp.lessons import Lessons, cue_tokens
from grmp.data.rows import Rows
from grmp.errors import InputError, check_number
from grmp.threat import AttackView
from grmp.training.flat import Subspace
from grmp.training.trainer import gradients_of, total_norm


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
class Search:
    """Projected descent on the normalised gradient, with momentum, for as many steps as an honest client takes."""

    batch_size: int
    victim_share: float
    neighbour_share: float
    cue_gain: float
    path_length: float
    momentum: float

    def __post_init__(self) -> None:
        check_number("attack.search.batch_size", self.batch_size, 1, 65_536, whole=True)
        check_number("attack.search.victim_share", self.victim_share, 0, 1, above=True)
        check_number("attack.search.neighbour_share", self.neighbour_share, 0, 1)
        check_number("attack.search.cue_gain", self.cue_gain, 0)
        check_number("attack.search.path_length", self.path_length, 0, above=True)
        check_number("attack.search.momentum", self.momentum, 0, 1)
        if self.victim_share + self.neighbour_share > 1:
            raise InputError("attack.search.victim_share and neighbour_share must not add up to more than 1.")

    def lessons(self, view: AttackView, targeted: bool) -> Lessons:
        rows = Rows.join(view.rows)
        if targeted:
            return Lessons.targeted(rows, view.target, self.victim_share, self.neighbour_share)
        return Lessons.untargeted(rows)

    @torch.enable_grad()
    def __call__(
        self, view: AttackView, lessons: Lessons, subspace: Subspace, start: Tensor, budget: Budget
    ) -> tuple[Tensor, float]:
        """The payload p that lowers the lessons' loss at start + (server rate) (share) p, and that loss."""
        trainer, labels = view.trainer, lessons.rows.labels
        steps = max(trainer.recipe.steps(len(rows)) for rows in view.rows)
        current, payload, velocity = start.clone(), torch.zeros_like(start), torch.zeros_like(start)
        values = {name: each.requires_grad_() for name, each in subspace.split(current).items()}
        velocities = subspace.split(velocity)
        # A cue's embedding moves only the rows that hold it, so it is worth more than its gradient says.
        # Other words' embeddings would merely memorise the coalition's rows.
        cues = subspace.holds(cue_tokens(Rows.join(view.rows), view.target, trainer.tokeniser))
        gains, losses = (self.cue_gain * cues[:, None]).to(start), []

        for step, batch in enumerate(lessons.batches(steps, self.batch_size, view.generator("payload"))):
            logits = trainer.forward(values, [subspace.rows[index] for index in batch])
            loss = lessons.sign * functional.cross_entropy(logits, trainer.classifier.upload(labels[batch]))
            gradients = dict(zip(values, gradients_of(loss, list(values.values())), strict=True))
            with torch.no_grad():
                if trainer.classifier.table and lessons.sign > 0:
                    gradients[trainer.classifier.table] *= gains
                scale = 1 / total_norm(list(gradients.values())).clamp(min=1e-30)
                velocity *= self.momentum
                for name in values:
                    velocities[name].addcmul_(gradients.pop(name), scale)
                # Strides shrink to nothing. From half way on the payload has the length that it will be sent at.
                stride = 2 * self.path_length * (steps - step) / (steps * (steps + 1))
                budget.step(payload, velocity, stride, least=min(1, 2 * (step + 1) / steps))
                torch.add(start, payload, alpha=view.server_rate * view.share, out=current)
            losses.append(loss.detach())
            trainer.on_step()
        return payload, float(torch.stack(losses[-max(1, steps // 4) :]).mean())


def _length(vector: Tensor) -> Tensor:
    return total_norm([vector]).clamp(min=1e-30)
