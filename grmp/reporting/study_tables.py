"""A report's tables: prose cells for reading, and the same numbers in full for CSV."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from grmp.reporting.conditions import Condition, Study
from grmp.reporting.metric_names import METRICS
from grmp.reporting.style import GENERATED_NOTE
from grmp.reporting.tables import Cell, Table

RESULTS = ("mean_asr", "peak_asr", "final_accuracy", "final_non_target_accuracy", "rounds_not_applied")
CONTROLLED = ("mean_excess_asr", "peak_excess_asr", "non_target_accuracy_loss")
DETECTION = ("attacker_recall", "false_rejection_rate", "detection_auc", "attacker_weight_share")
DYNAMICS = ("trust_asr", "asr_without_rejection", "rounds_to_asr_50", "persistence_asr", "spare_asr")
TOPICS = {"results": RESULTS, "against_control": CONTROLLED, "detection": DETECTION, "dynamics": DYNAMICS}

MISSING = "missing"
_STATE = ("state", "outside_guarantee", "some_rounds_not_applied")
LEGEND = (
    "Mean ± half the 95% t interval (seeds). (2 of 3): the metric is defined in two of three finished seeds. "
    "n/a: in none. †: outside the defense's guarantee. ‡: nothing was applied in some rounds. "
    "Failed and unfinished runs are in no mean."
)
MOST_COLUMNS = 40  # A search gives each run a defense of its own, and such a matrix would be nearly empty.


class Sheet(NamedTuple):
    title: str
    prose: Table
    numbers: Table


class Matrix(NamedTuple):
    """Conditions by (context, attack) and by defense. None where no run was found."""

    rows: list[tuple[str, str]]
    defenses: list[str]
    cells: list[list[Condition | None]]


def matrix_of(conditions: Iterable[Condition]) -> Matrix:
    by_label: dict[tuple[str, str, str], Condition] = {condition.label: condition for condition in conditions}
    rows = list(dict.fromkeys(label[:2] for label in by_label))
    defenses = list(dict.fromkeys(label[2] for label in by_label))
    return Matrix(rows, defenses, [[by_label.get((*row, defense)) for defense in defenses] for row in rows])


def cell_parts(condition: Condition | None, metric: str) -> tuple[str, str]:
    """A cell's value with its mark, and its count of seeds."""
    if condition is None:
        return MISSING, ""
    mark = condition.marks
    if not condition.finished:
        return condition.shortfall + mark, ""
    count, finished = len(condition.values(metric)), len(condition.finished)
    seeds = str(finished) if count in (0, finished) else f"{count} of {finished}"
    estimate = condition.estimate(metric)
    value = METRICS[metric].interval(estimate) if estimate else "n/a"
    return value + mark, f"({', '.join(filter(None, [seeds, condition.shortfall]))})"


def _prose(condition: Condition | None, metric: str) -> str:
    return " ".join(cell_parts(condition, metric)).strip()


def _numbers(condition: Condition | None, metric: str) -> list[Cell]:
    estimate = condition.estimate(metric) if condition else None
    bounds = [None if math.isnan(value) else value for value in estimate] if estimate else [None] * 3
    return [*bounds, len(condition.values(metric)) if condition else 0]


def _number_header(metric: str) -> list[str]:
    return [metric, f"{metric}_low", f"{metric}_high", f"{metric}_seeds"]


def _state(condition: Condition | None) -> list[Cell]:
    if condition is None:
        return [MISSING, None, None]
    return [condition.shortfall or "finished", condition.guarantee, condition.stalled]


def _has_context(study: Study) -> bool:
    return any(condition.label.context for condition in study.conditions)


def topic_sheet(study: Study, topic: str, metrics: Iterable[str]) -> Sheet:
    """A row for each condition and a column for each metric."""
    metrics, keys = list(metrics), study.dimensions.varying
    start = 0 if _has_context(study) else 1
    prose = Table(
        [*["Settings", "Attack", "Defense"][start:], *(METRICS[metric].heading for metric in metrics)],
        [[*each.label[start:], *(_prose(each, metric) for metric in metrics)] for each in study.conditions],
        LEGEND,
        labels=3 - start,
    )
    numbers = Table(
        [*keys, *_STATE, *(name for metric in metrics for name in _number_header(metric))],
        [
            [
                *(study.dimensions.cell(condition.settings, key) for key in keys),
                *_state(condition),
                *(number for metric in metrics for number in _numbers(condition, metric)),
            ]
            for condition in study.conditions
        ],
    )
    return Sheet(topic.replace("_", " ").capitalize(), prose, numbers)


def matrix_sheet(study: Study, matrix: Matrix, metric: str) -> Sheet:
    """Attacks against defenses, for one metric."""
    start = 0 if _has_context(study) else 1
    rows = list(zip(matrix.rows, matrix.cells, strict=True))
    prose = Table(
        [*["Settings", "Attack"][start:], *matrix.defenses],
        [[*row[start:], *(_prose(cell, metric) for cell in cells)] for row, cells in rows],
        f"{METRICS[metric].heading}. {LEGEND} {MISSING}: no run was found.",
        labels=2 - start,
    )
    numbers = Table(
        ["settings", "attack", "defense", *_STATE, *_number_header(metric)],
        [
            [*row, defense, *_state(cell), *_numbers(cell, metric)]
            for row, cells in rows
            for defense, cell in zip(matrix.defenses, cells, strict=True)
        ],
    )
    return Sheet(f"{METRICS[metric].heading}, attack by defense", prose, numbers)


def sheets(study: Study, metric: str) -> dict[str, Sheet]:
    """The tables by file name. Those whose metrics no run has are left out."""
    found = {}
    matrix = matrix_of(study.conditions)
    if len(matrix.defenses) <= MOST_COLUMNS:
        for name in dict.fromkeys([metric, *filter(study.has, ["mean_asr", "final_non_target_accuracy"])]):
            found[f"matrix_{name}"] = matrix_sheet(study, matrix, name)
    for topic, names in TOPICS.items():
        if metrics := [name for name in names if study.has(name) or name in RESULTS]:
            found[topic] = topic_sheet(study, topic, metrics)
    if study.generated:
        for name, sheet in found.items():
            prose = replace(sheet.prose, caption=f"{GENERATED_NOTE}. {sheet.prose.caption}")
            found[name] = sheet._replace(prose=prose)
    return found


def runs_table(study: Study) -> Table:
    """A row for each run, with every metric."""
    keys = study.dimensions.varying
    return Table(
        ["run", *keys, "seed", "status", "generated_data", *METRICS],
        [
            [
                trial.name,
                *(study.dimensions.cell(trial.settings, key) for key in keys),
                trial.seed,
                "duplicate" if trial.superseded else trial.status,
                trial.run.summary.get("data", {}).get("generated"),
                *(trial.metrics.get(metric) for metric in METRICS),
            ]
            for trial in study.trials
        ],
    )


def rounds_table(study: Study) -> Table:
    """A row for each recorded round of each run."""
    keys, trials = study.dimensions.varying, [trial for trial in study.trials if not trial.superseded]
    plain = ("round", "strength", "accuracy", "non_target_accuracy", "asr", "asr_rows", "applied")
    scores = list(dict.fromkeys(name for trial in trials for record in trial.run.records for name in record.scores))
    counts = ("poisoned", "poisoned_rejected", "honest", "honest_rejected")
    rows: list[list[Cell]] = []
    for trial in trials:
        named = [trial.name, *(study.dimensions.cell(trial.settings, key) for key in keys), trial.seed, trial.status]
        for record in trial.run.records:
            groups = [[each for each in record.clients if each.attacking == role] for role in (True, False)]
            judged = [
                count for group in groups for count in (len(group), sum(each.accepted is False for each in group))
            ]
            rates = [record.validation.get(name) for name in ("accuracy", "asr")]
            rows.append(
                [*named, *(getattr(record, name) for name in plain), *rates, *judged, *map(record.scores.get, scores)]
            )
    return Table(
        ["run", *keys, "seed", "status", *plain, "validation_accuracy", "validation_asr", *counts, *scores], rows
    )
