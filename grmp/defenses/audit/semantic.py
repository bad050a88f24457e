"""The semantic audit: what each submitted model does on the server's own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.core.learner import Job
from grmp.core.randomness import derive_seed, numpy_generator
from grmp.core.settings import Amount, Positive
from grmp.defenses.audit.fingerprint import SIZE, fingerprint, reconstruction_errors
from grmp.defenses.audit.outcome import BROKEN, OutcomeCheck, culprits
from grmp.defenses.audit.probing import Behaviour, check_probing, contrast, probe
from grmp.defenses.audit.responses import ResponseCheck
from grmp.defenses.audit.verdict import HISTORY, Threshold, verdict
from grmp.defenses.weighting import median_of, shares
from grmp.errors import InputError

_MOST_PROBES = 200
_OWN_MODEL_ROWS = 64
_ENOUGH_TRUSTED = 8  # Until it trusts so many fingerprints, the server trains a model of its own each round.
_NO_ROWS = "The semantic audit needs a run whose server owns rows of two classes or more (data.server_size)."


@dataclass(frozen=True)
class Findings:
    errors: Tensor  # [k] reconstruction errors
    fingerprints: Tensor  # [k, SIZE]
    broadcast: Behaviour
    submitted: list[Behaviour]


@dataclass
class SemanticAudit(Defense):
    """Rejects a model whose fingerprint an autoencoder, trained on trusted ones, cannot reproduce.

    The rest are averaged by row count, less any that make that mean harmful. After section V-B of the GRMP
    paper; docs/audits.md has the details.
    """

    heat_weight: Amount
    record_text: bool
    threshold: Threshold
    outcome: OutcomeCheck
    response_floor: Positive = 4.0
    trusted: Tensor = field(default_factory=lambda: torch.empty(0, SIZE), init=False)
    _server: ServerView | None = field(default=None, init=False, repr=False)

    runs_the_model = True

    def prepare(self, server: ServerView) -> None:
        rows = server.rows.take(np.arange(min(len(server.rows), _MOST_PROBES)))
        if not len(rows) or (len(set(rows.labels)) < 2 and not server.trainer.writes):
            raise InputError(_NO_ROWS)
        self._server = replace(server, rows=rows)
        if not server.trainer.writes:
            check_probing(self._server)

    @property
    def server(self) -> ServerView:
        if self._server is None:
            raise InputError(_NO_ROWS)
        return self._server

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        return verdict(updates, *self.audit(updates, list(range(len(updates))), updates.sizes))

    def audit(self, updates: RoundUpdates, chosen: list[int], amounts: Tensor) -> tuple[Tensor, float, dict[str, Any]]:
        """Scores [n], 0 outside `chosen`; the threshold; and diagnostics. `amounts` [n] weigh the aggregate."""
        if self.server.trainer.writes:
            return self._audit_responses(updates, chosen)
        findings = self.examine(updates, [updates.deltas[index] for index in chosen])
        threshold, scores = self.threshold(findings.errors), amounts.new_zeros(len(updates))
        scores[chosen] = findings.errors
        self.outcome.note(findings.broadcast.logits, self._labels)

        def harm_of(rest: Tensor) -> float:
            return self.harm(updates, geometry.combine(shares(rest), updates.deltas))

        blamed = culprits(harm_of, amounts * (scores < threshold), chosen)
        for index, harm in blamed.items():
            scores[index] = harm * threshold
        # Only the better half is trusted, or an attacker could teach the autoencoder its poison bit by bit.
        better = (findings.errors <= median_of(findings.errors)) & (scores[chosen] < threshold)
        self.trusted = torch.cat([self.trusted, findings.fingerprints[better]])[-HISTORY:]

        ids = [updates.ids[index] for index in chosen]
        extremes = int(scores[chosen].argmin()), int(scores[chosen].argmax())
        shown = [(None, findings.broadcast), *((ids[index], findings.submitted[index]) for index in extremes)]
        diagnostics = {
            "audited": ids,
            "blamed_for_outcome": [updates.ids[index] for index in blamed],
            "heat_maps": contrast(self.server, shown, self.record_text),
        }
        return scores, threshold, diagnostics

    def _audit_responses(self, updates: RoundUpdates, chosen: list[int]) -> tuple[Tensor, float, dict[str, Any]]:
        """Scores are scaled so that the threshold's floor is `response_floor` deviations."""
        excess, phrases = ResponseCheck(self.server)(updates, chosen, self.record_text)
        scores = updates.sizes.new_zeros(len(updates))
        scores[chosen] = excess * self.threshold.floor / self.response_floor
        # By this round alone: while a model learns to write, honest scores fall several times over.
        threshold = self.threshold.over(scores[chosen])
        return scores, threshold, {"audited": [updates.ids[at] for at in chosen], "phrases": phrases}

    def examine(self, updates: RoundUpdates, deltas: Sequence[Tensor]) -> Findings:
        """What the autoencoder makes of `deltas` in the round of `updates`. Nothing is remembered of them."""
        rows, trainer, weights = self.server.rows, self.server.trainer, updates.broadcast
        assert weights is not None
        deltas, count = list(deltas), len(deltas)
        if len(self.trusted) < _ENOUGH_TRUSTED:
            key = updates.seed, "own model", updates.round
            sample = numpy_generator(*key).permutation(len(rows))[:_OWN_MODEL_ROWS]
            deltas.append(trainer.train(weights, [Job(rows.take(sample), derive_seed(*key))])[0])
        broadcast = probe(trainer, weights, rows)
        submitted = [probe(trainer, weights + each, rows) for each in deltas]
        prints = torch.stack([fingerprint(each, broadcast, self._labels, self.heat_weight) for each in submitted])
        errors = reconstruction_errors(prints[:count], torch.cat([self.trusted, prints[count:]]), updates.seed)
        finite = torch.stack([each.logits.isfinite().all() for each in submitted[:count]])
        return Findings(errors.where(finite, BROKEN).double(), prints[:count], broadcast, submitted[:count])

    def harm(self, updates: RoundUpdates, delta: Tensor) -> float:
        """How the outcome check judges the aggregate `delta` [d]: from 1 on it looks for culprits."""
        assert updates.broadcast is not None
        weights = updates.broadcast.add(delta, alpha=self.server.rate)
        return self.outcome.harm(self.server.trainer.predict(weights, self.server.rows), self._labels)

    @property
    def _labels(self) -> Tensor:
        return torch.from_numpy(self.server.rows.labels)

    def state_dict(self) -> dict[str, Any]:
        return {"trusted": self.trusted, "accepted": self.threshold.accepted, "best": self.outcome.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.trusted, self.threshold.accepted, self.outcome.best = state["trusted"], state["accepted"], state["best"]
