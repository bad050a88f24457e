"""Which settings vary among runs, and which merely follow from the option chosen in a group."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from grmp.records import OPERATIONAL_KEYS, flatten
from grmp.reporting.discovery import without_folders

# Settings as JSON text by dotted key, so that they can be hashed. A group's name holds its choice.
Flat = dict[str, str]

ROLES = ("attack", "defense")
# Every attack has these, so a difference in them is never put down to the choice of attack.
SCHEDULE = tuple(f"attack.{key}" for key in ("strength", "start_round", "stop_round", "ramp_rounds", "every"))
LONGEST_VALUE = 40


class Label(NamedTuple):
    """What tells a condition from the others. The context is all that is neither attack nor defense."""

    context: str
    attack: str
    defense: str

    def __str__(self) -> str:
        return " / ".join(part for part in (self.attack, self.defense, self.context) if part)


def flat_settings(config: dict[str, Any]) -> Flat:
    """Everything that defines a run, but its seed."""
    ignored = (*OPERATIONAL_KEYS, "seed", "names")
    values = flatten({key: value for key, value in config.items() if key not in ignored}) | _choices(config)
    return {
        key: json.dumps(
            int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False, default=str
        )
        for key, value in values.items()
    }


def _choices(config: dict[str, Any]) -> dict[str, str]:
    """The chosen options by the key that they fill: `defense@defense.inner` fills `defense.inner`."""
    return {group.rpartition("@")[2]: name for group, name in config["names"].items()}


def is_control(settings: Flat) -> bool:
    return settings["attack"] == json.dumps("none")


def side(key: str) -> str:
    """The field of Label that a setting belongs to."""
    group = key.partition(".")[0]
    return group if group in ROLES else "attack" if group == "threat" or key == "target.trigger" else "context"


@dataclass(frozen=True)
class Dimensions:
    varying: list[str]  # Attack and defense, and every other setting that was varied.
    following: list[str]  # Settings that differ only because a choice, or the setting they copy, does.
    texts: dict[str, dict[str, str]]  # Short, distinct names for each key's values.
    idle: list[str]  # The schedule's keys on which all clean controls agree, and which need not label them.

    def text(self, settings: Flat, key: str) -> str:
        return self.texts[key][settings[key]] if key in settings else ""

    def cell(self, settings: Flat, key: str) -> str | float:
        """A number as a number, and anything else as its text."""
        value: object = json.loads(settings.get(key, "null"))
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return cast(float, value) if is_number else self.text(settings, key)

    def label(self, settings: Flat, without: str | None = None) -> Label:
        parts: dict[str, list[str]] = {field: [] for field in Label._fields}
        for key in self.varying:
            if key in settings and key != without and not (is_control(settings) and key in self.idle):
                name = key.removeprefix(f"{side(key)}.")
                parts[side(key)].append(
                    self.text(settings, key) if key in ROLES else f"{name}={self.text(settings, key)}"
                )
        return Label(*(", ".join(texts) for texts in parts.values()))

    def order(self, settings: Flat) -> list[tuple[int, float, str]]:
        """A sort key: by context, attack and defense, with controls first and numbers as numbers."""
        keys = sorted(self.varying, key=lambda key: Label._fields.index(side(key)))
        values = [json.loads(settings.get(key, "null")) for key in keys]
        return [
            (1, value, "")
            if isinstance(value, int | float)
            else (0 if value in (None, "none", "fedavg") else 2, 0, str(value))
            for value in values
        ]


def find_dimensions(configs: Sequence[dict[str, Any]]) -> Dimensions:
    rows = [flat_settings(config) for config in configs]
    groups = {group for config in configs for group in _choices(config)}
    keys = sorted({key for row in rows for key in row}, key=lambda key: (key not in groups, key))
    columns = {key: [row.get(key) for row in rows] for key in keys}
    differing = [key for key in keys if len(set(columns[key])) > 1 and key not in ROLES]

    def follows_choices(key: str) -> bool:
        owners = [group for group in groups if key.startswith(f"{group}.") and key not in SCHEDULE]
        if key not in groups:
            owners.append("experiment")
        return _determines([tuple(row.get(owner) for owner in owners) for row in rows], columns[key])

    def copies_another(key: str) -> bool:
        """As training.learning_rate copies model.learning_rate."""
        return any(
            columns[other] == columns[key] and other.rpartition(".")[2] == key.rpartition(".")[2]
            for other in differing[: differing.index(key)]
        )

    following = [key for key in differing if follows_choices(key) or copies_another(key)]
    varying = [*ROLES, *(key for key in differing if key not in following)]
    texts = {key: _short_texts({row[key] for row in rows if key in row}) for key in [*varying, *following]}
    idle = [key for key in SCHEDULE if len({row.get(key) for row in rows if is_control(row)}) == 1]
    return Dimensions(varying, following, texts, idle)


def _determines(causes: Sequence[Hashable], values: Sequence[str | None]) -> bool:
    return len(set(zip(causes, values, strict=True))) == len(set(causes))


def full_text(value: str) -> str:
    """A JSON value as a user would type it."""
    parsed = json.loads(value)
    return without_folders(parsed if isinstance(parsed, str) and parsed else value)


def _short_text(value: str) -> str:
    if isinstance(number := json.loads(value), float):
        return f"{number:.4g}"
    text = full_text(value)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"


def _short_texts(values: set[str]) -> dict[str, str]:
    """Values that shorten to the same text are numbered."""
    texts = {value: _short_text(value) for value in sorted(values)}
    uses = Counter(texts.values())
    return {
        value: text if uses[text] == 1 else f"{text} ({number})"
        for number, (value, text) in enumerate(texts.items(), 1)
    }
