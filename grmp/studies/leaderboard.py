"""A folder of verdicts side by side: leaderboard.json, a page and a figure."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from grmp.errors import InputError
from grmp.reporting.discovery import without_folders
from grmp.reporting.leaderboard import draw_leaderboard, leaderboard_page, name_of, ranked
from grmp.reporting.page import PAGE
from grmp.runs.folders import write_text, writing

VERDICTS = "leaderboard.json"


class Leaderboard:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not self.verdicts() and (folder / PAGE).exists():
            raise InputError(f"{folder} holds a page that is no leaderboard. Choose another folder.")

    def verdicts(self) -> list[dict[str, Any]]:
        if not (path := self._folder / VERDICTS).exists():
            return []
        try:
            return ranked(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(f"Cannot read {path}, which should be a list of verdicts: {error!r}") from error

    def add(self, verdict: dict[str, Any]) -> Path:
        """In place of one for the same defense, setting and suite. Returns the page."""
        with writing(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".grmp-lock"):
            others = [each for each in self.verdicts() if _identity(each) != _identity(verdict)]
            verdicts = ranked([*others, _portable(verdict)])
            write_text(self._folder / VERDICTS, json.dumps(verdicts, indent=1, ensure_ascii=False) + "\n")
            with writing(self._folder):
                picture = draw_leaderboard(verdicts, self._folder / "leaderboard")
            write_text(self._folder / PAGE, leaderboard_page(verdicts, picture))
        return self._folder / PAGE


def _identity(verdict: dict[str, Any]) -> object:
    return name_of(verdict), *(verdict.get(key) for key in ("setting", "suite", "threat", "defense_settings"))


def _portable(value: Any) -> Any:
    """Without the folders of this machine's paths."""
    if isinstance(value, dict):
        return {key: _portable(each) for key, each in value.items()}
    return (
        list(map(_portable, value))
        if isinstance(value, list)
        else without_folders(value)
        if isinstance(value, str)
        else value
    )
