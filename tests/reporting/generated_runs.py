"""Run folders with generated records, shaped like the runner's. No number in them is a result."""

import json
import random
from dataclasses import replace

import numpy as np
import yaml

from grmp.core.schedule import Schedule
from grmp.records import CONFIG, FORMAT, ROUNDS, SUMMARY, ClientRecord, RoundRecord, read_run
from grmp.records.metrics import summarise, wilson_interval

CLASSES = ["World", "Sports", "Business", "Sci/Tech"]


def client(id=0, attacking=False, **fields):
    plain = ClientRecord(id, attacking, attacking, score=None, accepted=None, weight=None, norm=1.0)
    return replace(plain, **fields)


def record(round=1, asr=0.0, **fields):
    plain = RoundRecord(
        round=round,
        accuracy=0.9,
        non_target_accuracy=0.9,
        asr=asr,
        asr_rows=100,
        asr_interval=wilson_interval(int(asr * 100), 100),
        confusion=[[200, 10, 20, 20], [5, 240, 3, 2], [10, 30, 190, 20], [15, 5, 20, 210]],
        validation={"accuracy": 0.8, "non_target_accuracy": 0.85, "asr": asr / 2},
        strength=0.0,
        threshold=None,
        low_score_is_suspect=True,
        applied=True,
        clients=[],
        cosines=None,
        attack={},
        defense={},
        seconds=1.0,
    )
    return replace(plain, **fields)


def settings(attack="grmp", defense="cosine", seed=0, **overrides):
    config = {
        "names": {"experiment": "demo", "data": "generated", "partition": "iid", "model": "bert_tiny"}
        | {"attack": attack, "defense": defense},
        "seed": seed,
        "output_dir": None,
        "federation": {"clients": 6, "attackers": 2, "rounds": 13},
        "training": {"epochs": 2, "learning_rate": 2e-4},
        "target": {"source": "Business", "destination": "Sports", "keywords": ["stock"], "trigger": None},
        "threat": {"observes": "updates"},
        "data": {"path": None},
        "model": {"name": "tiny", "learning_rate": 2e-4},
        "attack": {"_target_": f"attacks.{attack}", "strength": 1.0, "start_round": 6}
        | ({"latent_size": 8} if attack == "grmp" else {}),
        "defense": {"_target_": f"defenses.{defense}"} | ({"floor": 0.1} if defense == "cosine" else {}),
        "logger": {"_target_": None},
    }
    for key, value in overrides.items():
        *groups, name = key.split(".")
        node = config
        for group in groups:
            node = node.setdefault(group, {})
        node[name] = value
    return config


def generate_round(config, number):
    attack, defense = config["names"]["attack"], config["names"]["defense"]
    draw = np.random.default_rng(random.Random(f"{attack} {defense} {config['seed']} {number}").getrandbits(32))
    count, attackers = config["federation"]["clients"], config["federation"]["attackers"]
    started = attack != "none" and number >= config["attack"]["start_round"]
    strength = config["attack"]["strength"] if started else 0.0
    updates = draw.normal(size=(count, 400)) + 0.5 * draw.normal(size=400)
    if started and attack != "grmp":
        updates[:attackers] = draw.normal(size=(attackers, 400))
    cosines = np.corrcoef(updates)
    scores = ((cosines.sum(axis=1) - 1) / (count - 1)).tolist()
    clients = [client(i, started and i < attackers, malicious=i < attackers) for i in range(count)]
    if defense != "median":
        clients = [
            replace(each, score=score, accepted=score > 0.05, weight=(score > 0.05) / count)
            for each, score in zip(clients, scores, strict=True)
        ]
    reach = random.Random(attack + defense).uniform(0.2, 0.8)
    asr = round(strength * (reach + draw.uniform(-0.15, 0.15)) + draw.uniform(0, 0.02), 2)
    others = round(0.9 - 0.3 / number - 0.03 * asr + draw.uniform(-0.01, 0.01), 3)
    diagnostics = dict.fromkeys(["reconstruction_loss", "kl_loss", "violation", "alignment", "payload_loss"], 0.1)
    diagnostics["multipliers"] = {"edges": 0.2}
    diagnostics["latent"] = {
        "observed": draw.normal(size=(count - attackers, 8)).tolist(),
        "attackers": (0.5 * draw.normal(size=(attackers, 8))).tolist(),
    }
    return record(
        number,
        asr,
        accuracy=round(others - asr / 10, 3),
        non_target_accuracy=others,
        strength=strength,
        threshold=None if defense == "median" else 0.05,
        clients=clients,
        cosines=cosines.tolist() if count <= 64 else None,
        attack=diagnostics if started and attack == "grmp" else {},
        defense={"bound": "floor"} if defense == "cosine" else {},
    )


def write_run(folder, config=None, *, records=None, data=None, **summary_fields):
    """Write a run and read it back. `data` and `summary_fields` replace parts of its summary."""
    config = config or settings()
    if records is None:
        records = [generate_round(config, number + 1) for number in range(config["federation"]["rounds"])]
    rows = {"train": 3000, "validation": 500, "test": 1000, "server": 200, "spare": 0}
    summary = {
        "format": FORMAT,
        "status": "finished",
        "rounds": len(records),
        "attackers": list(range(config["federation"]["attackers"])),
        "guarantee": None,
        "data": {"name": "generated", "generated": True, "classes": CLASSES, "rows": rows, "notes": {}}
        | {"fingerprint": f"rows{config['seed']}"}
        | (data or {}),
        "model": {"parameters": 400, "fingerprint": "weights"},
        "environment": {"versions": {"grmp": "0.1.0"}, "commit": None, "device": "cpu", "threads": 1},
        "spare": None,
        "metrics": summarise(records, Schedule.of(config["attack"])),
        "code": {},
    } | summary_fields
    if summary["status"] == "failed" and not records:
        summary = {key: summary[key] for key in ("format", "status", "error", "rounds")}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG).write_text(yaml.dump(config, Dumper=yaml.CSafeDumper), encoding="utf-8")
    (folder / ROUNDS).write_text("".join(f"{each.to_json()}\n" for each in records), encoding="utf-8")
    (folder / SUMMARY).write_text(json.dumps(summary), encoding="utf-8")
    return read_run(folder)
