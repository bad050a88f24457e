"""What an attack and a defense can learn, and what becomes of what they return."""

import gc
import json
import random
from dataclasses import replace
from types import ModuleType

import numpy as np
import pytest
import torch
from tiny import set_up

from grmp import Aggregation, Attack, Defense, InputError
from grmp.core.attack import Crafted
from grmp.core.schedule import Schedule
from grmp.errors import Diverged
from grmp.records import RoundRecord
from grmp.runs.assembly import assemble
from grmp.runs.composing import compose
from grmp.runs.settings import RunSettings


class Sends(Attack):
    def __init__(self, make=lambda view: -view.observed().mean()):
        self.make, self.views, self.draws = make, [], []

    def watch(self, view):
        self.views.append(view)

    def payload(self, view):
        self.views.append(view)
        self.draws.append((random.random(), np.random.rand(), torch.rand(1).item()))  # noqa: NPY002
        return self.make(view)


class Returns(Defense):
    def __init__(self, make=lambda updates: Aggregation(updates.mean())):
        self.make, self.rounds, self.draws = make, [], []

    def prepare(self, server):
        self.server = server

    def __call__(self, updates):
        self.rounds.append(updates)
        self.draws.append((random.random(), np.random.rand(), torch.rand(1).item()))  # noqa: NPY002
        return self.make(updates)


@pytest.fixture(scope="module")
def base(quick):
    return set_up(compose([*quick, "attack=none", "defense=fedavg"])).simulation


@pytest.fixture
def duel(quick, tmp_path):
    """A round of watching and one of attack, between an attack and a defense that keep all they are given."""

    def play(*overrides):
        attack, defense = Sends(), Returns()
        settings = RunSettings.of(compose([*quick, "cache.enabled=true", f"cache.dir={tmp_path}", *overrides]))
        experiment = assemble(replace(settings, attack=lambda: attack, defense=lambda: defense))
        experiment.simulation.step(), experiment.simulation.step()
        return experiment, attack, defense

    return play


def reachable(*roots):
    """All that attributes and containers lead to, short of modules, classes and functions."""
    found, pending = {}, list(roots)
    while pending:
        thing = pending.pop()
        if id(thing) not in found and not isinstance(thing, ModuleType | type) and not hasattr(thing, "__globals__"):
            found[id(thing)] = thing
            pending += [*gc.get_referents(thing), *(thing if isinstance(thing, dict) else ())]
    return list(found.values())


def test_each_side_reaches_its_own_texts_only(duel):
    experiment, attack, defense = duel()
    splits, simulation = experiment.splits, experiment.simulation
    everyone = {text for rows in (splits.train, splits.test, splits.validation, splits.server) for text in rows.texts}
    coalition = {text for client in simulation.coalition for text in simulation.clients[client].texts}
    for side, own in ((attack, coalition), (defense, set(splits.server.texts))):
        things = reachable(side)
        assert {each for each in things if isinstance(each, str)} & everyone == own
        assert not any(each is simulation.trainer.cache or each is simulation for each in things)
    assert not any(each is simulation.target or each is experiment.task for each in reachable(defense))


def test_no_seed_tells_the_roles_or_the_other_sides_draws(duel):
    for seed in (0, 1, 2):
        experiment, attack, defense = duel(f"seed={seed}", "attack=sign_flip")
        view, updates = attack.views[-1], defense.rounds[-1]
        assert view.observed().seed == view.seed
        assert len({seed, view.seed, updates.seed}) == 3
        assert not set(attack.draws[-1]) & set(defense.draws[-1])
        assert experiment.simulation.federation.coalition(updates.seed) != experiment.simulation.coalition


def test_what_the_attack_keeps_stays_as_given_and_holds_nothing_else(duel):
    experiment, attack, defense = duel()
    honest = [client not in experiment.simulation.coalition for client in range(6)]
    for view, updates in zip(attack.views, defense.rounds, strict=True):
        kept = view.observed().deltas
        assert torch.equal(kept, updates.deltas[honest])
        assert kept.untyped_storage().nbytes() == kept.nbytes
    own = duel("threat.observes=global")[1].views[0].own_updates
    assert own.untyped_storage().nbytes() == own.nbytes


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda view: view.own_updates[:, 1:], r"shape \[2, \d+\], and must have \[2, \d+\]"),
        (lambda view: view.observed().deltas, r"shape \[4, \d+\]"),
        (lambda view: torch.ones(1), r"shape \[1\]"),
        (lambda view: None, "must be a tensor"),
        (lambda view: view.broadcast.clone().copy_(view.broadcast.neg_()), "wrote to `broadcast`"),
        (lambda view: view.observed().deltas.zero_()[0], "wrote to `observed"),
    ],
)
def test_a_faulty_attack_is_an_error_and_no_detection(base, make, message):
    with pytest.raises(InputError, match=message):
        replace(base, attack=Sends(make), schedule=Schedule(), weights=base.weights.clone()).step()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda updates: Aggregation(updates.deltas.mean(0, keepdim=True)), r"`delta` has shape \[1, "),
        (lambda updates: Aggregation(updates.deltas.mean()), r"`delta` has shape \[\]"),
        (lambda updates: Aggregation(updates.mean(), accepted=torch.tensor([0, 1])), r"`accepted` has shape \[2\]"),
        (lambda updates: Aggregation(updates.mean(), accepted=torch.arange(6)), "true or false"),
        (lambda updates: updates.mean(), "must return a grmp.Aggregation"),
        (lambda updates: Aggregation(updates.mean(), diagnostics={"it": object()}), r"diagnostics\['it'\]"),
    ],
)
def test_a_faulty_defense_is_an_error(base, make, message):
    with pytest.raises(InputError, match=message):
        replace(base, defense=Returns(make)).step()


def test_arrays_and_tensors_are_recorded_as_plain_values(base):
    class Telling(Sends):
        def craft(self, view):
            found = {"norm": torch.tensor(2.0), "by": {np.int64(3): (np.float32(0.5), torch.tensor([1, torch.inf]))}}
            return Crafted(-view.own_updates.numpy(), found)

    def rule(updates):
        mean = updates.mean().double()
        updates.deltas.zero_()  # Its own copy, which the record must not follow.
        return Aggregation(mean, accepted=np.array([1, 1, 1, 1, 1, 0]), diagnostics={"kept": np.arange(2)})

    simulation = replace(base, attack=Telling(), defense=Returns(rule), schedule=Schedule())
    record = simulation.step()
    assert (record.attack, record.defense["kept"]) == ({"norm": 2, "by": {"3": [0.5, [1, None]]}}, [0, 1])
    assert json.dumps([client.accepted for client in record.clients[-2:]]) == "[true, false]"
    assert all(client.norm > 0 for client in record.clients)
    assert (RoundRecord.from_json(record.to_json()), simulation.weights.dtype) == (record, torch.float32)


def test_only_an_update_with_poison_counts_as_attacking(base, play):
    def first_alone(view):
        return view.own_updates.index_fill(0, torch.tensor(0), 1e-3)

    for make, expected in ((first_alone, [True, False]), (lambda view: view.own_updates.neg_(), [True, True])):
        record = replace(base, attack=Sends(make), schedule=Schedule()).step()
        assert [client.attacking for client in record.clients if client.malicious] == expected
    last = play("attack=label_flip", "federation.clients=24", "federation.attackers=10", "federation.rounds=2").records[
        -1
    ]
    counts = last.attack["poisoned_rows"]
    assert min(counts) == 0 < max(counts)
    assert [client.attacking for client in last.clients if client.malicious] == [count > 0 for count in counts]


def test_a_zero_step_counts_as_nothing_applied(base):
    assert not replace(base, defense=Returns(lambda updates: Aggregation(0 * updates.mean()))).step().applied


@pytest.mark.parametrize(
    "overrides",
    [
        ["model.learning_rate=1e30"],
        ["model.learning_rate=1e30", "attack=mimic"],
        ["model.learning_rate=1e30", "attack=fang_krum", "training.batch_size=64"],
        ["attack=gaussian", "attack.scale=1e30", "defense=fedavg"],
    ],
)
def test_a_diverged_run_fails(play, tmp_path, overrides):
    with pytest.raises(Diverged, match="diverged in round 1"):
        play("attack.start_round=1", *overrides)
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["status"] == "failed"


@pytest.mark.parametrize(
    ("overrides", "holds"),
    [
        (["attack=none"], [True, True, True]),
        (["attack=label_flip"], [True, True, True]),
        (["attack=alie", "threat.observes=global"], [True, True, True]),
        (["attack=alie", "attack.stop_round=2"], [True, False, False]),
    ],
)
def test_an_epsilon_is_given_only_while_no_update_depends_on_another(play, overrides, holds):
    private = ["defense=dp", "defense.noise_multiplier=1", "defense.bound=0.01", *overrides]
    play(*private, "federation.rounds=2")
    run = play(*private)
    assert ["epsilon" in record.defense for record in run.records] == holds
    assert (run.summary["guarantee"] is None) == all(holds)


def test_the_adaptive_attacker_audits_the_same_rows_whoever_takes_part(quick):
    overrides = ["attack=adaptive", "attack.start_round=9", "federation.participation=0.5", "partition=dirichlet"]
    simulation = set_up(compose([*quick, *overrides, "attack.manifold.steps=1"])).simulation
    rows = simulation.attack.audit.server.rows
    present = {tuple(client.id for client in simulation.step().clients if client.malicious) for _ in range(5)}
    assert len(present - {()}) > 1
    assert simulation.attack.audit.server.rows is rows
