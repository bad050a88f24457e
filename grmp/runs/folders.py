"""What the folders of runs and of the lab share: whole files, and results that are set aside."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import yaml
from safetensors import SafetensorError

from grmp.core.files import replacing
from grmp.core.settings import Settings
from grmp.errors import InputError
from grmp.records.reading import CONFIG, SET_ASIDE, SUMMARY
from grmp.records.upgrades import Summary

RUNS = Path("results", "runs")
ELSEWHERE = "Choose another output_dir."


def folder_or(given: object, default: Path) -> Path:
    if given is None:
        return default
    if given == "" or not isinstance(given, str | int | float):
        raise InputError(f"output_dir must be a folder's path or null, not {given!r}.")
    return Path(str(given)).expanduser()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk into a message. torch and safetensors report one in errors of their own."""
    try:
        yield
    except (OSError, RuntimeError, SafetensorError) as error:
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise InputError(
            f"Cannot write {path}: {cause}. What was saved so far is intact. "
            "If the disk is full, free some space. Otherwise choose another output_dir."
        ) from error


def write_text(path: Path, text: str) -> None:
    with writing(path), replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_settings(folder: Path, settings: Settings) -> None:
    write_text(folder / CONFIG, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))


def write_summary(folder: Path, summary: Summary) -> None:
    write_text(folder / SUMMARY, json.dumps(summary, indent=2, allow_nan=False, ensure_ascii=False) + "\n")


def set_aside(folder: Path, moved: Iterable[str], marker: str) -> None:
    """Into a new folder that reports pass over. The `marker` of results goes last, so a kill loses nothing."""
    with writing(folder):
        aside = next(path for number in count(1) if not (path := folder / SET_ASIDE / str(number)).exists())
        aside.mkdir(parents=True)
        for name in (name for name in (CONFIG, SUMMARY, marker) if (folder / name).exists()):
            shutil.copyfile(folder / name, aside / name)
        for name in (name for name in moved if (folder / name).exists()):
            (folder / name).rename(aside / name)
        (folder / marker).unlink()
