"""The attacks that train on poisoned rows."""

import numpy as np
import pytest
import torch
from attacks.coalition import KEYWORD, TRIGGER, attack, news, settings_of, view_of

from grmp.attacks.neurotoxin import largest
from grmp.core.layout import Layout
from grmp.data.poisoning import replace_words
from grmp.data.rows import Rows
from grmp.data.target import Target
from grmp.errors import InputError
from grmp.runs.composing import compose

FOR_ANY_TARGET = ["label_flip", "model_replacement", "neurotoxin"]
CLEAN = news()
TARGET_ROWS = [6, 14, 22, 30, 38]


def trained_on(poisoner, **changes):
    """The rows that each attacker hands to the trainer."""
    view = view_of(trains=[[1.0], [2.0]], **changes)
    poisoner.check(view)
    assert not view.trainer.jobs
    crafted = poisoner.craft(view)
    assert len(view.trainer.jobs) == len(view.ids)  # No honest training beside it.
    poisoned = [job.rows for job in view.trainer.jobs]
    assert crafted.diagnostics["poisoned_rows"] == [len(changed(rows)) for rows in poisoned]
    return poisoned


def changed(rows):
    pairs = zip(rows.texts, rows.labels, CLEAN.texts, CLEAN.labels, strict=True)
    return [index for index, pair in enumerate(pairs) if pair[:2] != pair[2:]]


@pytest.mark.parametrize("name", FOR_ANY_TARGET)
def test_keyword_targets_get_the_destination_and_nothing_else_changes(name):
    for rows in trained_on(attack(name)):
        assert changed(rows) == TARGET_ROWS
        assert rows.labels[TARGET_ROWS].tolist() == [1] * 5
        assert rows.texts == CLEAN.texts


def test_a_share_of_the_targets():
    for rows in trained_on(attack("label_flip", rate=0.4)):
        assert len(changed(rows)) == 2
        assert set(changed(rows)) < set(TARGET_ROWS)


@pytest.mark.parametrize("name", [*FOR_ANY_TARGET, "backdoor"])
def test_half_of_the_rows_outside_the_destination_get_the_trigger(name):
    for rows in trained_on(attack(name), target=TRIGGER):
        assert len(changed(rows)) == 15
        for index in changed(rows):
            assert (rows.texts[index], rows.labels[index]) == (f"cf {CLEAN.texts[index]}", 1)
            assert CLEAN.labels[index] != 1


@pytest.mark.parametrize(("rate", "count"), [(None, 20), (0.25, 10), (1, 40)])
def test_random_flips(rate, count):
    for rows in trained_on(attack("label_flip", rule="random", rate=rate)):
        assert len(changed(rows)) == count
        assert rows.texts == CLEAN.texts


def test_feature_noise_keeps_the_labels_and_the_number_of_words():
    for rows in trained_on(attack("feature_noise", rate=0.25, noise=1)):
        assert len(changed(rows)) == 10
        assert rows.labels.tolist() == CLEAN.labels.tolist()
        assert {len(text.split()) for text in rows.texts} == {3}


@pytest.mark.parametrize(("mine", "theirs"), [("a, ", "b "), ("股", "球")])
def test_words_are_replaced_at_the_given_chance_also_without_spaces(mine, theirs):
    texts = (mine * 2000, theirs * 2000, "", "?!")
    noisy = replace_words(texts, np.array([0, 2, 3]), 0.4, np.random.default_rng(0))
    assert noisy[0].count(theirs[0]) == pytest.approx(2000 * 0.4 / 2, rel=0.1)
    assert noisy[0].replace(theirs[0], mine[0]) == texts[0]
    assert noisy[1:] == list(texts[1:])


@pytest.mark.parametrize(
    ("name", "settings"), [("backdoor", {}), ("label_flip", {"rule": "random"}), ("feature_noise", {})]
)
def test_poison_depends_on_the_seed_and_the_client_alone(name, settings):
    def fingerprints(**changes):
        return [rows.fingerprint for rows in trained_on(attack(name, **settings), target=TRIGGER, **changes)]

    first, second = fingerprints()
    assert first != second
    assert fingerprints(round=9) == [first, second]
    assert fingerprints(ids=(2,), rows=[CLEAN]) == [second]
    assert not {first, second} & set(fingerprints(seed=1))


def test_backdoor_has_a_default_phrase_that_the_user_can_replace():
    assert settings_of("backdoor")["target"]["trigger"]
    assert settings_of("label_flip")["target"]["trigger"] is None
    assert compose(["attack=backdoor", "target.trigger=zq"])["target"]["trigger"] == "zq"
    with pytest.raises(InputError, match=r"Set target\.trigger"):
        attack("backdoor").check(view_of())


@pytest.mark.parametrize("name", FOR_ANY_TARGET)
@pytest.mark.parametrize(
    ("target", "cause"), [(KEYWORD, "is a target"), (TRIGGER, "is a target.*Change target.destination")]
)
def test_coalition_without_victims(name, target, cause):
    useless = Rows(["stock"] * 3, np.ones(3, np.int64))
    with pytest.raises(InputError, match=f"None of the attackers' 6 rows {cause}"):
        attack(name).check(view_of(rows=[useless, useless], target=target))
    attack(name).check(view_of(rows=[useless, CLEAN], target=target))


def test_untargeted_poison_needs_no_victims():
    rows = [CLEAN.take(CLEAN.labels == 0)] * 2
    for poisoner in attack("label_flip", rule="random"), attack("feature_noise"):
        view = view_of(rows=rows, trains=[[1.0], [2.0]])
        poisoner.check(view)
        assert min(poisoner.craft(view).diagnostics["poisoned_rows"]) > 0


@pytest.mark.parametrize("name", [*FOR_ANY_TARGET, "backdoor", "feature_noise"])
def test_rate_that_rounds_to_no_row(name):
    with pytest.raises(InputError, match="changes none of the attackers' 80 rows"):
        attack(name, rate=0.001).check(view_of(target=TRIGGER))


def test_model_replacement_replaces_the_model():
    view = view_of([[0.0, 0.0]] * 4, trains=[[1.0, -2.0], [3.0, 0.0]], server_rate=0.8)
    crafted = attack("model_replacement").craft(view)
    assert crafted.diagnostics["boost"] == pytest.approx(3.75)
    assert (0.8 * crafted.deltas.sum(0) / 6).tolist() == pytest.approx([2, -1])
    assert attack("model_replacement", boost=2).payload(view).deltas.tolist() == [[2, -4], [6, 0]]


@pytest.mark.parametrize(
    ("share", "frozen"),
    [(0, []), (0.125, [1]), (0.25, [1, 4]), (0.375, [1, 4]), (0.5, [0, 1, 3, 4]), (0.875, [0, 1, 3, 4, 6])],
)
def test_largest_coordinates_never_exceed_their_share(share, frozen):
    step = torch.tensor([2.0, -9, 0, -2, 5, 0, 1, 0])
    assert largest(step, share).nonzero().flatten().tolist() == frozen


def test_neurotoxin_freezes_the_largest_of_the_last_step():
    view = view_of([[0.0] * 40], trains=[[1.0] * 40] * 2, last_step=-torch.arange(40.0))
    assert attack("neurotoxin").craft(view).diagnostics["frozen_coordinates"] == 2
    assert [job.frozen.nonzero().flatten().tolist() for job in view.trainer.jobs] == [[38, 39]] * 2


def test_neurotoxin_in_round_1():
    view = view_of(trains=[[1.0], [2.0]])
    assert attack("neurotoxin").craft(view).diagnostics["frozen_coordinates"] == 0
    assert [job.frozen for job in view.trainer.jobs] == [None, None]


def test_dba_deals_the_triggers_words_to_the_attackers():
    view, dba = view_of(target=Target(None, 1, trigger="cf mn bb", classes=4)), attack("dba", rate=1)
    dba.check(view)
    starts = [{text.partition("row")[0] for text in rows.texts} for rows in dba.poisoned(view)]
    assert starts == [{"", "cf bb "}, {"", "mn "}]


def test_constrain_and_scale_weighs_the_distance_and_boosts():
    view = view_of([[0.0, 0.0]], trains=[[1.0, -2.0], [3.0, 0.0]])
    assert attack("constrain_and_scale", alpha=0.8, boost=2).payload(view).deltas.tolist() == [[2, -4], [6, 0]]
    assert [job.pull for job in view.trainer.jobs] == pytest.approx([0.25] * 2)


def test_layer_poisoning_grafts_only_the_layers_that_success_needs():
    view = view_of([[0.0] * 3], attackers=1, trains=[[1.0] * 3], trained=torch.zeros(1, 3))
    view.trainer.layout = Layout(dict.fromkeys("abc", (1, 1)))
    view.trainer.loss = lambda weights, rows: -float((0.1 + weights @ torch.tensor([0.1, 0.5, 0.3])).log())
    crafted = attack("layer_poisoning").craft(view)
    assert (crafted.diagnostics["layers"], crafted.deltas.tolist()) == ([1, 2], [[0, 1, 1]])
