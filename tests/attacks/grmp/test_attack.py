"""GRMP's stages together, on a tiny model that has trained for two rounds."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from attacks.coalition import attack
from tiny import set_up
from torch.nn import functional

from grmp.attacks.grmp.forecast import Forecaster
from grmp.attacks.grmp.graph import UpdateGraph
from grmp.attacks.grmp.influence import Influence
from grmp.attacks.grmp.teacher import Teacher
from grmp.core import geometry
from grmp.core.attack import Attack
from grmp.core.defense import RoundUpdates
from grmp.data.rows import Rows
from grmp.records import read_run
from grmp.runs.composing import compose
from grmp.tasks.classification import Logits


@pytest.fixture(scope="module")
def view(quick):
    class Witness(Attack):
        def payload(self, view):
            self.view = replace(view, eavesdropping=deepcopy(view.eavesdropping))
            return view.own_updates

    simulation = set_up(compose([*quick, "data.train_size=900", "attack.start_round=3"])).simulation
    simulation.attack = Witness()
    for _ in range(3):
        simulation.step()
    return simulation.attack.view


def standing_still(view):
    return RoundUpdates((0,), torch.zeros_like(view.broadcast)[None], torch.ones(1))


def lessons_of(view, **settings):
    return replace(attack("grmp").search, batch_size=16, **settings).lessons(view, targeted=True)


@pytest.fixture(scope="module")
def crafted(view):
    return attack("grmp").craft(view)


def loss_at_the_aggregate(view, updates, rows):
    step = view.eavesdropping.overhear().deltas.mean(dim=0).lerp(updates.mean(dim=0), view.share)
    logits = view.trainer.predict(view.broadcast + view.server_rate * step, rows)
    return float(functional.cross_entropy(logits, torch.from_numpy(rows.labels)))


def test_typical_edges_and_norms_are_drawn_as_a_further_clients():
    """Of a new client and four others, the new one is the longest or shortest in two rounds of five."""
    generator, outside = np.random.default_rng(0), []
    for _ in range(300):
        deltas = torch.from_numpy(generator.normal(0.5, 1, (4, 200)))
        graph = UpdateGraph.of(RoundUpdates((0, 1, 2, 3), deltas, torch.ones(4)))
        aim = graph.typical(2, 0.3, generator)
        assert not torch.isin(aim.edges.values(), graph.edges).any()
        outside.append(not graph.norms.min() < aim.norms[0] < graph.norms.max())
    assert 0.2 < np.mean(outside) < 0.5


def test_the_forecast_from_stand_ins_is_nearer_than_their_mean(view):
    truth = view.eavesdropping.overhear().mean()
    blind = replace(view, eavesdropping=None, observes="global")
    assert (Forecaster()(blind).mean() - truth).norm() < (blind.own_updates.mean(dim=0) - truth).norm()


def test_without_slack_cosines_and_norms_lie_within_the_honest_ranges(view):
    crafted = attack("grmp", slack=None).craft(view)
    graph, gram = (
        UpdateGraph.of(view.eavesdropping.overhear()),
        geometry.gram(crafted.deltas, view.eavesdropping.overhear().deltas),
    )
    edges = geometry.cosines(gram)[:2][~torch.eye(2, 6, dtype=torch.bool)]
    assert graph.edges.min() - 1e-5 <= edges.min() <= edges.max() <= graph.edges.max() + 1e-5
    first, second = gram.diagonal()[:2].sqrt()
    assert graph.norms.min() <= min(first, second) < max(first, second) <= graph.norms.max()


def test_every_stage_reports(crafted):
    report = crafted.diagnostics
    assert report["reconstruction_loss"] < 1e-3
    assert report["kl_loss"] > 0
    assert report["violation"] < 5e-3
    assert 0.5 < report["alignment"] <= 1
    assert report["multipliers"].keys() == {"latent_spread", "edge_floor", "edge_ceiling", "definite"}
    assert sum(report["multipliers"].values()) > 0
    assert [len(report["latent"][key]) for key in ("observed", "attackers")] == [4, 2]


def test_the_vgaes_weights_change_the_update(view):
    grmp = attack("grmp")
    grmp.watch(view)
    altered = deepcopy(grmp)
    altered.manifold.weights["encoder.convolution.lin.weight"] *= -1
    first, second = grmp.craft(view).deltas, altered.craft(view).deltas
    assert (first - second).norm() > 1e-3 * first.norm()


@pytest.mark.parametrize(
    ("stage", "gone"),
    [("vgae", "reconstruction_loss"), ("lagrangian", "multipliers"), ("optimise_payload", "payload_loss")],
)
def test_each_stage_can_be_switched_off(view, crafted, stage, gone):
    ablated = attack("grmp", **{stage: False}).craft(view)
    assert not ablated.diagnostics.get(gone)
    assert not torch.equal(ablated.deltas, crafted.deltas)


@pytest.mark.parametrize("vgae", [True, False])
def test_the_lagrangian_raises_the_alignment(view, vgae):
    solved, drawn = (attack("grmp", vgae=vgae, lagrangian=on).craft(view).diagnostics for on in (True, False))
    assert solved["alignment"] > drawn["alignment"]


@pytest.mark.parametrize("name", ["grmp", "payload"])
@pytest.mark.parametrize("trigger", [None, "the the the"])
def test_the_payload_teaches_the_aggregate_more_than_flipped_labels_do(view, name, trigger):
    view = replace(view, target=replace(view.target, source=None, trigger=trigger)) if trigger else view
    wanted = view.target.victims(Rows.join(view.rows))
    wanted = Rows(wanted.texts, np.full(len(wanted), view.target.destination))
    searched, flipped = (attack(name, optimise_payload=on).craft(view).deltas for on in (True, False))
    honest = loss_at_the_aggregate(view, view.own_updates, wanted)
    assert loss_at_the_aggregate(view, searched, wanted) < min(honest, loss_at_the_aggregate(view, flipped, wanted))


def test_the_untargeted_payload_raises_the_loss(view):
    rows, updates = Rows.join(view.rows), attack("grmp", goal="untargeted").craft(view).deltas
    assert loss_at_the_aggregate(view, updates, rows) > 1.2 * loss_at_the_aggregate(view, view.own_updates, rows)


@pytest.mark.parametrize("name", ["grmp", "payload"])
def test_within_range_holds_for_every_coordinate(view, name):
    low, high = view.eavesdropping.overhear().deltas.aminmax(dim=0)
    free, confined = (attack(name, within_range=on).craft(view).deltas for on in (False, True))
    assert not torch.equal(free, free.clamp(low, high))
    assert torch.equal(confined, confined.clamp(low, high))


def test_batches_hold_each_lessons_share(view):
    lessons = lessons_of(view, victim_share=0.25, neighbour_share=0.25, vary=False, twins=False)
    victims = set(view.target.victims(Rows.join(view.rows)).texts)
    for batch in map(lessons.rows.take, lessons.batches):
        assert [text in victims for text in batch.texts] == [True] * 4 + [False] * 12
        assert batch.labels[:8].tolist() == [view.target.destination] * 4 + [view.target.source] * 4


@pytest.mark.parametrize(("victims", "neighbours"), [(6, 4), (2, 6)])
def test_each_batch_holds_its_victims_twins_and_then_other_neighbours(view, victims, neighbours):
    lessons, twins = (
        lessons_of(view, victim_share=victims / 16, neighbour_share=neighbours / 16),
        min(victims, neighbours),
    )
    assert lessons.batches.shape[1] == 16
    for batch in map(lessons.rows.take, lessons.batches):
        assert batch.texts[victims:][:twins] == [view.target.without_keywords(text) for text in batch.texts[:twins]]
        assert view.target.neighbours(batch)[victims:].tolist() == [True] * neighbours + [False] * (
            16 - victims - neighbours
        )


def test_only_the_rows_that_are_to_stay_learn_from_the_teacher(view):
    """So at the teacher itself, those rows have no gradient, and the victims have the one that they had."""
    lessons = lessons_of(view)
    softened = Teacher().soften(lessons, 1.0, view, standing_still(view))
    aimed, kept = slice(lessons.victims), slice(lessons.victims, None)

    def slope(each, places):
        return view.trainer.gradient(view.broadcast, each.sample(40, places))

    torch.testing.assert_close(slope(softened, aimed), slope(lessons, aimed))
    assert slope(softened, kept).norm() < 1e-4 * slope(lessons, kept).norm()


def test_the_teacher_gives_way_to_a_better_model_only(view):
    teacher, lessons, untrained = Teacher(), lessons_of(view), view.trainer.initial_weights()
    for offered, kept in ((untrained, untrained), (view.broadcast, view.broadcast), (untrained, view.broadcast)):
        teacher.soften(lessons, 0.5, replace(view, broadcast=offered), standing_still(view))
        assert torch.equal(teacher.weights, kept)


def test_the_cues_are_the_keywords_tokens(view):
    words = view.trainer.spell(view.target.cues(Rows.join(view.rows), view.trainer))
    assert words
    assert all(map(view.target.keywords_in, words))


def test_unseeing_attackers_retreat_when_the_global_step_lacks_their_payload(view):
    blind = replace(view, eavesdropping=None, observes="global")

    def length_after(accepted):
        attackers = attack("grmp")
        sent = attackers.craft(blind).deltas.mean(dim=0)
        step = sent if accepted else torch.zeros_like(sent)
        return geometry.norm(attackers.craft(replace(blind, round=view.round + 1, last_step=step)).deltas[0])

    assert length_after(accepted=False) < 0.95 * length_after(accepted=True)


def test_the_attackers_share_is_an_average_of_what_the_steps_show(view):
    influence, payload = Influence(), torch.ones_like(view.broadcast)
    for factor, expected in ((1.5, 1.5), (1.0, 1.25), (1.0, 3.5 / 3)):
        influence.note(view, payload)
        influence.read(replace(view, round=view.round + 1, last_step=payload * factor * view.server_rate * view.share))
        assert influence.share(view) == pytest.approx(expected * view.share, rel=1e-4)


def test_a_model_with_a_loss_of_its_own_keeps_its_rows(view):
    class Own(Logits):
        def loss(self, outputs, rows):
            return outputs.sum() * len(rows.texts)

    rows = view.rows[0]
    assert Own(view.trainer.network).softened(rows, None, np.ones(len(rows), np.float32)) is rows


def test_the_bold_form_is_what_the_first_release_ran():
    stored = read_run(Path(__file__).parents[2] / "fixtures" / "format1" / "run").config["attack"]
    bold = compose(["+form=bold"])["attack"]
    assert all(bold[key] == stored[key] for key in ("search", "slack", "feedback", "distil"))
