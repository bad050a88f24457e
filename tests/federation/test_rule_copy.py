"""The attackers' copy of the rule answers as the real one would, and can never touch it."""

from dataclasses import replace

import pytest
import torch
from tiny import timeless

from grmp import Aggregation, Attack, Defense, InputError
from grmp.runs.assembly import assemble
from grmp.runs.composing import compose
from grmp.runs.settings import RunSettings


class Tries(Attack):
    def payload(self, view):
        self.view, sent = view, -view.own_updates
        self.answers = [view.trial(sent)[0], view.trial(5 * sent)[0], view.trial(sent)[0]]
        return sent


class Counts(Defense):
    """It declares none of its state, and keeps some of it on its class."""

    seeds = []  # noqa: RUF012

    def prepare(self, server):
        self.server, self.calls = server, 0

    def __call__(self, updates):
        self.calls += 1
        self.seeds.append(updates.seed)
        return Aggregation(updates.mean() / self.calls)


@pytest.fixture
def start(quick):
    def start(*overrides, **parts):
        settings = RunSettings.of(compose([*quick, "threat.knows_rule=true", *overrides]))
        return assemble(replace(settings, attack=Tries, **parts)).simulation

    return start


@pytest.mark.parametrize("defense", ["median", "foolsgold", "centered_clip", "reputation"])
def test_a_trial_foretells_the_real_step_and_changes_nothing(start, defense):
    simulation = start(f"defense={defense}")
    for _ in range(3):
        simulation.step()
    first, _, again = simulation.attack.answers
    assert torch.equal(first, again)
    torch.testing.assert_close(simulation.server.rate * first, simulation.last_step)


def test_the_copy_has_its_own_rows_seed_and_memory(start, monkeypatch):
    monkeypatch.setattr(Counts, "seeds", [])
    simulation = start(defense=Counts)
    for _ in range(3):
        simulation.step()
    real, copy = simulation.defense, simulation.attack.view.rule
    assert (real.calls, len(real.seeds), copy.calls, len(copy.seeds)) == (3, 3, 3, 3)
    assert not set(real.seeds) & set(copy.seeds)
    own = {text for rows in simulation.attack.view.rows for text in rows.texts}
    assert len(copy.server.rows) == len(real.server.rows)
    assert set(copy.server.rows.texts) <= own


def test_without_eavesdropping_the_copy_sees_no_honest_update(start):
    first, second = (start("threat.observes=global", "attack.start_round=1", "defense=median") for _ in range(2))
    second.clients = [
        rows if client in second.coalition else replace(rows, labels=(rows.labels + 1) % 4)
        for client, rows in enumerate(second.clients)
    ]
    first.step(), second.step()
    assert torch.equal(first.attack.answers[0], second.attack.answers[0])
    assert not torch.equal(first.weights, second.weights)


def test_there_is_no_copy_unless_it_is_granted(play):
    with pytest.raises(InputError, match="knows_rule=true"):
        play("attack=tailored", "threat.knows_rule=false")


def test_the_copy_resumes(play):
    same = ["attack=agr_tailored", "defense=foolsgold", "attack.trials=4"]
    play(*same, "federation.rounds=2")
    assert timeless(play(*same).records) == timeless(play(*same, out="whole").records)
