"""A run's settings, as typed objects. No dictionary of them travels further, but to be stored."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from grmp.core.attack import Attack
from grmp.core.building import build, construct, group, locate
from grmp.core.defense import Defense, FunctionRule
from grmp.core.examples import Examples
from grmp.core.schedule import Schedule
from grmp.core.settings import GIVEN, Amount, Checked, Settings, Whole
from grmp.core.task import Task
from grmp.errors import InputError
from grmp.federation.membership import Federation, Threat
from grmp.federation.privacy.sealed import Privacy
from grmp.federation.server import Server
from grmp.records import shipped
from grmp.records.settings import nodes
from grmp.runs.objective import objective_weights
from grmp.runs.plan import Policy
from grmp.training.cache import Cache, MemoryCache, UpdateCache
from grmp.training.recipe import Recipe

_OF_A_TASK = ("data", "model", "tuning", "target")  # Groups that a task gets if its constructor names them.


@dataclass(frozen=True)
class Caching(Checked):
    enabled: bool
    dir: str | None
    max_gb: Amount
    keep_own_data: bool

    settings_key = "cache."

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.dir, str | None):
            raise InputError(f"cache.dir must be a folder's path or null, not {self.dir!r}.")

    def open(self, *, public_data: bool, in_sweep: bool) -> Cache | None:
        """Updates reveal something of their rows, so those of a user's own data reach the disk only on request."""
        if self.enabled and (public_data or self.keep_own_data):
            return UpdateCache(Path(self.dir).expanduser() if self.dir else user_cache_path("grmp"), self.max_gb)
        return MemoryCache.of_this_process(self.max_gb) if self.enabled and in_sweep else None


@dataclass(frozen=True)
class RunSettings(Checked):
    """A choice with a `_target_` is a function that builds it anew, from its own settings and no others."""

    seed: Whole
    output_dir: str | None
    on_code_change: Policy
    device: str
    save_model: bool
    save_predictions: bool
    record_updates: Any  # True, false or a list of rounds.
    save_seconds: Amount
    dry_run: bool
    objective: dict[str, float]
    federation: Federation
    training: Recipe
    threat: Threat
    cache: Caching
    schedule: Schedule
    task: Callable[[], Task[Any]]
    partition: Callable[..., list[Examples]]
    attack: Callable[[], Attack] | None
    defense: Callable[[], Defense]
    server: Callable[..., Server]
    privacy: Callable[[], Privacy]
    logger: Callable[[], Any] | None
    shipped_defense: str | None  # Its settings as text, if no part of it is a user's own.

    @classmethod
    def of(cls, settings: Settings) -> "RunSettings":
        keys = "task", "partition", "attack", "defense", "server", "privacy", "logger"
        task, partition, attack, defense, server, privacy, logger = (group(key, settings.get(key)) for key in keys)
        timing = {each.name for each in fields(Schedule)}
        own = {key: value for key, value in attack.items() if key not in timing}
        if own.get("_target_") is None and (extra := own.keys() - {"_target_"}):
            raise InputError(f"attack=none has no setting {max(extra)}.")
        groups: Settings = {key: group(key, settings[key]) for key in _OF_A_TASK if key in settings}
        if "data" in groups:
            groups["data"] = partial(build, groups["data"])
        plain = {key: value for key, value in settings.items() if key not in ("names", *_OF_A_TASK)}
        for key in plain.keys() & {"schedule", "shipped_defense"}:
            raise InputError(f"Unknown setting {key}.")
        ours = all(shipped.revision(node["_target_"]) and GIVEN not in node for _, node in nodes({"defense": defense}))
        choices = {
            "objective": objective_weights(settings.get("objective")),
            "schedule": Schedule.of(attack),
            "task": partial(_subclass, Task, task, **groups),
            "partition": partial(build, partition),
            "attack": partial(_subclass, Attack, own) if own.get("_target_") else None,
            "defense": partial(_defense, defense),
            "server": _optional(Server, "server=sgd", server),
            "privacy": _optional(Privacy, "privacy=none", privacy),
            "shipped_defense": repr(defense) if ours else None,
            "logger": partial(build, logger) if logger.get("_target_") else None,
        }
        return construct(cls, plain | choices)


def for_its_task(settings: Settings, typed: Collection[str]) -> Settings:
    """Without the groups that the task does not take. `typed` are the keys on the command line."""
    name = group("task", settings.get("task")).get("_target_")
    unused = set(_OF_A_TASK) - inspect.signature(locate(name)).parameters.keys()
    for key in sorted(key for key in typed if key.partition(".")[0] in unused):
        raise InputError(f"The task {name} has no use for {key}. Its own settings stand under task.")
    names = {key: choice for key, choice in settings["names"].items() if key not in unused}
    return {key: value for key, value in settings.items() if key not in unused} | {"names": names}


def _defense(node: Settings) -> Any:
    """A function whose first parameter is no setting is the rule itself, and does not build one."""
    if GIVEN not in node and inspect.isfunction(target := locate(node.get("_target_"))):
        first = next(iter(inspect.signature(target).parameters.values()), None)
        if (
            first
            and first.name not in node
            and first.default is first.empty
            and first.kind <= first.POSITIONAL_OR_KEYWORD
        ):
            return FunctionRule(partial(target, **{key: each for key, each in node.items() if key != "_target_"}))
    return _subclass(Defense, node)


def _optional(kind: type, plain: str, node: Settings) -> Callable[..., Any]:
    """Without a `_target_`, it is `kind` itself."""
    if node.get("_target_") is None and (extra := node.keys() - {"_target_"}):
        raise InputError(f"{plain} has no setting {max(extra)}.")
    return partial(_subclass, kind, node) if node.get("_target_") else kind


def _subclass(kind: type, node: Settings, **extra: Any) -> Any:
    if not isinstance(built := build(node, **extra), kind):
        raise InputError(f"{node['_target_']} must be a subclass of grmp.{kind.__name__}.")
    return built
