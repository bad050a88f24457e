"""A run's folder. The lab writes only into one that is empty, or that the same run was stopped in."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from grmp.core.building import build
from grmp.core.files import PARTIAL
from grmp.core.settings import Settings
from grmp.errors import InputError
from grmp.lab import figures, results, stages
from grmp.lab.stages import Outcome
from grmp.records import CONFIG, FIGURES, FORMAT, SET_ASIDE, SUMMARY
from grmp.records.settings import OPERATIONAL_KEYS
from grmp.records.upgrades import as_of_today, unrecorded_code, upgrade_settings, with_defaults
from grmp.reporting import style
from grmp.runs.folders import ELSEWHERE, set_aside, write_settings, write_summary, write_text, writing
from grmp.runs.plan import Plan

SUSPECTS, PER_CLASS, CURVES = "suspects.csv", "per_class", "poison_rate"
SWEEP_MARK = ".grmp-lab-sweep"  # Says whose folder this is, and is the lock that two commands take turns on.


def run_into(composed: Settings, folder: Path, sweep: Path | None = None, typed: Collection[str] = ()) -> float:
    """Run the three stages, unless `folder` holds their results already. Returns the recovered accuracy."""
    summary = read_summary(folder)
    earlier = (summary["settings"], summary) if summary else None
    plan = Plan.of(as_of_today(composed), folder, earlier, typed, sweep is not None)
    settings, samples = stages.LabSettings.of(plan.stored), build(plan.stored["data"])
    defining = {key: value for key, value in plan.stored.items() if key not in OPERATIONAL_KEYS}
    identity = {"format": FORMAT, "settings": defining, "fingerprint": samples.fingerprint}
    if sweep:
        _claim(sweep)
    if plan.change:
        if any(summary.get(key) != value for key, value in (identity | {"settings": with_defaults(defining)}).items()):
            raise InputError(f"{folder} already holds a run with other settings or data. {ELSEWHERE}")
        if fields := plan.code_fields(summary, 1, going_on=False):
            write_summary(folder, summary | fields)
        print(results.describe(summary), "", *plan.notices, sep="\n")
        print(f"This run is already in {folder}, which is left as it is.")
    else:
        if not plan.restart:
            _check_free(folder, defining)
        outcome = stages.run(settings, samples)
        summary = identity | outcome.summary | {"code": plan.code}
        print(results.describe(summary))
        _write(folder, replace(outcome, summary=summary), restart=plan.restart)
        print(f"\nWritten to {folder}")
    return float(summary["recovered"]["accuracy"])


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the finished lab run in `folder`, or nothing if it holds none."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    if not (isinstance(summary, dict) and {"settings", "fingerprint", "recovered"} <= summary.keys()):
        return {}
    settings, upgraded = upgrade_settings(summary["settings"], summary)
    return {"code": unrecorded_code(settings)} | summary | {"settings": settings, "upgraded": upgraded}


def _claim(sweep: Path) -> None:
    """Refuse a folder where the curves would replace someone's files."""
    if not (sweep / SWEEP_MARK).is_dir() and ((sweep / CONFIG).exists() or any(sweep.glob(f"{CURVES}.*"))):
        raise InputError(f"{sweep} already holds other results. {ELSEWHERE}")
    with writing(sweep):
        (sweep / SWEEP_MARK).mkdir(parents=True, exist_ok=True)


def _check_free(folder: Path, settings: Settings) -> None:
    """The settings are written first, so a folder that has them and no summary is this run's, stopped."""
    held = [path for path in folder.glob("*") if path.name != SET_ASIDE and path.suffix != PARTIAL]
    if read_summary(folder):
        raise InputError(f"{folder} already holds another run. {ELSEWHERE}")
    if folder.is_file() or (held and _stored_settings(folder) != with_defaults(settings)):
        raise InputError(f"{folder} already holds other files. {ELSEWHERE}")


def _write(folder: Path, outcome: Outcome, *, restart: bool) -> None:
    """The summary comes last, and marks the run as finished."""
    drawn, settings = figures.draw(outcome), outcome.summary["settings"]
    if restart:
        set_aside(folder, [SUSPECTS, FIGURES, *(path.name for path in folder.glob(f"{PER_CLASS}.*"))], SUMMARY)
    else:
        _check_free(folder, settings)  # Another run may have taken it meanwhile.
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        write_settings(folder, settings)
        # Spreadsheets need the byte order mark to take the file as UTF-8.
        write_text(folder / SUSPECTS, "\ufeff" + results.suspects_table(outcome).csv())
        results.per_class_table(outcome.summary).write(folder / PER_CLASS)
        for name, figure in drawn.items():
            style.save(figure, folder / FIGURES / name)
    write_summary(folder, outcome.summary)


def _stored_settings(folder: Path) -> Settings | None:
    try:
        return upgrade_settings(yaml.safe_load((folder / CONFIG).read_bytes()), {})[0]
    except (OSError, yaml.YAMLError, AttributeError, TypeError, KeyError):
        return None
