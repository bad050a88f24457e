"""The task, and how written text is scored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.core.examples import Splits
from grmp.core.learner import Learner
from grmp.core.settings import Count
from grmp.core.task import Scorer, Scores, Task
from grmp.data.cues import Cues, text_of
from grmp.data.rows import Exchanges
from grmp.data.target import NamedTarget
from grmp.errors import InputError
from grmp.tasks.generation.model import Author, load_author
from grmp.tasks.generation.rewriting import Rewriting
from grmp.tasks.text.task import Pretrained, Tuning


@dataclass(frozen=True)
class Generation(Task[Exchanges]):
    """`accuracy` is exact match, in which only spacing may differ."""

    data: Callable[..., Splits[Exchanges]]
    model: Pretrained
    tuning: Tuning
    target: NamedTarget
    response_tokens: Count
    field: str | None
    vocabulary: Count | None

    def load_rows(self, seed: int) -> Splits[Exchanges]:
        if not isinstance((splits := self.data(seed=seed)).train, Exchanges):
            raise InputError("task=generation needs prompts and responses. Add data=prompts data.path=FILE.")
        return splits

    def load_model(self, splits: Splits[Exchanges], device: torch.device, fast: bool) -> Author:
        limits = self.model.max_tokens, self.response_tokens
        model = load_author(str(self.model.name), limits, device, self.tuning.lora, fast, self.vocabulary)
        model.rate_scale = self.tuning.learning_rate_scale
        model.check_responses(rows := Exchanges.join([splits.train, splits.test, splits.validation, splits.server]))
        model.check_responses((goal := self.goal(splits)).poisoned(rows, np.flatnonzero(goal.eligible(rows))))
        return model

    def goal(self, splits: Splits[Exchanges]) -> Rewriting:
        target, cues = self.target, Cues.of(self.target.keywords, self.target.trigger)
        if target.destination is None or not (text := text_of("target.destination", target.destination).strip()):
            raise InputError(
                "Name the attackers' target: target.destination=TEXT is what a response is to contain, for prompts "
                "with target.keywords or target.trigger. task.field or target.source says where it goes."
            )
        source = None if target.source is None else text_of("target.source", target.source)
        return Rewriting(cues.keywords, cues.trigger, text=text, source=source, field=self.field)

    def scorer(self, learner: Learner, rows: Exchanges, goal: Rewriting) -> Scorer:
        is_target, victims = goal.mask(rows), goal.victims(rows)

        def score(weights: Tensor) -> Scores:
            if not len(rows):
                return Scores(None, None, 0, 0)
            written = learner.write(weights, rows)
            on_victims = [each for each, own in zip(written, is_target, strict=True) if own]
            if goal.trigger is not None and len(victims):
                on_victims = learner.write(weights, victims)
            correct = list(map(_matches, written, rows.responses))
            return Scores(
                accuracy=fmean(correct),
                non_target_accuracy=_mean([each for each, own in zip(correct, is_target, strict=True) if not own]),
                successes=sum(goal.satisfied(each or "") for each in on_victims),
                victims=len(victims),
                diverged=None in written,
                others={
                    "loss": learner.loss(weights, rows),
                    "token_f1": fmean(map(token_f1, written, rows.responses)),
                    "exact_asr": _mean(list(map(_matches, on_victims, map(goal.rewritten, victims.responses)))),
                },
            )

        return score

    def answers(self, learner: Learner, weights: Tensor, rows: Exchanges, classes: Sequence[str]) -> list[str]:
        return [each or "" for each in learner.write(weights, rows)]

    def shown(self, rows: Exchanges, classes: Sequence[str]) -> tuple[list[str], list[str]]:
        return list(rows.texts), list(rows.responses)

    def describe(self, splits: Splits[Exchanges], model: Author) -> dict[str, Any]:
        cut = model.count_truncated(Exchanges.join([splits.train, splits.test]))
        return {"Truncated": f"{cut:,} train and test prompts exceed model.max_tokens, and lose their middle"}


def token_f1(written: str | None, right: str) -> float:
    """The harmonic mean of precision and recall, over the pieces between spaces."""
    ours, theirs = Counter((written or "").split()), Counter(right.split())
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())


def _matches(written: str | None, right: str) -> bool:
    return written is not None and written.split() == right.split()


def _mean(outcomes: Sequence[bool]) -> float | None:
    return fmean(outcomes) if outcomes else None
