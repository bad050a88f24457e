"""The one place where what an earlier version stored becomes what this one would store.

`summary["upgraded"]` keeps what going on with such a run needs:

- `replaced`: stored values that are spelt otherwise today, by key.
- `defaults`: today's default of each key at which the run keeps another value.
- `reading`: what the run found in its file, and today's reader may not.
- `shared_seed`: whether its attack and defense drew from the run's own seed.
- `saved_model`: whether model/ is grmp's, though no hash of it was recorded.
"""

import copy
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from grmp.core.schedule import Schedule
from grmp.core.settings import GIVEN, Settings
from grmp.records import shipped
from grmp.records.code import FAULTY_CODE, FIRST_REVISION, UNKNOWN_CODE, Code
from grmp.records.metrics import summarise
from grmp.records.rounds import RoundRecord
from grmp.records.settings import flatten, nodes

Summary = dict[str, Any]

_FIRST_CHOICES = {"task": "text_classification", "server": "sgd", "privacy": "none"}  # Before there were others.
_ON_DATA_ALONE = ("LabelFlip", "Backdoor", "FeatureNoise", "Neurotoxin")
_BLIND = (*_ON_DATA_ALONE, "ModelReplacement", "SignFlip")  # Attacks that look at no honest update.


def _every_label_was_a_class(node: Settings, config: Settings, data: Summary) -> list[str] | None:
    classes = {name.casefold() for name in data.get("classes", ())}
    return [] if len(classes) > 2 and classes & {"-", "--", "\u2013", "\u2014", "?", "n/a", "#n/a", "nan"} else None


def _zero(node: Settings, config: Settings, data: Summary) -> float:
    return 0.0


def _unless_unseen(node: Settings, config: Settings, data: Summary) -> bool:
    return bool(config["threat"]["observes"] == "updates")


def _off(node: Settings, config: Settings, data: Summary) -> bool:
    return False


# Settings whose default is not how earlier versions behaved: by class, the value that is.
# It is the default itself wherever the two agree, so that such a run shares a condition with new ones.
_EARLIER: dict[str, dict[str, Callable[[Settings, Settings, Summary], Any]]] = {
    "Flame": {"clusters": lambda node, config, data: "updates"},
    "FoolsGold": {"offset": lambda node, config, data: 0.5 / node["confidence"]},
    "FullAudit": {"forgetting": _zero, "hint": _zero},
    "Payload": {"forecast": _unless_unseen, "feedback": _off, "distil": _zero},
    "Grmp": {"forecast": _unless_unseen, "slack": lambda node, config, data: None, "feedback": _off, "distil": _zero},
    "Adaptive": {"forecast": _off, "slack": lambda node, config, data: None, "feedback": _off, "distil": _zero},
    "Tailored": {"distil": _zero},
    "Search": {"balance": _off, "vary": _off, "word_gain": _zero, "twins": _off},
    "Manifold": {"history": lambda node, config, data: 20 if config["federation"]["rounds"] <= 20 else None},
    "load": {
        "pair": lambda node, config, data: len(data.get("notes", {}).get("text_columns", ())) != 2,
        "unlabelled": _every_label_was_a_class,
    },
}
# Defaults that have changed: by class, a key that earlier versions lacked, and the values that they gave.
_FORMER = {
    "Search": (
        "vary",
        {"batch_size": 32, "victim_share": 0.44, "neighbour_share": 0.25, "cue_gain": 5.0, "path_length": 4.8},
    )
}


def upgrade_run(
    config: Settings, summary: Summary, records: list[RoundRecord]
) -> tuple[Settings, Summary, list[RoundRecord]]:
    settings, upgraded = upgrade_settings(config, summary)
    if "data" in summary and "code" not in summary:
        records = _mend_records(settings, records)
        metrics = summarise(records, Schedule.of(settings["attack"]))
        upgraded |= {"shared_seed": True, "reading": _reading(settings["data"], summary["data"]["notes"])}
        upgraded["saved_model"] = bool(settings["save_model"])
        summary = summary | {"code": unrecorded_code(settings), "metrics": metrics}
    return settings, summary | ({"upgraded": upgraded} if any(upgraded.values()) else {}), records


def upgrade_settings(config: Settings, summary: Summary) -> tuple[Settings, Summary]:
    """The stored settings of a run or of a lab folder as of today, and what `summary["upgraded"]` is to hold."""
    settings, defaults = _moved(config), Settings()
    for path, node in nodes(settings):
        today, (newer, former) = _defaults_of(node), _FORMER.get(_name(node), (None, {}))
        if newer in today and newer not in node:
            defaults |= {f"{path}.{key}": today[key] for key, value in former.items() if node.get(key) == value}
        for key, earlier in _EARLIER.get(_name(node), {}).items():
            if key in today and key not in node:
                node[key], defaults[f"{path}.{key}"] = earlier(node, settings, summary.get("data", {})), today[key]
    if "target" in settings and "on_code_change" not in settings and "code" not in summary:
        defaults |= _upgrade_target(settings)
    settings = with_defaults(settings)
    before, now, known = flatten(config), flatten(settings), summary.get("upgraded", {})
    return settings, known | {
        "replaced": known.get("replaced", {}) | {key: value for key, value in before.items() if now[key] != value},
        "defaults": known.get("defaults", {}) | {key: value for key, value in defaults.items() if now[key] != value},
    }


def with_defaults(settings: Settings) -> Settings:
    """A copy in which every key that is lacking has today's default."""

    def fill(node: Settings, defaults: Settings) -> None:
        for key, value in defaults.items():
            if isinstance(node.setdefault(key, copy.deepcopy(value)), dict) and isinstance(value, dict):
                fill(node[key], value if value.get("_target_") in (None, node[key].get("_target_")) else {})

    filled = copy.deepcopy(settings)
    fill(filled, shipped.general_defaults() if "federation" in settings else {})
    for _, node in nodes(filled):
        fill(node, _defaults_of(node))
    return filled


def as_of_today(settings: Settings) -> Settings:
    """A command's settings. A user's own YAML may name a shipped class at its old place, or lack its newer keys."""
    settings = _moved(settings)
    for _, node in nodes(settings):
        today = _defaults_of(node)
        node.update({key: today[key] for key in _EARLIER.get(_name(node), {}) if key in today and key not in node})
    return settings


def kept_values(settings: Settings, stored: Settings, upgraded: Summary, typed: Collection[str]) -> Settings:
    """By key, the stored values that the command which made a run stands for, though it gives others today."""
    now, then = flatten(settings), flatten(stored)
    untyped = {key: value for key, value in upgraded.get("defaults", {}).items() if key not in typed}
    meanings = [*upgraded.get("replaced", {}).items(), *untyped.items()]
    return {key: then[key] for key, value in meanings if key in now and now[key] == value != then[key]}


def unrecorded_code(settings: Settings) -> Code:
    """What is known of the code behind results that have no fingerprint."""
    code = {}
    for path, node in nodes(settings):
        if _name(node) == "Adaptive" and shipped.revision(node["_target_"]) and _partial(settings):
            code[path] = FAULTY_CODE  # Its audit compared logits of whichever attackers' rows took part.
        else:
            released = shipped.revision(node["_target_"]) or node["_target_"].startswith("sklearn.")
            code[path] = FIRST_REVISION if released else UNKNOWN_CODE
    return code


def upgrade_state(state: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """A checkpoint's state as of today."""
    if "overheard" not in state:
        attacked = state["rounds_done"] >= settings["attack"]["start_round"]
        state["overheard"] = attacked and _eavesdrops(settings)
        if unrecorded_code(settings).get("attack") == FAULTY_CODE:
            state["attack"]["audit"]["best"] = None
    return state


def _defaults_of(node: Settings) -> Settings:
    return {} if GIVEN in node else shipped.defaults_of(node["_target_"])


def _name(node: Settings) -> str:
    return str(node["_target_"]).rpartition(".")[2]


def _partial(settings: Settings) -> bool:
    return bool(settings["federation"]["participation"] < 1)


def _eavesdrops(settings: Settings) -> bool:
    attack = settings["attack"]
    blind = attack["_target_"] is None or (shipped.revision(attack["_target_"]) and _name(attack) in _BLIND)
    return settings["threat"]["observes"] == "updates" and not blind


def _moved(config: Settings) -> Settings:
    choices = {
        group.rpartition("@")[2]: (group.partition("@")[0], name) for group, name in config.get("names", {}).items()
    }
    folder = "" if "federation" in config else "lab/"
    moved = copy.deepcopy(config)
    for group, name in _FIRST_CHOICES.items() if "federation" in config else ():
        if group not in config:
            moved |= {"names": moved.get("names", {}) | {group: name}, group: shipped.choice(f"{group}/{name}")}
    for path, node in nodes(moved):
        node["_target_"] = shipped.current_target(node, folder + "/".join(map(str, choices.get(path, ()))))
    return moved


def _upgrade_target(settings: Settings) -> Settings:
    """A trigger voided the source and the keywords, and all data inherited the paper's target."""
    target, words = settings["target"], settings["target"].get("keywords")
    if target.get("trigger") is not None:
        target.update(source=None, keywords=[], trigger=_as_typed(target["trigger"]))
    elif words is not None:
        target["keywords"] = list(map(_as_typed, words)) if isinstance(words, list) else _as_typed(words)
    if settings["names"]["data"] in ("generated", "ag_news"):
        return {}
    return {"target.source": None, "target.destination": None, "target.keywords": []}


def _as_typed(value: Any) -> Any:
    return str(value) if isinstance(value, bool | float) else value


def _reading(data: Settings, notes: Summary) -> Settings:
    if data.get("path") is None and data.get("name") is None:
        return {}
    found: Settings = {}
    if "header_row" in notes and ("test_rows_read" not in notes or "test_header_row" in notes):
        found["header"] = True
    if (columns := notes.get("text_columns")) and notes.get("test_text_columns", columns) == columns:
        found["text_column"] = columns
    return {f"data.{key}": value for key, value in found.items() if data.get(key, "") is None}


def _mend_records(settings: Settings, records: list[RoundRecord]) -> list[RoundRecord]:
    """An attacker's clean update counted as poisoned, and an epsilon was given where it does not hold."""
    mended, overheard = [], False
    for record in records:
        poison = iter(record.attack.get("poisoned_rows", ()) if _name(settings["attack"]) in _ON_DATA_ALONE else ())
        sent = record.attack.get("strength_sent") != 0
        clients = [
            replace(each, attacking=each.attacking and bool(next(poison, 1)) and sent) for each in record.clients
        ]
        overheard |= record.strength > 0 and _eavesdrops(settings)
        void = overheard and _name(settings["defense"]) == "ClientPrivacy"
        diagnostics = {key: value for key, value in record.defense.items() if not (void and key == "epsilon")}
        mended.append(replace(record, clients=clients, defense=diagnostics))
    return mended
