"""What every attack in conf/attack must do, on the tiny model."""

import json
import math
from copy import deepcopy
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
import torch
from attacks.coalition import ATTACKS, VECTOR_RULES, attack, brief_attack, brief_defense, options, settings_of
from tiny import set_up

from grmp.core.attack import Attack
from grmp.core.building import build
from grmp.core.defense import ServerView
from grmp.core.schedule import Schedule
from grmp.data.rows import Rows
from grmp.data.target import Target
from grmp.errors import InputError
from grmp.federation.membership import Threat
from grmp.federation.rule_copy import RuleCopy
from grmp.runs.composing import compose

DISTINCT = [name for name in ATTACKS if name != "adaptive_slow"]  # That is `adaptive` on another schedule.
each_attack = pytest.mark.parametrize("name", DISTINCT)


class Witness(Attack):
    """Keeps the view of the last round with an attack, and what the attack `inner` made of it."""

    def __init__(self, inner=None):
        self.inner = inner

    def check(self, view):
        if self.inner:
            self.inner.check(view)

    def payload(self, view):
        # The simulation goes on to reorder the rows that it showed.
        self.view = replace(view, eavesdropping=deepcopy(view.eavesdropping))
        self.sent = self.inner.craft(view).deltas.clone() if self.inner else view.own_updates
        return self.sent


@pytest.fixture(scope="module")
def start(quick, tmp_path_factory):
    """Sets up a clean experiment. Training that tests repeat comes from the update cache."""
    cache = ["cache.enabled=true", f"cache.dir={tmp_path_factory.mktemp('updates')}"]
    clean = ["attack=none", "defense=fedavg", "data.test_size=40", "data.validation_size=0", "data.server_size=16"]
    return lambda *overrides: set_up(compose([*quick, *cache, *clean, *overrides]))


@pytest.fixture(scope="module")
def twelve(start):
    """12 clients, so that every defense is defined."""
    return start("federation.clients=12")


def after_a_round(simulation):
    played = replace(simulation)
    played.step()
    return played


@pytest.fixture(scope="module")
def warm(twelve):
    return after_a_round(twelve.simulation)


def aimed(simulation, name, **changes):
    """A copy of `simulation` with a new attack, and the trigger that its YAML may bring."""
    trigger = settings_of(name)["target"]["trigger"]
    target = Target(None, simulation.target.destination, trigger=trigger, classes=4) if trigger else simulation.target
    unused = getattr(simulation.defense, "unused", simulation.defense)
    copy = RuleCopy(deepcopy(unused)) if settings_of(name)["threat"]["knows_rule"] else None
    simulation = replace(simulation, **{"attack": brief_attack(name), "target": target, "rule_copy": copy} | changes)
    simulation.check_attack(server_rows=20)
    return simulation


def crafted_by(name, view):
    fresh = brief_attack(name)
    fresh.check(view)
    return fresh.craft(view)


def next_view(simulation, name, **changes):
    witness = Witness()
    aimed(simulation, name, attack=witness, schedule=Schedule(), **changes).step()
    return witness.view


def inputs_of(view):
    tensors = [
        view.broadcast,
        view.last_step,
        view.eavesdropping and view.eavesdropping.overhear().deltas,
        view.own_updates,
    ]
    rows = [(list(each.texts), each.labels.tolist()) for each in view.rows]
    return [each.cpu().numpy().tobytes() for each in tensors if each is not None], rows


def check_contract(name, view):
    before, random_state = inputs_of(view), torch.get_rng_state()
    crafted, again = crafted_by(name, view), crafted_by(name, replace(view))
    assert crafted.deltas.shape == (len(view.ids), len(view.broadcast))
    assert (crafted.deltas.dtype, crafted.deltas.device) == (view.broadcast.dtype, view.broadcast.device)
    assert crafted.deltas.isfinite().all()
    assert not crafted.deltas.requires_grad
    assert not torch.equal(crafted.deltas, view.own_updates)
    assert torch.equal(crafted.deltas, again.deltas)
    assert json.dumps(crafted.diagnostics, allow_nan=False) == json.dumps(again.diagnostics)
    assert inputs_of(view) == before
    assert torch.equal(torch.get_rng_state(), random_state)


@each_attack
@pytest.mark.parametrize("observes", ["updates", "global"])
def test_both_threat_models(warm, name, observes):
    check_contract(name, next_view(warm, name, threat=Threat(observes)))


@pytest.fixture(
    scope="module",
    params=[
        "federation.attackers=1",
        "federation.attackers=1 threat.observes=global",
        "federation.clients=3",
        "tuning=lora",
        pytest.param("device=cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
    ],
)
def other(request, start):
    return start("federation.clients=4", "data.train_size=96", "target.keywords=[]", *request.param.split())


@each_attack
def test_first_round_of_other_federations(other, name):
    view = next_view(other.simulation, name)
    if name == "rare_embedding" and other.simulation.trainer.network.table is None:
        with pytest.raises(InputError, match="tuning=full"):
            crafted_by(name, view)
    elif name == "mimic" and view.eavesdropping is None:  # It may well copy the attacker's own update.
        assert crafted_by(name, view).deltas.isfinite().all()
    else:
        check_contract(name, view)


@each_attack
def test_strength_0_is_honest(warm, name):
    watching = after_a_round(aimed(warm, name, schedule=Schedule(strength=0)))
    assert torch.equal(watching.weights, after_a_round(warm).weights)


@each_attack
def test_half_strength_blends(warm, name):
    view = next_view(warm, name)
    full, half = (crafted_by(name, replace(view, strength=strength)).deltas for strength in (1.0, 0.5))
    if settings_of(name)["attack"]["_target_"].startswith("grmp.attacks.grmp."):  # They reshape the blend.
        assert (half - view.own_updates).norm() < (full - view.own_updates).norm()
    else:
        torch.testing.assert_close(half, (view.own_updates + full) / 2)


@each_attack
def test_state_survives_a_checkpoint(twelve, name, tmp_path):
    original = aimed(twelve.simulation, name)
    original.step()
    original.step()
    torch.save(original.state_dict(), tmp_path / "state")
    resumed = aimed(twelve.simulation, name)
    resumed.load_state_dict(torch.load(tmp_path / "state", weights_only=True))
    assert resumed.step().attack == original.step().attack
    assert torch.equal(resumed.weights, original.weights)


def depends_on_honest_rows(simulation, name, observes):
    others = [
        rows if client in simulation.coalition else Rows(rows.texts[::-1], (rows.labels + 1) % 4)
        for client, rows in enumerate(simulation.clients)
    ]
    first, second = Witness(brief_attack(name)), Witness(brief_attack(name))
    aimed(simulation, name, attack=first, threat=Threat(observes)).step()
    aimed(simulation, name, attack=second, threat=Threat(observes), clients=others).step()
    return not torch.equal(first.sent, second.sent)


@each_attack
def test_without_eavesdropping_honest_rows_do_not_matter(warm, name):
    assert not depends_on_honest_rows(warm, name, "global")


def test_with_eavesdropping_they_do(warm):
    assert depends_on_honest_rows(warm, "alie", "updates")


@pytest.mark.parametrize("value", [-1, math.nan, "much"])
@each_attack
def test_every_setting_is_checked(name, value):
    with pytest.raises(InputError, match="unheard_of"):
        attack(name, unheard_of=value)
    for key in settings_of(name)["attack"].keys() - vars(Schedule()).keys() - {"_target_"}:
        if not isinstance(settings_of(name)["attack"][key], dict):
            with pytest.raises(InputError, match=key):
                attack(name, **{key: value})


def pairs():
    """Each defense meets one attack in turn, and the cheap ones also the attack that knows them."""
    others = cycle(name for name in DISTINCT if name not in ("tailored", "adaptive"))
    for defense in options("defense"):
        yield from ((defense, name) for name in [next(others), *["tailored"] * (defense in VECTOR_RULES)])
    yield "full_audit", "tailored"


@pytest.mark.parametrize(("rule", "name"), list(pairs()))
def test_under_a_defense(twelve, warm, rule, name):
    defense = build(brief_defense(rule))
    defense.unused = deepcopy(defense)
    defense.prepare(ServerView(twelve.splits.server, warm.trainer))
    simulation = replace(warm, defense=defense)
    attacked = aimed(simulation, name)
    record = attacked.step()
    assert [client.id for client in record.clients if client.attacking] == attacked.coalition
    assert record.defense["dropped"] == []
    assert attacked.weights.isfinite().all()
    assert record.applied != torch.equal(attacked.weights, warm.weights)
    assert json.loads(record.to_json())["strength"] == 1


def test_rare_embedding_changes_the_triggers_embedding_alone(warm):
    view = next_view(warm, "rare_embedding")
    changes = view.trainer.layout.split((crafted_by("rare_embedding", view).deltas - view.own_updates)[0])
    assert [name for name, each in changes.items() if each.any()] == [table := warm.trainer.network.table]
    assert (
        changes[table].any(dim=1).nonzero().flatten().tolist() == view.target.cues(view.rows[0], view.trainer).tolist()
    )
    assert float(changes[table].norm()) == pytest.approx(float(view.own_updates.norm(dim=1).mean()), rel=1e-3)


def test_creep_moves_only_the_cues_within_the_honest_range_and_towards_its_goal(warm):
    view = next_view(warm, "creep")
    sent, honest = crafted_by("creep", view).deltas[0], view.observed()
    changes, own = view.layers(sent - honest.mean()), Rows.join(view.rows)
    assert [name for name, each in changes.items() if each.any()] == [table := warm.trainer.network.table]
    assert set(changes[table].any(dim=1).nonzero().flatten().tolist()) <= set(view.target.cues(own, view.trainer))
    torch.testing.assert_close(sent, sent.clamp(*honest.deltas.aminmax(dim=0)))
    victims = own.take(view.target.eligible(own))
    victims = view.target.poisoned(victims, np.arange(len(victims)))
    pushed, plain = (view.trainer.loss(view.model_after(each), victims) for each in (sent, honest.mean()))
    assert pushed < plain
