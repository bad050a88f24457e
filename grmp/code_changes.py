"""What happens when a folder holds results of other code than a command would run."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from grmp.errors import InputError, check_choice
from grmp.records import SET_ASIDE
from grmp.records.code import FAULTY_CODE, UNKNOWN_CODE, Code
from grmp.records.settings import Settings, nodes
from grmp.records.upgrades import Summary

POLICIES = ("refuse", "restart", "continue")


class CodeChange:
    """The code of a folder's results, against today's. Another class at the same key is a matter of settings."""

    def __init__(self, folder: Path, stored: tuple[Settings, Code], today: tuple[Settings, Code]) -> None:
        targets = [{key: node["_target_"] for key, node in nodes(settings)} for settings, _ in (stored, today)]
        same = {key: target for key, target in targets[1].items() if targets[0].get(key) == target}
        self._folder, self._then, self._now = folder, stored[1], today[1]
        self._differing = {key: target for key, target in same.items() if self._then.get(key) != self._now[key]}
        self._unknown = [key for key in self._differing if self._then.get(key, UNKNOWN_CODE) == UNKNOWN_CODE]
        self._changed = [key for key in self._differing if key not in self._unknown]

    def restarts(self, policy: str) -> bool:
        """Whether the results are to be made again. Raises InputError if `policy` refuses the change."""
        check_choice("on_code_change", policy, POLICIES)
        if policy == "refuse" and any(self._then[key] != FAULTY_CODE for key in self._changed):
            raise InputError(
                f"{self._what()} since the results in {self._folder} were made. Choose another output_dir, or add\n"
                f"  on_code_change=restart   to start again, with those results moved to {SET_ASIDE}/\n"
                "  on_code_change=continue  to keep them and go on, which is recorded"
            )
        return policy == "restart" and bool(self._differing)

    def notices(self) -> list[str]:
        """For results that are kept."""
        notices = [f"{self._what()}. The results so far are those of the earlier code."] if self._changed else []
        if self._unknown:
            notices.append(
                f"{self._folder} has no fingerprint of the code of {_named(self._differing, self._unknown)}, which is "
                "taken to be as it is now. If you have edited it since, add on_code_change=restart."
            )
        return notices

    def recorded(self, summary: Summary, rounds: int, *, going_on: bool) -> Summary:
        """What changes in `summary`: today's code takes over if it goes on, or where the stored is unknown."""
        code = self._now if going_on else summary["code"] | {key: self._now[key] for key in self._unknown}
        if code == summary["code"]:
            return {}
        era = {"until_round": rounds, "code": summary["code"]}
        return {"code": code, "earlier_code": [*summary.get("earlier_code", []), era]}

    def _what(self) -> str:
        pairs = [(self._then[key], self._now[key]) for key in self._changed]
        parts = {name for then, now in pairs for name in then | now if then.get(name) != now.get(name)}
        places = ", ".join(sorted("grmp itself" if name == "revision" else name for name in parts))
        return f"The code of {_named(self._differing, self._changed)} has changed in {places}"


def set_aside_folder(folder: Path) -> Path:
    """A new folder within `folder`, which reports pass over."""
    path = next(path for number in count(1) if not (path := folder / SET_ASIDE / str(number)).exists())
    path.mkdir(parents=True)
    return path


def _named(targets: dict[str, str], keys: Iterable[str]) -> str:
    return " and ".join(f"{key} ({targets[key]})" for key in keys)
