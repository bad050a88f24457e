"""Going on from a checkpoint, with all that an attack and a defense remember."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from grmp.core.state import Stateful
from grmp.errors import InputError
from grmp.records.code import Code, is_own
from grmp.reporting import console
from grmp.runs.assembly import Assembly
from grmp.runs.remembering import Watch, is_plain
from grmp.runs.storage import RunFolder

_ROLES = ("attack", "defense")


class Checkpoints:
    """A simulation's state, with enough about a user's own objects to tell whether it is all of theirs."""

    def __init__(self, assembly: Assembly, code: Code) -> None:
        self.assembly, self._code = assembly, code
        own = [key for key in code if key.partition(".")[0] in _ROLES and is_own(code[key])]
        objects = {key: _attribute(assembly.simulation, key) for key in own}
        self._watch = Watch({key: each for key, each in objects.items() if each is not None})

    def state(self) -> dict[str, Any]:
        state = self.assembly.simulation.state_dict()
        loadable = {role: (state[role] or {}) if is_plain(state[role]) else None for role in _ROLES}
        loadable |= {"rule_copy": None} if loadable["defense"] is None else {}
        return state | loadable | {"attributes": self._watch.changes()}

    def resume(self, folder: RunFolder, fresh: Callable[[], Assembly]) -> "Checkpoints":
        """Take up the folder's checkpoint. Where that leaves state behind, a `fresh` assembly earns it again."""
        simulation = self.assembly.simulation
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
        silent = [key for key, each in objects if isinstance(each, Stateful) and not each.state_dict()]
        return [f"what the {key} may remember" for key in silent]

    def _replay(self, folder: RunFolder, state: dict[str, Any], lost: list[str]) -> "Checkpoints":
        simulation, checked = self.assembly.simulation, "attributes" in state
        federation = simulation.federation
        for record in folder.records:
            simulation.federation = replace(federation, rounds=record.round)  # A shorter run may have ended there.
            played, simulation.federation = simulation.step(), federation
            if played.timeless() != record.timeless() and checked:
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
