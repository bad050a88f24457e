"""Hydra, for callers in Python: overrides to plain, resolved settings."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from importlib import resources
from pathlib import Path
from typing import cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from grmp.core.schedule import Schedule
from grmp.core.settings import Settings
from grmp.errors import InputError
from grmp.records.settings import flatten, with_values
from grmp.runs.overrides import as_typed, keys_of, literal

_NEWS = (".ag_news.load", ".generated.load")
_OF_THE_SWEEP = ("hydra", "launcher", "search")  # No run is told how it was launched.

OmegaConf.register_new_resolver("sum", lambda *numbers: sum(numbers), replace=True)
OmegaConf.register_new_resolver("least", lambda *numbers: min(numbers), replace=True)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error) or str(error.__cause__)) from error


@contextmanager
def composed(overrides: Sequence[str], name: str = "config", package: str = "grmp.conf") -> Iterator[DictConfig]:
    """Hydra's configuration, its own part included."""
    # The caller may be a Hydra application itself, whose instance has to survive this.
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with _as_input_error(), hydra.initialize_config_module(package, version_base="1.3"):
            yield hydra.compose(name, list(map(as_typed, overrides)), return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = outer


def compose(overrides: Sequence[str], name: str = "config", package: str = "grmp.conf") -> Settings:
    """The resolved settings that a command would run with."""
    with composed(overrides, name, package) as config:
        if config.hydra.mode == RunMode.MULTIRUN:
            raise InputError("launcher and search belong to sweeps, which the command `grmp` runs.")
        return resolve(config, config.hydra.runtime.choices, keys_of(overrides))


def compose_with(overrides: Sequence[str], objects: Mapping[str, Settings]) -> Settings:
    """With the nodes of a caller's own `objects`, by role. The schedule stays a matter of overrides."""
    timing = [each.name for each in fields(Schedule)]
    for key in sorted(keys_of(overrides)):
        if (role := re.split("[.@]", key)[0]) in objects and key.removeprefix("attack.") not in timing:
            raise InputError(f"The {role} is given as an object, so {key} has no effect. Leave it out.")
    plain = {"attack": "attack=none", "defense": "defense=fedavg"}
    settings = compose([*overrides, *(plain[role] for role in objects)])
    for role, node in objects.items():
        settings[role] = settings[role] | node
        settings["names"][role] = node["_target_"].rpartition(".")[2]
    return settings


def resolve(config: DictConfig, choices: Mapping[str, str], typed: Collection[str]) -> Settings:
    """Plain dicts and lists, with every interpolation filled in. `names` gets each group's choice.

    `typed` are the keys on the command line.
    """
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key not in _OF_THE_SWEEP])
    with _as_input_error():
        _complete_target(own)
        _count_attackers(own, typed)
        settings = cast(Settings, OmegaConf.to_container(own, resolve=True, throw_on_missing=True))
    unnamed = (*_OF_THE_SWEEP, "logger", "form")
    names = {group: name for group, name in choices.items() if group.split("/")[0] not in unnamed}
    return {"names": names} | _with_presets(settings, names, typed)


def _with_presets(settings: Settings, names: Mapping[str, str], typed: Collection[str]) -> Settings:
    """An experiment's `presets` are settings for an attack or a rule, by its name, in case that is chosen."""
    presets = settings.pop("presets", {})
    values: Settings = {}
    for group, name in names.items():
        if group.partition("@")[0] in ("attack", "defense"):
            values |= {
                f"{group.rpartition('@')[2]}.{key}": value for key, value in flatten(presets.get(name, {})).items()
            }
    return with_values(settings, {key: value for key, value in values.items() if key not in typed})


def _count_attackers(config: DictConfig, typed: Collection[str]) -> None:
    if (chosen := OmegaConf.select(config, "federation.attacker_ids")) is None:
        return
    if not isinstance(chosen, ListConfig):
        config.federation.attacker_ids = [chosen]
    if "federation.attackers" not in typed:
        config.federation.attackers = len(config.federation.attacker_ids)


def _complete_target(config: DictConfig) -> None:
    """The paper's target is a default for news alone, and its source and keywords do not narrow a trigger."""
    if not isinstance(target := config.get("target"), DictConfig):
        return
    defaults: Settings = {"source": None, "destination": None, "keywords": []}
    if str(OmegaConf.select(config, "data._target_")).endswith(_NEWS):
        paper = yaml.safe_load((resources.files("grmp.conf") / "paper_target.yaml").read_bytes())
        defaults |= paper if target.get("trigger") is None else {"destination": paper["destination"]}
    for key, value in defaults.items():
        if OmegaConf.is_missing(target, key):
            target[key] = value


def searching(folder: str | None) -> list[str]:
    """The override that does what Hydra's --config-dir does."""
    if folder is not None and not Path(folder).expanduser().is_dir():
        raise InputError(f"--config-dir {folder} is not a folder.")
    return [] if folder is None else [f"hydra.searchpath=[{literal(f'file://{Path(folder).expanduser().absolute()}')}]"]
