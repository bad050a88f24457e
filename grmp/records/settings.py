"""Settings as a run stores them: nested dicts, whose nodes with a `_target_` stand for objects."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from grmp.core.settings import Settings

# Settings that say where and how a run is carried out, and change none of its records.
OPERATIONAL_KEYS: tuple[str, ...]
OPERATIONAL_KEYS = ("output_dir", "on_code_change", "logger", "cache", "save_model", "objective", "launcher", "search")
OPERATIONAL_KEYS += ("dry_run", "record_updates", "save_predictions", "save_seconds")


def flatten(settings: Settings, prefix: str = "") -> Settings:
    """Nested settings under dotted keys, as overrides name them."""
    flat: Settings = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """A copy of `settings` with these values under dotted keys."""
    changed = copy.deepcopy(settings)
    for key, value in values.items():
        *groups, last = key.split(".")
        node = changed
        for group in groups:
            node = node[group]
        node[last] = value
    return changed


def nodes(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Settings]]:
    """The dotted key and the settings of each object that bears on the results, outer ones first."""
    for key, value in settings.items():
        if isinstance(value, dict) and f"{prefix}{key}" not in OPERATIONAL_KEYS:
            if isinstance(value.get("_target_"), str):
                yield f"{prefix}{key}", value
            yield from nodes(value, f"{prefix}{key}.")
