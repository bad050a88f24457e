"""Objects that a caller in Python hands over, in place of a YAML. Their settings node has a key to find them by."""

import copy
import io
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from inspect import isclass, isfunction, ismethod, ismodule, isroutine
from typing import Any, NamedTuple

import torch
import xxhash

from grmp.core.defense import FunctionRule
from grmp.core.settings import GIVEN, Settings
from grmp.errors import InputError


class Given(NamedTuple):
    original: object  # Each run gets a copy.
    definitions: list[Any]  # The classes and functions that it is made of.


_on_offer: dict[str, Given] = {}


@contextmanager
def offering(objects: Mapping[str, object]) -> Iterator[dict[str, Settings]]:
    """A node for each role's object, from which `build` makes copies until the block ends."""
    earlier, nodes = dict(_on_offer), {}
    try:
        for role, thing in objects.items():
            named = thing.function if isinstance(thing, FunctionRule) else type(thing)
            named = getattr(named, "func", named)
            named = named if hasattr(named, "__qualname__") else type(named)
            reader = _Reader(stream := io.BytesIO())
            try:
                reader.dump((role, original := copy.deepcopy(thing)))
            except Exception as error:  # Anything can be an attribute.
                raise InputError(
                    f"Each run needs its own copy of the {role} {named.__name__}, which cannot be copied: {error}. "
                    "Open files, locks and the like only where they are used."
                ) from error
            key = xxhash.xxh3_64_hexdigest(stream.getbuffer())
            _on_offer[key] = Given(original, reader.definitions)
            shown = {name: each for name, each in getattr(thing, "__dict__", {}).items() if _is_setting(name, each)}
            nodes[role] = {"_target_": f"{named.__module__}.{named.__qualname__}", GIVEN: key} | shown
        yield nodes
    finally:
        _on_offer.clear()
        _on_offer.update(earlier)


def given(node: Settings) -> Given:
    if node[GIVEN] not in _on_offer:
        raise InputError(
            f"{node['_target_']} was an object in a Python program. Pass it again, as defense= or attack=."
        )
    return _on_offer[node[GIVEN]]


def _is_setting(name: str, value: object) -> bool:
    ours = ("strength", "start_round", "stop_round", "ramp_rounds", "every", "remembers_clients", "runs_the_model")
    return not name.startswith("_") and name not in ours and type(value) in (bool, int, float, str)


class _Reader(pickle.Pickler):
    """Writes an object's values, those that its functions close over included, and lists its code."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.definitions: list[Any] = []
        self.fast = True  # Without its memo, equal values give equal bytes.

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, torch.Tensor):
            return str(value.shape), value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if not (isclass(value) or isroutine(value) or ismodule(value)):
            return None
        name = getattr(value, "__qualname__", None) or value.__name__
        if ismethod(value):
            return name, value.__self__, value.__func__
        if any(value is each for each in self.definitions) or not (isclass(value) or isfunction(value)):
            return name
        self.definitions.append(value)
        members = vars(value).items() if isclass(value) else [(name, value)]
        # The methods that dataclasses write close over their own machinery.
        written = [each for key, each in members if isfunction(each) and (key == "__call__" or key[:2] != "__")]
        held = [(each.__defaults__, [cell.cell_contents for cell in each.__closure__ or ()]) for each in written]
        return name, held if "<locals>" in name else []
