"""Poisoning attacks and defenses in federated fine-tuning of language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grmp.api import aggregate, evaluate, replay, rounds, rule, run, table
    from grmp.core.attack import Attack, AttackView, Crafted
    from grmp.core.defense import Aggregation, Defense, RoundUpdates
    from grmp.core.task import Task
    from grmp.errors import InputError

__all__ = ["Aggregation", "Attack", "AttackView", "Crafted", "Defense", "InputError", "RoundUpdates", "Task"]
__all__ += ["aggregate", "evaluate", "replay", "rounds", "rule", "run", "table"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `grmp --help` should not pay.
    for home in ("errors", "core.attack", "core.defense", "core.task", "api") if name in __all__ else ():
        if hasattr(module := import_module(f"grmp.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'grmp' has no attribute {name!r}")
