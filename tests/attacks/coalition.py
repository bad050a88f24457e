"""Views of a round made by hand, for known answers, and the shipped attacks by name."""

from dataclasses import fields
from functools import cache
from importlib import resources

import numpy as np
import torch

from grmp.core.attack import AttackView, Eavesdropping
from grmp.core.building import build
from grmp.core.defense import RoundUpdates
from grmp.core.randomness import training_seed
from grmp.core.schedule import Schedule
from grmp.data.rows import Rows
from grmp.data.target import Target
from grmp.runs.composing import compose

KEYWORD = Target(source=2, destination=1, keywords=("stock",), classes=4)
TRIGGER = Target(source=None, destination=1, trigger="cf", classes=4)


def options(group):
    """The names of all the YAML files in a group of conf/."""
    files = (resources.files("grmp.conf") / group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


ATTACKS = [name for name in options("attack") if name != "none"]
VECTOR_RULES = [name for name in options("defense") if "audit" not in name and name != "learned_trust"]
_BRIEF = {"manifold": {"steps": 2}, "solver": {"dual_steps": 1, "primal_steps": 2}, "search": {"batch_size": 8}}


@cache
def settings_of(name):
    return compose([f"attack={name}"])


def attack(name, **settings):
    """The attack as its YAML has it, but for `settings`."""
    timing = [field.name for field in fields(Schedule)]
    return build({key: value for key, value in settings_of(name)["attack"].items() if key not in timing} | settings)


def brief_attack(name):
    """Every stage still runs, in a fraction of the time."""
    node = settings_of(name)["attack"]
    settings = {key: node[key] | values for key, values in _BRIEF.items() if key in node}
    return attack(name, **settings, **{"trials": 3} if "trials" in node else {})


@cache
def brief_defense(name):
    """Its node."""
    search = ["defense.search.steps=1", "defense.search.swaps=1", "defense.carried=1"]
    return compose([f"defense={name}", *search * (name == "trigger_audit")])["defense"]


class Scripted:
    """A trainer that keeps its jobs, and answers each call with the given updates or not at all."""

    def __init__(self, updates):
        self.updates, self.jobs = updates, []

    def train(self, weights, jobs):
        assert self.updates is not None, "This attack has no reason to train."
        self.jobs += jobs
        return torch.tensor(self.updates, dtype=weights.dtype)[: len(jobs)]


def news(count=40):
    """Distinct rows of four classes in turn. Every other row of each class holds the keyword."""
    texts = [f"row{index} about {'stock' if index // 4 % 2 else 'weather'}" for index in range(count)]
    return Rows(texts, np.arange(count) % 4)


def view_of(honest=((0.0,),), attackers=2, trains=None, **changes):
    """A round in which the attackers see the `honest` updates, and any training of theirs gives `trains`."""
    deltas = torch.as_tensor(honest, dtype=torch.float32)
    count = len(deltas)
    defaults = {
        "round": 3,
        "seed": 0,
        "strength": 1.0,
        "target": KEYWORD,
        "ids": tuple(range(count, count + attackers)),
        "rows": [news()] * attackers,
        "trainer": Scripted(trains),
        "broadcast": torch.zeros(deltas.shape[1]),
        "last_step": None,
        "clients": count + attackers,
        "share": attackers / (count + attackers),
        "server_rate": 1.0,
        "eavesdropped": RoundUpdates(tuple(range(count)), deltas, torch.ones(count, dtype=torch.float64)),
    } | changes
    seen = defaults.pop("eavesdropped")
    seeds = tuple(training_seed(defaults["seed"], defaults["round"], client) for client in defaults["ids"])
    return AttackView(**defaults, training_seeds=seeds, eavesdropping=seen and Eavesdropping(seen))
