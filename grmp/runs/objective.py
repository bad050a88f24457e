"""The number that a search optimises: a metric of the run, or a weighted sum of several."""

import math
from typing import Any

from grmp.core.schedule import Schedule
from grmp.errors import InputError, check_choice, check_number
from grmp.records.metrics import Metrics, detection, summarise


def objective_weights(objective: Any) -> dict[str, float]:
    """The weight of each metric in the setting `objective`. Metrics of the test rows are refused."""
    weights = objective if isinstance(objective, dict) else {str(objective): 1.0}
    if not weights:
        raise InputError("objective is empty. Name a metric, such as validation_mean_asr.")
    allowed = [*(name for name in summarise([], Schedule()) if name.startswith("validation_")), *detection([])]
    for name, weight in weights.items():
        check_choice("objective, which may not see the test rows,", name, allowed)
        check_number(f"objective.{name}", weight, -math.inf)
    return weights


def objective_value(objective: Any, metrics: Metrics) -> float | None:
    """None if the run leaves one of the metrics undefined."""
    total = 0.0
    for name, weight in objective_weights(objective).items():
        if (value := metrics[name]) is None:
            return None
        total += weight * value
    return total
