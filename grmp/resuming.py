"""Going on from what a folder holds: with which settings, under which code, and from which state."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grmp.code_changes import CodeChange
from grmp.contracts import Stateful
from grmp.errors import InputError
from grmp.experiment import Experiment, set_up
from grmp.records import flatten
from grmp.records.code import Code, is_own
from grmp.records.settings import Settings, with_values
from grmp.records.upgrades import kept_values
from grmp.remembering import Watch, is_plain
from grmp.reporting import console
from grmp.storage import RunFolder, stored_run

_ROLES = ("attack", "defense")


@dataclass(frozen=True)
class Plan:
    """How a command's run relates to the folder that it is given."""

    settings: Settings
    code: Code
    restart: bool = False
    change: CodeChange | None = None  # None where there is nothing to go on from.
    upgraded: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, settings: Settings, code: Code, path: Path, typed: Collection[str]) -> "Plan":
        """`typed` are the keys on the command line."""
        if (earlier := stored_run(path)) is None:
            return cls(settings, code)
        change = CodeChange(path, (earlier.config, earlier.summary["code"]), (settings, code))
        if change.restarts(settings["on_code_change"]):
            return cls(settings, code, restart=True, notices=[f"The earlier results in {path} are set aside."])
        upgraded = earlier.summary.get("upgraded", {})
        kept = kept_values(settings, earlier.config, upgraded, typed)
        notices = [f"This run keeps {key}={value}, as the version that began it had." for key, value in kept.items()]
        if upgraded.get("shared_seed"):
            notices.append("This run was begun by a version of grmp that recorded no fingerprint of the code.")
        return cls(with_values(settings, kept), code, False, change, upgraded, notices + change.notices())

    def set_up(self, in_sweep: bool) -> Experiment:
        flat = flatten(self.settings)
        reading = {key: value for key, value in self.upgraded.get("reading", {}).items() if flat.get(key, "") is None}
        shared_seed = self.upgraded.get("shared_seed", False)
        return set_up(with_values(self.settings, reading), in_sweep=in_sweep, shared_seed=shared_seed)

    def code_fields(self, folder: RunFolder, *, going_on: bool) -> dict[str, Any]:
        """What the summary is to say anew of the code, and of the code that made the rounds so far."""
        if self.change and folder.records:
            return self.change.recorded(folder.summary, len(folder.records), going_on=going_on)
        return {"code": self.code}


class Checkpoints:
    """A simulation's state, with enough about a user's own objects to tell whether it is all of theirs."""

    def __init__(self, experiment: Experiment, code: Code) -> None:
        self.experiment, self._code = experiment, code
        own = [key for key in code if key.partition(".")[0] in _ROLES and is_own(code[key])]
        objects = {key: _attribute(experiment.simulation, key) for key in own}
        self._watch = Watch({key: each for key, each in objects.items() if each is not None})

    def state(self) -> dict[str, Any]:
        state = self.experiment.simulation.state_dict()
        unloadable = {role: None for role in _ROLES if not is_plain(state[role])}
        return state | unloadable | {"attributes": self._watch.changes()}

    def resume(self, folder: RunFolder, fresh: Callable[[], Experiment]) -> "Checkpoints":
        """Take up the folder's checkpoint. Where that leaves state behind, a `fresh` experiment earns it again."""
        simulation = self.experiment.simulation
        if not (state := folder.resume(simulation.trainer.device)):
            return self
        if not (lost := [f"the {role}'s state_dict" for role in _ROLES if state[role] is None]):
            simulation.load_state_dict(state)
            lost = self._watch.lost(state["attributes"]) if "attributes" in state else self._undeclared()
        if lost:
            console.say(f"The checkpoint cannot bring back {', '.join(lost)}, so the rounds so far are played again.")
            return Checkpoints(fresh(), self._code)._replay(folder, state, lost)
        console.say(f"Going on after round {simulation.rounds_done}.")
        return self

    def _undeclared(self) -> list[str]:
        """For a checkpoint that holds no hashes: the objects that could not have saved any state."""
        objects = self._watch.objects.items()
        silent = [key for key, each in objects if getattr(type(each), "state_dict", None) is Stateful.state_dict]
        return [f"what the {key} may remember" for key in silent]

    def _replay(self, folder: RunFolder, state: dict[str, Any], lost: list[str]) -> "Checkpoints":
        simulation, checked = self.experiment.simulation, "attributes" in state
        for record in folder.records:
            if simulation.step().timeless() != record.timeless() and checked:
                raise InputError(
                    f"Cannot go on in {folder.path}: round {record.round} came out otherwise when it was played again "
                    f"to recover {', '.join(lost)}. Start again in another output_dir. To make a run resumable, return "
                    "all that is remembered from state_dict(), as tensors, numbers and strings in dicts and lists."
                )
        if not checked:
            simulation.load_state_dict(state)
        return self


def _attribute(root: object, key: str) -> object:
    for name in key.split("."):
        root = getattr(root, name, None)
    return root
