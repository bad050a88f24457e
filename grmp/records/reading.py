"""A run's folder, read back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from grmp.errors import InputError
from grmp.records.rounds import RoundRecord
from grmp.records.upgrades import upgrade_run

CONFIG, ROUNDS, SUMMARY, FIGURES = "config.yaml", "rounds.jsonl", "summary.json", "figures"
PREDICTIONS = "predictions.csv"
SET_ASIDE = "set-aside"  # Within a run's folder: what earlier code made.


@dataclass(frozen=True)
class Run:
    """`summary["status"]` is running, stopped, failed or finished."""

    folder: Path
    config: dict[str, Any]
    records: list[RoundRecord]
    summary: dict[str, Any]


def read_run(folder: Path) -> Run:
    """Read a run of any version, finished or not. Nothing in the folder is executed or changed."""
    path = folder / CONFIG
    try:
        config = yaml.load(path.read_bytes(), yaml.CSafeLoader)
        summary = json.loads((path := folder / SUMMARY).read_bytes())
        lines = (path := folder / ROUNDS).read_text(encoding="utf-8-sig").splitlines()
        records = [RoundRecord.from_json(line) for line in lines if line.strip()]
    except (OSError, ValueError, TypeError, KeyError, AttributeError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    try:
        config, summary, records = upgrade_run(config, summary, records)
    except (TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{folder} is not a whole run of grmp ({error!r}).") from error
    return Run(folder, config, records, summary)
