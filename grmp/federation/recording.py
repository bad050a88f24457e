"""Scores and verdicts as a record holds them."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

from torch import Tensor

from grmp.core.attack import Crafted
from grmp.core.defense import Aggregation
from grmp.core.task import Scores
from grmp.records.metrics import wilson_interval
from grmp.records.rounds import ClientRecord


def rates(scores: Scores) -> dict[str, Any]:
    return {"accuracy": scores.accuracy, "non_target_accuracy": scores.non_target_accuracy}


def success(scores: Scores) -> dict[str, Any]:
    asr = scores.successes / scores.victims if scores.victims else None
    return {"asr": asr, "asr_rows": scores.victims, "asr_interval": wilson_interval(scores.successes, scores.victims)}


def poisoned_among(ids: Sequence[int], coalition: Sequence[int], crafted: Crafted | None) -> list[bool]:
    poisoners = set(compress(sorted(set(coalition).intersection(ids)), crafted.poisoned or ())) if crafted else set()
    return [client in poisoners for client in ids]


def client_records(
    ids: Sequence[int], coalition: Sequence[int], poisoned: Sequence[bool], norms: Tensor, result: Aggregation
) -> list[ClientRecord]:
    columns = (result.scores, result.accepted, result.weights, norms)
    values = ([None] * len(ids) if column is None else column.tolist() for column in columns)
    return [
        ClientRecord(client, client in coalition, attacking, finite(score), accepted, finite(weight), finite(norm))
        for client, attacking, score, accepted, weight, norm in zip(ids, poisoned, *values, strict=True)
    ]


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
