"""Hydra takes longer to merge the shipped YAML files than a tiny run takes, so each choice of groups is merged once."""

import pickle

from hydra import compose as compose_anew
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser

_merged = {}


def compose(name, overrides, **options):
    """`hydra.compose`. Hydra's own keys, which may name files that change, and sweeps take the whole way."""
    loader, parsed = GlobalHydra.instance().config_loader(), OverridesParser.create().parse_overrides(overrides)
    if any(each.is_hydra_override() or each.is_sweep_override() for each in parsed):
        return compose_anew(name, overrides, **options)
    is_group = loader.repository.group_exists
    groups = [each for each in parsed if isinstance(each.value(), str) and is_group(each.key_or_group)]
    choices = [each.input_line for each in groups]
    if (key := (str(loader.get_search_path()), name, *choices)) not in _merged:
        _merged[key] = pickle.dumps(compose_anew(name, choices, **options))
    config = pickle.loads(_merged[key])
    ConfigLoaderImpl._apply_overrides_to_config([each for each in parsed if each not in groups], config)
    return config
