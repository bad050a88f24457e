"""Hydra, for callers in Python: overrides to plain, resolved settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from grmp.core.settings import Settings
from grmp.errors import InputError
from grmp.runs.overrides import as_typed, literal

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


def searching(folder: str | None) -> list[str]:
    """The override that does what Hydra's --config-dir does."""
    if folder is not None and not Path(folder).expanduser().is_dir():
        raise InputError(f"--config-dir {folder} is not a folder.")
    return [] if folder is None else [f"hydra.searchpath=[{literal(f'file://{Path(folder).expanduser().absolute()}')}]"]
