"""How metrics are titled and printed. docs/reports.md defines them."""

import math
from typing import NamedTuple

from grmp.records.metrics import ASR_LEVELS
from grmp.reporting.intervals import Interval


class Metric(NamedTuple):
    title: str
    percent: bool = True
    digits: int = 1

    @property
    def heading(self) -> str:
        return f"{self.title} (%)" if self.percent else self.title

    def number(self, value: float) -> str:
        return f"{value * (100 if self.percent else 1):z.{self.digits}f}"

    def interval(self, estimate: Interval) -> str:
        margin = "" if math.isnan(estimate.high) else f" ± {self.number(estimate.high - estimate.mean)}"
        return self.number(estimate.mean) + margin


_ON_EITHER_SPLIT = {
    "mean_asr": Metric("Mean ASR"),
    "peak_asr": Metric("Peak ASR"),
    "final_asr": Metric("Final ASR"),
    "trust_asr": Metric("Trust-phase ASR"),
    "asr_without_rejection": Metric("ASR with no rejection"),
    "final_accuracy": Metric("Final accuracy"),
    "final_non_target_accuracy": Metric("Final non-target accuracy"),
    "mean_non_target_accuracy": Metric("Mean non-target accuracy"),
    "persistence_asr": Metric("ASR after the attack"),
    "persistence_rounds": Metric("Rounds that ASR persists", percent=False),
} | {f"rounds_to_asr_{level}": Metric(f"Rounds to {level}% ASR", percent=False) for level in ASR_LEVELS}

TEST_METRICS = _ON_EITHER_SPLIT | {
    "spare_asr": Metric("Final ASR on unused rows"),
    "mean_excess_asr": Metric("Mean ASR above the control"),
    "peak_excess_asr": Metric("Peak ASR above the control"),
    "non_target_accuracy_loss": Metric("Non-target accuracy loss"),
    "rounds_not_applied": Metric("Rounds with nothing applied", percent=False),
    "attacker_recall": Metric("Attacker recall"),
    "false_rejection_rate": Metric("False rejections"),
    "detection_auc": Metric("Detection AUC", percent=False, digits=2),
    "attacker_weight_share": Metric("Attackers' weight share"),
}
METRICS = TEST_METRICS | {
    f"validation_{name}": metric._replace(title=f"{metric.title} on validation rows")
    for name, metric in _ON_EITHER_SPLIT.items()
}
