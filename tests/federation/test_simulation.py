from dataclasses import replace

import pytest
import torch
from tiny import set_up, timeless

from grmp.core.attack import Attack, Crafted
from grmp.core.building import build
from grmp.core.learner import Job
from grmp.core.randomness import training_seed
from grmp.core.schedule import Schedule
from grmp.errors import InputError
from grmp.federation.membership import Federation
from grmp.runs.composing import compose


@pytest.fixture(scope="module")
def start(quick):
    return lambda *overrides: set_up(compose([*quick, *overrides])).simulation


def play(simulation):
    return timeless([simulation.step() for _ in range(simulation.federation.rounds)])


def test_the_same_seed_gives_the_same_records_with_or_without_the_cache(start, tmp_path):
    plain = play(start("seed=0"))
    torch.manual_seed(1)
    for _ in ("filling", "reading"):
        assert play(start("seed=0", "cache.enabled=true", f"cache.dir={tmp_path}")) == plain
    assert (
        len(list(tmp_path.rglob("*.update"))) == 6 + 4 + 4 + 3 * 2
    )  # Updates, and the outputs on test and validation rows.
    assert play(start("seed=1")) != plain


def test_rows_and_roles_do_not_depend_on_the_attack_or_the_defense(start):
    first, second = start(), start("attack=sign_flip", "defense=median", "federation.attackers=1")
    assert [rows.fingerprint for rows in first.clients] == [rows.fingerprint for rows in second.clients]
    assert set(second.coalition) < set(first.coalition)


def test_attackers_are_drawn_at_random():
    federation = Federation(clients=6, attackers=2, rounds=1)
    assert {client for seed in range(30) for client in federation.coalition(seed)} == set(range(6))


class Honest(Attack):
    def payload(self, view):
        return view.own_updates


@pytest.mark.parametrize("defense", ["cosine", "krum", "bucketing", "foolsgold"])
def test_the_same_updates_under_other_roles_give_the_same_aggregate(start, defense):
    base, results = start(), []
    for attackers in (1, 2, 4):
        simulation = replace(
            base,
            federation=replace(base.federation, attackers=attackers),
            attack=Honest(),
            schedule=Schedule(),
            defense=build(compose([f"defense={defense}"])["defense"]),
        )
        assert sum(client.malicious for client in simulation.step().clients) == attackers
        results.append(simulation.weights)
    assert all(torch.equal(results[0], each) for each in results)


@pytest.mark.parametrize("steps", [(1, 2, -1), (-1, 1, 2)])
def test_no_client_inherits_anothers_weights(start, monkeypatch, steps):
    simulation = start("attack=none", "defense=fedavg", "federation.clients=3", "federation.server_rate=1")
    simulation.weights, remaining = torch.ones_like(simulation.weights), list(steps)

    def local_step(weights, subspace, job):
        assert (weights == 1).all()
        return torch.full((subspace.size,), float(remaining.pop()))

    monkeypatch.setattr(simulation.trainer, "_descend", local_step)
    simulation.step()
    assert float(simulation.weights[-1]) == pytest.approx(5 / 3)


def test_updates_count_by_their_rows_and_the_server_rate(start):
    simulation = start("attack=none", "defense=fedavg", "partition=dirichlet", "federation.server_rate=0.5")
    before, sizes = simulation.weights, torch.tensor([len(rows) for rows in simulation.clients])
    updates = simulation.trainer.train(
        before, [Job(rows, training_seed(0, 1, client)) for client, rows in enumerate(simulation.clients)]
    )
    simulation.step()
    torch.testing.assert_close(simulation.weights, before + 0.5 * (sizes / sizes.sum()) @ updates)


def test_a_broken_update_is_dropped_and_recorded(start):
    class Broken(Honest):
        def craft(self, view):
            return Crafted(view.own_updates * torch.nan)

    simulation = replace(start("defense=fedavg"), attack=Broken(), schedule=Schedule())
    record = simulation.step()
    assert [client.id for client in record.clients if client.accepted is False] == simulation.coalition
    assert record.defense["dropped"] == simulation.coalition
    assert simulation.weights.isfinite().all()
    assert "NaN" not in record.to_json()


def test_if_nobody_is_accepted_the_model_stays(start):
    simulation = start("defense.floor=1")
    before = simulation.weights.clone()
    assert not simulation.step().applied
    assert torch.equal(simulation.weights, before)


def test_partial_participation(start):
    simulation = start("federation.participation=0.5", "federation.rounds=6", "attack.start_round=1")
    records = [simulation.step() for _ in range(6)]
    assert {len(record.clients) for record in records} == {3}
    assert len({tuple(client.id for client in record.clients) for record in records}) > 1
    for record in records:
        assert (record.strength > 0) == any(client.malicious for client in record.clients)


def test_a_federation_too_large_for_memory_is_refused(start, monkeypatch):
    monkeypatch.setattr("grmp.runs.memory._capacity", lambda device: 100_000)
    with pytest.raises(InputError, match=r"6 updates of .* need about .* tuning=lora"):
        start()
