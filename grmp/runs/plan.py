"""How a command's run, or a lab's, relates to the results that its folder holds."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from grmp.core.settings import Settings, check_setting
from grmp.errors import InputError
from grmp.records import SET_ASIDE
from grmp.records.code import FAULTY_CODE, UNKNOWN_CODE, Code
from grmp.records.settings import flatten, nodes, with_values
from grmp.records.upgrades import Summary, kept_values
from grmp.runs.fingerprints import code_of

Policy = Literal["refuse", "restart", "continue"]


class CodeChange:
    """The code of a folder's results, against today's. Another class at the same key is a matter of settings."""

    def __init__(self, folder: Path, stored: tuple[Settings, Code], today: tuple[Settings, Code]) -> None:
        targets = [{key: node["_target_"] for key, node in nodes(settings)} for settings, _ in (stored, today)]
        same = {key: target for key, target in targets[1].items() if targets[0].get(key) == target}
        self._folder, self._then, self._now = folder, stored[1], today[1]
        self._differing = {key: target for key, target in same.items() if self._then.get(key) != self._now[key]}
        self._unknown = [key for key in self._differing if self._then.get(key, UNKNOWN_CODE) == UNKNOWN_CODE]
        self._changed = [key for key in self._differing if key not in self._unknown]

    def restarts(self, policy: object) -> bool:
        """Whether the results are to be made again. Raises InputError if `policy` refuses the change."""
        check_setting("on_code_change", policy, Policy)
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


def _named(targets: dict[str, str], keys: Iterable[str]) -> str:
    return " and ".join(f"{key} ({targets[key]})" for key in keys)


@dataclass(frozen=True)
class Plan:
    stored: Settings  # As the folder is to store them.
    code: Code
    restart: bool = False
    change: CodeChange | None = None  # None where there is nothing to go on from.
    upgraded: Summary = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        settings: Settings,
        path: Path,
        earlier: tuple[Settings, Summary] | None,
        typed: Collection[str],
        in_sweep: bool,
    ) -> "Plan":
        """`typed` are the keys on the command line."""
        code = code_of(settings, as_imported=in_sweep)
        if earlier is None:
            return cls(settings, code)
        config, summary = earlier
        change = CodeChange(path, (config, summary["code"]), (settings, code))
        if change.restarts(settings.get("on_code_change")):
            return cls(settings, code, restart=True, notices=[f"The earlier results in {path} are set aside."])
        upgraded = summary.get("upgraded", {})
        kept = kept_values(settings, config, upgraded, typed)
        notices = [f"This run keeps {key}={value}, as the version that began it had." for key, value in kept.items()]
        if upgraded.get("shared_seed"):
            notices.append("This run was begun by a version of grmp that recorded no fingerprint of the code.")
        return cls(with_values(settings, kept), code, False, change, upgraded, notices + change.notices())

    @property
    def effective(self) -> Settings:
        """With what the earlier run found in its file, wherever the settings leave that to be found."""
        flat, reading = flatten(self.stored), self.upgraded.get("reading", {})
        return with_values(self.stored, {key: value for key, value in reading.items() if flat.get(key, "") is None})

    def code_fields(self, summary: Summary, rounds: int, *, going_on: bool) -> Summary:
        """What the summary is to say anew of the code, and of the code that made the `rounds` so far."""
        return (
            self.change.recorded(summary, rounds, going_on=going_on) if self.change and rounds else {"code": self.code}
        )
