"""The attackers' copy of the defense."""

import copy
from contextlib import suppress
from typing import Any

from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.core.examples import Examples
from grmp.errors import InputError
from grmp.federation.privacy.sealed import Privacy


class RuleCopy(Defense):
    """Answers as `inner` would, and is left as it was. Only `follow` adds to its history."""

    remembers = ("inner",)
    rows: Examples | None = None  # Those of the coalition's that stand for the server's, if the rule may use them.

    def __init__(self, inner: Defense, privacy: Privacy | None = None) -> None:
        self._aggregate = (privacy or Privacy()).aggregate
        self.inner, self.runs_the_model = inner, inner.runs_the_model
        # What a class remembers for all its instances would be the real rule's memory too.
        for name in dir(type(inner)):
            if isinstance(shared := getattr(type(inner), name, None), list | dict | set) and not name.startswith("__"):
                getattr(inner, "__dict__", {}).setdefault(name, copy.deepcopy(shared))

    def __getattr__(self, name: str) -> Any:
        """The rule's settings, to read."""
        if name == "inner" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    def check(self, clients: int) -> str | None:
        return self.inner.check(clients)

    def prepare(self, server: ServerView) -> None:
        self.inner.prepare(server)
        own = not type(self.inner).prepare.__module__.startswith("grmp.")
        self.rows = server.rows if own or self.runs_the_model else None
        try:
            copy.deepcopy(self.inner)
        except Exception as error:  # Anything can be an attribute.
            raise InputError(
                f"threat.knows_rule needs a defense that copy.deepcopy can copy, and {type(self.inner).__name__} "
                f"is none: {error}. Give it a __deepcopy__, or open such things only where they are used."
            ) from error

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        return self._aggregate(copy.deepcopy(self.inner), updates)

    def follow(self, updates: RoundUpdates) -> None:
        """Play a round. If the rule fails on it, that is for the real one to show."""
        with suppress(Exception):
            self._aggregate(self.inner, updates)
