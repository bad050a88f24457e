"""The audits in a federation of tiny models."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from tiny import set_up

import grmp
from grmp.attacks.grmp.graph import UpdateGraph
from grmp.core import geometry
from grmp.core.building import build
from grmp.core.defense import Defense, ServerView
from grmp.errors import InputError
from grmp.runs.composing import compose

AUDITS = ["semantic_audit", "structural_audit", "dual_audit"]
ON_THE_MODEL = ["trigger_audit", "full_audit", "learned_trust"]


@pytest.fixture(scope="module")
def start(quick, tmp_path_factory):
    cache = ["cache.enabled=true", f"cache.dir={tmp_path_factory.mktemp('updates')}"]
    larger = ["data.train_size=1200", "data.server_size=200", "training.epochs=2", "attack.start_round=4"]
    return lambda *overrides: set_up(compose([*quick, *cache, *larger, *overrides]))


def attack_round(simulation):
    return [simulation.step() for _ in range(4)][-1]


@pytest.mark.parametrize("audit", AUDITS)
def test_an_audit_rejects_grmp_and_nobody_else(start, audit):
    record = attack_round(start(f"defense={audit}").simulation)
    assert [client.accepted for client in record.clients] == [not client.attacking for client in record.clients]


def test_the_cosine_filter_does_not(start):
    assert all(client.accepted for client in attack_round(start().simulation).clients if client.attacking)


class Witness(Defense):
    def __call__(self, updates):
        self.updates = deepcopy(updates)
        return grmp.aggregate("fedavg", updates.deltas)


def test_the_adaptive_attacker_is_honest_in_every_layer(start):
    simulation = replace(start("attack=adaptive").simulation, defense=Witness())
    record, updates = attack_round(simulation), simulation.defense.updates
    attacking = torch.tensor([client.attacking for client in record.clients])
    for span in simulation.trainer.layout.layers:
        layer = replace(updates, deltas=updates.deltas[:, span])
        honest = UpdateGraph.of(layer.take(~attacking))
        assert honest.norms.min() <= layer.norms[attacking].min() <= layer.norms[attacking].max() <= honest.norms.max()
    structural = build(compose(["defense=structural_audit"])["defense"])
    structural.prepare(ServerView(None, simulation.trainer))
    assert structural(updates).accepted.all()
    assert record.attack["risk"] < 0.8 or record.attack["strength_sent"] == 0


def test_a_small_budget_reaches_everyone_in_time(start):
    experiment = start("defense=dual_audit", "defense.budget=2", "attack=none")
    simulation, witness = experiment.simulation, Witness()
    replace(simulation, defense=witness).step()
    audited = [
        simulation.defense(replace(witness.updates, round=number)).diagnostics["audited"] for number in range(20)
    ]
    assert {len(each) for each in audited} == {2}
    assert set().union(*audited) == set(range(6))
    assert len(set(range(6)).intersection(*audited)) == 1  # The most suspect, every time.


@pytest.mark.parametrize("audit", ["semantic_audit", "dual_audit", *ON_THE_MODEL[:2]])
def test_an_update_that_wrecks_the_model_is_rejected(start, audit):
    simulation, witness = start(f"defense={audit}", "attack=none").simulation, Witness()
    replace(simulation, defense=witness).step()
    witness.updates.deltas[0] *= 1e30
    result = simulation.defense(replace(witness.updates))
    assert not result.accepted[0]
    assert geometry.norm(result.delta) < 100


def test_the_figures_are_drawn_and_the_records_hold_no_text_unless_asked(quick, tmp_path):
    run = grmp.run(*quick, "defense=dual_audit", f"output_dir={tmp_path / 'plain'}")
    assert {"heat_maps.png", "trust_graph.pdf"} <= {path.name for path in (run.folder / "figures").iterdir()}
    assert run.records[0].defense["heat_maps"]["tokens"] is None
    shown = set_up(compose([*quick, "defense=semantic_audit", "defense.record_text=true"])).simulation.step()
    assert shown.defense["heat_maps"]["tokens"][0] == "[CLS]"


@pytest.mark.parametrize("audit", AUDITS + ON_THE_MODEL)
def test_an_audit_needs_a_run(audit):
    with pytest.raises(InputError):
        grmp.aggregate(audit, torch.randn(6, 10))


@pytest.mark.parametrize("audit", ["dual_audit", *ON_THE_MODEL])
def test_an_audit_needs_server_rows(start, audit):
    with pytest.raises(InputError, match="server_size"):
        start(f"defense={audit}", "data.server_size=0")


@pytest.fixture(scope="module")
def trained(start):
    """A simulation after three honest rounds, and a copy of it that goes on under another defense."""

    def after(defense, *overrides):
        assembly = start("defense=fedavg", *overrides)
        for _ in range(3):
            assembly.simulation.step()
        defense.prepare(assembly.owned)
        return replace(assembly.simulation, defense=defense)

    return after


def test_the_trigger_audit_finds_a_rare_trigger_and_says_so(trained):
    record = trained(
        grmp.rule("trigger_audit"), "attack=rare_embedding", "target.trigger=rally", "attack.length=3"
    ).step()
    scores = {role: [each.score for each in record.clients if each.attacking == role] for role in (True, False)}
    assert min(scores[True]) > max(scores[False])
    phrases = zip(record.clients, record.defense["phrases"], strict=True)
    assert all("rally" in phrase["tokens"] for client, phrase in phrases if client.attacking)


def test_poison_builds_up_under_fedavg_and_not_under_the_full_audit(trained):
    """Its first round lets some through: these honest models still disagree widely.

    On this seed, an imitation that is not checked wrecks the model.
    """
    blunt = "attack=payload", "attack.search.victim_share=0.55", "attack.search.neighbour_share=0.2"
    simulations = (
        trained(grmp.rule(name), *blunt, "data.test_size=500", "seed=1") for name in ("fedavg", "full_audit")
    )
    plain, audited = ([each.step() for _ in range(3)] for each in simulations)
    assert audited[0].asr < plain[0].asr
    assert max(each.asr for each in audited[1:]) < 0.15 < 0.8 < min(each.asr for each in plain[1:])
    assert min(each.accuracy for each in audited) > 0.85
    assert audited[-1].non_target_accuracy > plain[-1].non_target_accuracy + 0.1


def test_the_full_audit_hints_at_the_class_of_the_servers_row_in_each_question(start, monkeypatch):
    assembly, witness, taught = start("defense=full_audit", "attack=none"), Witness(), []
    audit, server = assembly.simulation.defense, assembly.owned
    replace(assembly.simulation, defense=witness).step()
    monkeypatch.setattr(server.trainer, "imitate", lambda weights, *lesson: taught.append(lesson) or 0 * weights)
    for hint in (0, 2):
        copy = deepcopy(audit)
        copy.hint = hint
        copy(replace(witness.updates))
    (asked, plain), (_, hinted) = taught
    own = {
        row.tobytes(): label for row, label in zip(server.trainer.encode(server.rows), server.rows.labels, strict=True)
    }
    for row, label, added in zip(asked.inputs, asked.labels, (hinted - plain).round().tolist(), strict=True):
        assert label == own.get(row.tobytes(), label)
        assert added == [(2 if row.tobytes() in own else 1) * (each == label) for each in range(4)]


def test_the_full_audit_moves_a_word_only_as_most_clients_do(start):
    simulation, witness = start("defense=full_audit", "attack=none").simulation, Witness()
    replace(simulation, defense=witness).step()
    layout, name = simulation.trainer.layout, simulation.trainer.vocabulary.name
    padding = layout.split(witness.updates.deltas)[name][:, 0]  # No question holds it.
    padding[:2, 0], padding[:4, 1] = 1.0, 0.5
    assert layout.split(simulation.defense(replace(witness.updates)).delta)[name][0, :3].tolist() == [0, 0.5, 0]


def test_the_full_audit_bounds_what_a_steady_push_on_a_word_adds_up_to(start):
    simulation, witness = start("defense=full_audit", "defense.forgetting=0.2", "attack=none").simulation, Witness()
    replace(simulation, defense=witness).step()
    layout, name = simulation.trainer.layout, simulation.trainer.vocabulary.name
    layout.split(witness.updates.deltas)[name][:, 0, 0] = 0.01  # Padding, which no question holds.

    def step_from(drift):
        layout.split(weights := witness.updates.broadcast.clone())[name][0, 0] += drift
        return layout.split(simulation.defense(replace(witness.updates, broadcast=weights)).delta)[name][0, 0].item()

    assert [step_from(drift) for drift in (0, 0.05, 0.1)] == pytest.approx([0.01, 0, -0.01], abs=1e-6)


def test_learned_trust_learns_what_an_untrained_policy_does_not(trained):
    def share(**settings):
        simulation = trained(grmp.rule("learned_trust", **settings), "attack=payload")
        last = [simulation.step() for _ in range(2)][-1].clients
        return sum(each.weight for each in last if each.attacking)

    assert share() < 0.1 < share(learning_rate=0)


def test_adaptive_attackers_with_one_class_are_told_so(start):
    simulation = start("attack=adaptive").simulation
    view = simulation._view(tuple(range(6)), 1.0)
    one_class = [rows.take(rows.labels == view.target.source) for rows in view.rows]
    with pytest.raises(InputError, match="attackers hold rows of one class"):
        simulation.attack.check(replace(view, rows=one_class))
