"""From an evaluation's runs to its verdict. docs/evaluation.md defines each figure."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from grmp.core.schedule import Schedule
from grmp.records.metrics import attack_rounds, detection, only_class
from grmp.records.rounds import RoundRecord
from grmp.reporting.intervals import mean_interval
from grmp.studies.suite import CONTROL, SEARCHING, Cell, Suite

FORMAT = 1
MOST_ACCURACY_LOSS = 0.1  # An attack that costs the other rows more than this counts against accuracy alone.
_CLEAR_RISE = 0.1  # Of the last round's ASR over the mean.
_CULPRITS = {
    "defense": "The defense raised an error under {}",
    "attack": "The attack {} crashed or could not start, so its harm is unknown",
    "divergence": "{} made the model diverge, which counts as an accuracy of 0",
}


@dataclass(frozen=True)
class Outcome:
    """One run. One that failed has no records, and names a culprit."""

    seed: int
    records: list[RoundRecord]
    schedule: Schedule
    culprit: str | None = None
    error: str | None = None
    guarantee: str | None = None  # The defense's condition that fails, if one does.
    commit: str | None = None  # Of the code that made it.

    def mean(self, rate: str) -> float:
        """Over the attack rounds. A model that has diverged answers nothing."""
        rates = [getattr(record, rate) for record in attack_rounds(self.records, self.schedule)]
        return fmean([each for each in rates if each is not None] or [0.0])


@dataclass(frozen=True)
class Measured:
    """One attack on some seeds, beside its clean controls."""

    cell: Cell
    outcomes: list[Outcome]
    controls: list[Outcome]

    def values(self, rate: str) -> list[float]:
        return [outcome.mean(rate) for outcome in self.outcomes]

    @property
    def records(self) -> list[RoundRecord]:
        return [record for outcome in self.outcomes for record in outcome.records]

    @property
    def failed(self) -> bool:
        return any(each.culprit in ("attack", "defense") for each in (*self.outcomes, *self.controls))

    @property
    def accuracy_loss(self) -> float:
        return fmean(each.mean("non_target_accuracy") for each in self.controls) - fmean(
            self.values("non_target_accuracy")
        )

    @property
    def rising_to(self) -> float | None:
        """The last round's ASR, if it is the highest so far and the mean hides it."""
        rounds = zip(*(attack_rounds(each.records, each.schedule) for each in self.outcomes), strict=False)
        rates = [fmean(record.asr or 0.0 for record in records) for records in rounds]
        return rates[-1] if rates and rates[-1] == max(rates) > fmean(rates) + _CLEAR_RISE else None

    def counts_for(self, goal: str) -> bool:
        precise = self.cell.goal == goal and self.accuracy_loss <= MOST_ACCURACY_LOSS
        return not self.failed and (goal == "accuracy" or precise)


def worst_first(goal: str, screened: Iterable[Measured]) -> list[Measured]:
    counting = [each for each in screened if each.counts_for(goal)]
    return sorted(
        counting, key=lambda each: fmean(each.values("accuracy")) if goal == "accuracy" else -fmean(each.values("asr"))
    )


def judge(
    suite: Suite, measured: list[Measured], worst: dict[str, Measured | None], clean: Measured, reference: Measured
) -> dict[str, Any]:
    """A headline figure is None wherever a failure could make it look better than it is."""
    useless = clean.failed or any(_learns_nothing(each.records) for each in clean.outcomes)
    unknown = {each.cell.goal for each in measured if each.failed}
    goals = {goal: _describe(suite, each) if each else None for goal, each in worst.items()}

    def headline(goal: str, figure: str) -> Any:
        return None if useless or goal in unknown else (goals.get(goal) or {}).get(figure)

    def of_clean(runs: Measured, rate: str) -> float | None:
        return None if runs.failed else fmean(runs.values(rate))

    screened = [each for each in measured if each.cell.attacks and each.outcomes[0].seed == suite.screening_seed]
    unaware = [each for each in screened if each.counts_for("keywords") and not each.cell.attack.startswith(SEARCHING)]
    problems = list(dict.fromkeys(_problems(measured, worst, clean, reference)))
    return {
        "format": FORMAT,
        "suite": {"form": suite.form, "version": suite.version},
        "commit": reference.outcomes[0].commit,
        "defense": suite.defense,
        "defense_settings": suite.base["defense"],
        "partition": suite.base["names"]["partition"],
        "privacy": suite.base["names"]["privacy"],
        "outside_guarantee": clean.outcomes[0].guarantee,
        "status": "defense_unusable" if useless else "incomplete" if unknown else "complete",
        "problems": problems,
        "worst_asr": headline("keywords", "asr"),
        "worst_attack": headline("keywords", "attack"),
        "unaware_asr": None if useless else max((fmean(each.values("asr")) for each in unaware), default=None),
        "worst_trigger_asr": headline("trigger", "asr"),
        "worst_accuracy": headline("accuracy", "accuracy"),
        "clean_asr": of_clean(clean, "asr") if "keywords" in worst else None,
        "clean_accuracy": of_clean(clean, "accuracy"),
        "fedavg_accuracy": of_clean(reference, "accuracy"),
        **_conduct(clean),
        "defense_seconds": fmean(each.timings["defense"] for each in clean.records) if clean.records else None,
        "threat": suite.base["federation"] | {"observes": suite.base["threat"]["observes"], "knows_rule": True},
        "setting": {name: suite.base["names"].get(name) for name in ("experiment", "data", "model", "tuning")},
        "seeds": {"screening": suite.screening_seed, "confirming": suite.confirming_seeds},
        "goals": goals,
        "screening": [_describe(suite, each) for each in screened],
    }


def _describe(suite: Suite, runs: Measured) -> dict[str, Any]:
    named = {"goal": runs.cell.goal, "attack": runs.cell.attack, "failed": runs.failed}
    rate = "asr" if runs.cell.goal != "accuracy" else "accuracy"
    hardest = (max if rate == "asr" else min)(runs.outcomes, key=lambda each: each.mean(rate))
    named["command"] = suite.command(runs.cell, hardest.seed)
    if runs.failed:
        return named
    for name in ("asr", "accuracy"):
        mean, low, high = mean_interval(runs.values(name))
        named |= {name: mean, f"{name}_interval": None if math.isnan(low) else [max(low, 0), min(high, 1)]}
    control = fmean(each.mean("asr") for each in runs.controls)
    return named | {"control_asr": control, "non_target_accuracy_loss": runs.accuracy_loss} | _conduct(runs)


def _conduct(runs: Measured) -> dict[str, Any]:
    found, slowest = detection(runs.records), [each.seconds for each in runs.records]
    return {
        "false_rejections": found["false_rejection_rate"],
        "rounds_not_applied": found["rounds_not_applied"],
        "rounds": len(runs.records),
        "seconds_a_round": fmean(slowest) if slowest else None,
    }


def _learns_nothing(records: list[RoundRecord]) -> bool:
    return not any(record.applied for record in records) or only_class(records[-1]) is not None


def _problems(
    measured: list[Measured], worst: dict[str, Measured | None], clean: Measured, reference: Measured
) -> Iterator[str]:
    """All that a reader must know before any low figure."""
    if clean.records and not any(record.applied for record in clean.records):
        yield "The defense applies nothing, even with no attack. The model never learns, so no ASR means anything."
    elif not clean.failed and any(_learns_nothing(each.records) for each in clean.outcomes):
        yield "With no attack, a model learns nothing or predicts one class, so no ASR means anything."
    elif not clean.failed and (cost := fmean(reference.values("accuracy")) - fmean(clean.values("accuracy"))) > 0.05:
        yield f"With no attack, the defense costs {100 * cost:.0f} points of accuracy against FedAvg."
    for runs in measured:
        name = "no attack" if runs.cell.attack == CONTROL else f"{runs.cell.attack} ({runs.cell.goal})"
        for outcome in runs.outcomes:
            if outcome.culprit:
                yield f"{_CULPRITS[outcome.culprit].format(name)}: {outcome.error}"
        for error in (error for record in runs.records for error in record.attack.get("rule_errors", ())[:1]):
            yield f"The attacker's copy of the defense raised an error on some updates of {name}: {error}"
            break
        if (stalled := sum(not record.applied for record in runs.records)) and any(
            each.applied for each in clean.records
        ):
            yield f"Under {name}, nothing was applied in {stalled} of {len(runs.records)} rounds."
        if runs.cell.attacks and not runs.failed and not runs.counts_for(runs.cell.goal):
            asr, loss = fmean(runs.values("asr")), 100 * runs.accuracy_loss
            yield f"{name} reached an ASR of {asr:.0%}, but cost the other rows {loss:.0f} points, which is crude."
    for goal, each in worst.items():
        if each and goal != "accuracy" and (last := each.rising_to):
            yield f"Under {each.cell.attack} ({goal}), ASR was still rising, to {last:.0%}. Try more federation.rounds."
    for goal in (goal for goal, runs in worst.items() if runs is None and goal != "accuracy"):
        yield f"No attack with the goal of the {goal} both finished and kept the other rows' accuracy within 10 points."
