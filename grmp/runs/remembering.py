"""Finds state that a user's attack or defense keeps, and that its `state_dict` would not bring back."""

import io
import pickle
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator, Mapping
from inspect import isclass, ismodule, isroutine
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from grmp.core.examples import Examples
from grmp.core.learner import Learner

_UNREADABLE = "?"
_DATA = (int, float, str, list, dict, set, deque, Tensor, np.ndarray, np.random.Generator, torch.Generator)
_PLAIN = (type(None), bool, int, float, complex, str, bytes, Tensor, torch.nn.Parameter, torch.Size, torch.dtype)


class Watch:
    """Hashes of the attributes of some objects, and of the variables of their classes and modules."""

    def __init__(self, objects: Mapping[str, object]) -> None:
        self.objects = objects
        self._at_first = self._hashes()

    def changes(self) -> dict[str, str]:
        """The hash of each attribute that is not as it was at first, or may not be."""
        hashes = self._hashes().items()
        return {name: each for name, each in hashes if each != self._at_first.get(name) or each == _UNREADABLE}

    def lost(self, changes: Mapping[str, str]) -> list[str]:
        """The attributes that are not as they were when `changes` was taken."""
        now = self._hashes()
        return [name for name, each in changes.items() if each != now.get(name) or each == _UNREADABLE]

    def _hashes(self) -> dict[str, str]:
        return {f"{key}.{name}": hash_of(value) for key, each in self.objects.items() for name, value in _state(each)}


def is_plain(state: object) -> bool:
    """Whether a checkpoint, which is loaded as data alone, could give `state` back."""
    if isinstance(state, dict) and type(state) in (dict, OrderedDict, Counter):
        return all(map(is_plain, [*state, *state.values()]))
    if isinstance(state, list | tuple | set) and type(state) in (list, tuple, set):
        return all(map(is_plain, state))
    return type(state) in _PLAIN


def _state(thing: object) -> Iterator[tuple[str, object]]:
    module = type(thing).__module__
    # A script's variables are mostly those of the lines that start runs.
    for holder in (type(thing),) if module == "__main__" else (sys.modules.get(module), type(thing)):
        variables = getattr(holder, "__dict__", {}).items()
        yield from ((name, each) for name, each in variables if isinstance(each, _DATA) and not name.startswith("__"))
    yield from getattr(thing, "__dict__", {}).items()
    yield from ((name, getattr(thing, name, None)) for name in getattr(thing, "__slots__", ()))


class _Hasher(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, Tensor):
            return xxhash.xxh3_64_hexdigest(value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        if isinstance(value, Learner | Examples) or isclass(value) or isroutine(value) or ismodule(value):
            return "given"
        return None


def hash_of(value: object) -> str:
    hasher = _Hasher(stream := io.BytesIO())
    hasher.fast = True  # Without its memo, equal values give equal bytes.
    try:
        hasher.dump(value)
    except Exception:  # Anything can be an attribute.
        return _UNREADABLE
    return xxhash.xxh3_64_hexdigest(stream.getbuffer())
