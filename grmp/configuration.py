"""Hydra, for callers in Python: overrides to a config, and a config's nodes to objects."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from typing import Any, TypeVar, cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from grmp.arguments import as_typed
from grmp.errors import InputError
from grmp.records.settings import Settings as Settings

Built = TypeVar("Built")

_NEWS = (".ag_news.load", ".generated.load")
_OF_THE_SWEEP = ("hydra", "launcher", "search")  # No run is told how it was launched.


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error) or str(error.__cause__)) from error


def compose(overrides: Sequence[str], name: str = "config", package: str = "grmp.conf") -> Settings:
    """The resolved settings that a command would run with."""
    # The caller may be a Hydra application itself, whose instance has to survive this.
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with _as_input_error(), hydra.initialize_config_module(package, version_base="1.3"):
            config = hydra.compose(name, list(map(as_typed, overrides)), return_hydra_config=True)
            if config.hydra.mode == RunMode.MULTIRUN:
                raise InputError("launcher and search belong to sweeps, which the command `grmp` runs.")
            return resolve(config, config.hydra.runtime.choices)
    finally:
        GlobalHydra.instance().hydra = outer


def resolve(config: DictConfig, choices: Mapping[str, str]) -> Settings:
    """Plain dicts and lists, with every interpolation filled in. `names` gets each group's choice."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key not in _OF_THE_SWEEP])
    with _as_input_error():
        _complete_target(own)
        settings = cast(Settings, OmegaConf.to_container(own, resolve=True, throw_on_missing=True))
    unnamed = (*_OF_THE_SWEEP, "logger")
    names = {group: name for group, name in choices.items() if group.split("/")[0] not in unnamed}
    return {"names": names} | settings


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


def locate(name: str) -> Any:
    try:
        return hydra.utils.get_object(name)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {name}: {error.__cause__ or error}") from error


def build(node: Settings, **extra: Any) -> Any:
    """Call a node's `_target_` with its settings and `extra`. Nested nodes with a `_target_` are built first.

    Unlike Hydra's `instantiate`, this leaves dataclasses, tensors and text with "${" as they are.
    """
    name = node.get("_target_")
    if not isinstance(name, str):
        raise InputError(f"The settings {', '.join(node)} lack a _target_ that names their class or function.")
    target = locate(name)
    arguments = {
        key: build(value) if isinstance(value, dict) and "_target_" in value else value
        for key, value in node.items()
        if key != "_target_"
    } | extra
    return construct(target, arguments, name)


def construct(target: Callable[..., Built], arguments: Settings, name: str) -> Built:
    """`target(**arguments)`, with a clear message for an unknown or missing setting, or a bad switch."""
    signature = inspect.signature(target)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"Wrong settings for {name}: {error}.") from error
    for key, parameter in signature.parameters.items():
        if parameter.annotation in (bool, "bool") and key in arguments:
            check_switch(f"{key} of {name}", arguments[key])
    return target(**arguments)


def check_switch(name: str, value: object) -> None:
    """Any misspelling of "false" would count as true."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
