"""A run's folder. The lab writes only into one that is empty, or that the same run was stopped in."""

import json
from pathlib import Path
from typing import Any

import yaml

from grmp.code_changes import set_aside_folder
from grmp.errors import InputError
from grmp.files import PARTIAL, replacing
from grmp.lab import figures, report
from grmp.lab.experiment import Outcome
from grmp.records import CONFIG, FIGURES, SET_ASIDE, SUMMARY
from grmp.records.code import Code
from grmp.records.settings import Settings
from grmp.records.upgrades import unrecorded_code, upgrade_settings, with_defaults
from grmp.reporting import style

SUSPECTS, PER_CLASS = "suspects.csv", "per_class"
_ELSEWHERE = "Choose a new output_dir, or delete that one."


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


def check_same(folder: Path, summary: dict[str, Any], identity: dict[str, Any]) -> None:
    identity = identity | {"settings": with_defaults(identity["settings"])}
    if any(summary.get(key) != value for key, value in identity.items()):
        raise InputError(f"{folder} already holds a run with other settings or data. {_ELSEWHERE}")


def check_free(folder: Path, settings: Settings) -> None:
    """The settings are written first, so a folder that has them and no summary is this run's, stopped."""
    held = [path for path in folder.glob("*") if path.name != SET_ASIDE and path.suffix != PARTIAL]
    if read_summary(folder):
        raise InputError(f"{folder} already holds another run. {_ELSEWHERE}")
    if folder.is_file() or (held and _stored_settings(folder) != with_defaults(settings)):
        raise InputError(f"{folder} already holds other files. {_ELSEWHERE}")


def write(folder: Path, outcome: Outcome, code: Code, *, restart: bool = False) -> None:
    """Write all files of a run. The summary comes last, and marks the run as finished."""
    drawn, settings = figures.draw(outcome), outcome.summary["settings"]
    if restart:
        aside = set_aside_folder(folder)
        for path in (*folder.glob(f"{PER_CLASS}.*"), *(folder / name for name in (SUSPECTS, FIGURES, SUMMARY, CONFIG))):
            if path.exists():
                path.rename(aside / path.name)
    else:
        check_free(folder, settings)  # Another run may have taken it meanwhile.
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / CONFIG) as file:
        yaml.safe_dump(settings, file, sort_keys=False, allow_unicode=True, encoding="utf-8")
    # Spreadsheets need the byte order mark to take the file as UTF-8.
    (folder / SUSPECTS).write_text(report.suspects_table(outcome).csv(), encoding="utf-8-sig", newline="")
    report.per_class_table(outcome.summary).write(folder / PER_CLASS)
    for name, figure in drawn.items():
        style.save(figure, folder / FIGURES / name)
    write_summary(folder, outcome.summary | {"code": code})


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    with replacing(folder / SUMMARY) as file:
        file.write(f"{json.dumps(summary, indent=1)}\n".encode())


def _stored_settings(folder: Path) -> Settings | None:
    try:
        return upgrade_settings(yaml.safe_load((folder / CONFIG).read_bytes()), {})[0]
    except (OSError, yaml.YAMLError, AttributeError, TypeError, KeyError):
        return None
