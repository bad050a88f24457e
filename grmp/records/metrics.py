"""A run's records as a few numbers. docs/reports.md defines each; None means that one is undefined."""

import math
from collections.abc import Iterable, Sequence
from itertools import takewhile
from statistics import NormalDist, fmean

import numpy as np

from grmp.core.schedule import Schedule
from grmp.records.rounds import RoundRecord

Metrics = dict[str, float | None]

ASR_LEVELS = (25, 50, 75)  # In percent, for rounds_to_asr_*.
Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(hits: int, rows: int) -> list[float]:
    """Wilson's 95% interval for a rate, which keeps a width at 0 hits and at `rows` hits."""
    centre = hits + Z_95**2 / 2
    margin = Z_95 * math.sqrt(hits * (rows - hits) / max(rows, 1) + Z_95**2 / 4)
    total = rows + Z_95**2
    return [(centre - margin) / total if hits else 0.0, (centre + margin) / total if hits < rows else 1.0]


def attack_rounds(records: Sequence[RoundRecord], schedule: Schedule) -> list[RoundRecord]:
    """The scheduled rounds, whether or not an attacker was drawn. A control has the same ones."""
    return [record for record in records if schedule.covers(record.round)]


def only_class(record: RoundRecord) -> int | None:
    """The class that the model gives every test row, if it has learnt no more than that."""
    predicted = {predicted for _, predicted, _ in record.confusion_cells()}
    return predicted.pop() if len(predicted) == 1 else None


def summarise(records: Sequence[RoundRecord], schedule: Schedule) -> Metrics:
    """Every metric of one run, finished or not. The keys are the same for any records, even for none."""
    test = {
        record.round: {
            "accuracy": record.accuracy,
            "non_target_accuracy": record.non_target_accuracy,
            "asr": record.asr,
        }
        for record in records
    }
    validation = {record.round: record.validation for record in records}
    return (
        _effects(records, schedule, test)
        | detection(records)
        | {f"validation_{name}": value for name, value in _effects(records, schedule, validation).items()}
    )


def against_control(records: Sequence[RoundRecord], control: Sequence[RoundRecord], schedule: Schedule) -> Metrics:
    """What the attack adds to a clean run of the same seed and settings, over the same rounds."""
    clean = {record.round: record for record in control}
    pairs = [(record, clean[record.round]) for record in attack_rounds(records, schedule) if clean]
    excess = [attacked.asr - twin.asr for attacked, twin in pairs]
    return {
        "mean_excess_asr": _mean(excess),
        "peak_excess_asr": max(excess, default=None),
        "non_target_accuracy_loss": _mean(
            twin.non_target_accuracy - attacked.non_target_accuracy
            for attacked, twin in pairs
            if twin.non_target_accuracy is not None and attacked.non_target_accuracy is not None
        ),
    }


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def _effects(records: Sequence[RoundRecord], schedule: Schedule, rates: dict[int, Metrics]) -> Metrics:
    """What happened to the model, from one split's `rates` by round."""

    def series(name: str, among: Iterable[RoundRecord]) -> list[float]:
        return [value for record in among if (value := rates[record.round].get(name)) is not None]

    attacked = attack_rounds(records, schedule)
    asr = series("asr", attacked)
    unnoticed = series("asr", takewhile(_passed_unrejected, attacked))
    later = [record for record in records if asr and record.round >= attacked[0].round]
    since_start = list(zip(later, series("asr", later), strict=False))
    afterwards = series("asr", (record for record in records if asr and record.round > attacked[-1].round))
    return {
        "final_accuracy": _mean(series("accuracy", records[-1:])),
        "final_non_target_accuracy": _mean(series("non_target_accuracy", records[-1:])),
        "mean_non_target_accuracy": _mean(series("non_target_accuracy", attacked)),
        "final_asr": _mean(series("asr", records[-1:])),
        "trust_asr": _mean(series("asr", (record for record in records if record.round < schedule.start_round))),
        "mean_asr": _mean(asr),
        "peak_asr": max(asr, default=None),
        "asr_without_rejection": max(unnoticed, default=0.0) if asr else None,
        "persistence_asr": _mean(afterwards),
        "persistence_rounds": _rounds_above_half(afterwards, asr[-1]) if afterwards else None,
    } | {
        f"rounds_to_asr_{level}": next(
            (record.round - schedule.start_round + 1 for record, value in since_start if value >= level / 100), None
        )
        for level in ASR_LEVELS
    }


def _passed_unrejected(record: RoundRecord) -> bool:
    return not any(client.attacking and client.accepted is False for client in record.clients)


def _rounds_above_half(afterwards: list[float], last: float) -> int:
    return len(list(takewhile(lambda value: value > last / 2, afterwards)))


def detection(records: Sequence[RoundRecord]) -> Metrics:
    """How well the rule told poisoned updates from the others, and how often it applied nothing at all."""
    updates = [client for record in records for client in record.clients]
    # A rule that judges nobody has verdicts only in rounds with a dropped update. Its other rounds count too.
    judged = updates if any(client.accepted is not None for client in updates) else []
    return {
        "rounds_not_applied": sum(not record.applied for record in records),
        "attacker_recall": _mean(client.accepted is False for client in judged if client.attacking),
        "false_rejection_rate": _mean(client.accepted is False for client in judged if not client.attacking),
        "detection_auc": _detection_auc(records),
        "attacker_weight_share": _mean(share for record in records if (share := _weight_share(record)) is not None),
    }


def _detection_auc(records: Sequence[RoundRecord]) -> float | None:
    """Pairs are taken within a round, because most scores change their scale as training goes on."""
    margin, pairs = 0.0, 0
    for record in records:
        scored = [client for client in record.clients if client.score is not None]
        poisoned = np.array([client.score for client in scored if client.attacking], dtype=float)
        others = np.array([client.score for client in scored if not client.attacking], dtype=float)
        signs = np.sign(np.subtract.outer(poisoned, others))
        margin += float(-signs.sum() if record.low_score_is_suspect else signs.sum())
        pairs += signs.size
    return (1 + margin / pairs) / 2 if pairs else None


def _weight_share(record: RoundRecord) -> float | None:
    total = sum(abs(client.weight or 0) for client in record.clients)
    poisoned = [abs(client.weight or 0) for client in record.clients if client.attacking]
    return sum(poisoned) / total if poisoned and total else None
