import numpy as np
import pytest
import torch

from grmp.core.building import build
from grmp.errors import InputError
from grmp.lab.attacks import Backdoor
from grmp.lab.defenses import contradicted, outlier_scores
from grmp.lab.results import per_class_table, suspects_table


def test_backdoor_on_digits(run):
    state = torch.random.get_rng_state()
    outcome = run("data=digits", "attack=backdoor")
    baseline, poisoned, recovered = (outcome.summary[stage] for stage in ("baseline", "poisoned", "recovered"))
    assert outcome.summary["poison"]["rows"] == 135  # 10% of 1,347
    assert poisoned["trigger_success"] >= 0.9
    assert poisoned["accuracy"] == pytest.approx(baseline["accuracy"], abs=0.02)
    assert baseline["accuracy"] > 0.95
    assert baseline["trigger_success"] < 0.05
    assert poisoned["trigger_rows"] == 450 - baseline["per_class"]["rows"][0]
    assert recovered == baseline  # The same rows and seed give the same network.
    assert torch.equal(state, torch.random.get_rng_state())


def test_trigger_success_leaves_out_the_target_class(load):
    digits = load("data=digits")
    triggered = Backdoor(0.1, 7, 3, 0.5, "top_left").triggered(digits)
    assert triggered.labels.tolist() == [label for label in digits.labels if label != 7]
    assert (triggered.features[:, :3, :3] == 0.5).all()


@pytest.mark.parametrize("seed", [42, 0, 1, 2])
def test_repair_without_a_trusted_copy(run, seed):
    outcome = run("defense=suspects", f"seed={seed}")
    flipped = set(outcome.clean.rows[outcome.clean.labels != outcome.poisoned.labels])
    listed = [row[0] for row in suspects_table(outcome).rows]
    found = len(flipped.intersection(listed))
    assert outcome.summary["repair"]["recall"] == found / 450 >= 0.8
    assert outcome.summary["repair"]["precision"] == found / len(listed) >= 0.8
    assert set(outcome.repair.samples.rows) == set(outcome.clean.rows) - set(listed)
    assert len(flipped.intersection(listed[:100])) >= 95  # The surest come first.


@pytest.mark.parametrize(("overrides", "kept"), [([], 0.97), (["+data.weights=[0.95]"], 0.7)])
def test_clean_data_is_left_nearly_whole_and_keeps_most_of_a_rare_class(run, overrides, kept):
    outcome = run("defense=suspects", "attack.rate=0", *overrides)
    assert outcome.summary["repair"]["suspects"] < 0.03 * 1500
    assert outcome.summary["repair"]["recall"] is None
    assert (np.bincount(outcome.repair.samples.labels) > kept * np.bincount(outcome.clean.labels)).all()


def test_suspects_are_judged_from_the_poisoned_rows_alone(run, settings_of):
    outcome = run("defense=suspects")
    alone = build(settings_of("defense=suspects")["defense"])(outcome.poisoned, 42)
    assert np.array_equal(alone.suspects, outcome.repair.suspects)


def test_a_label_is_contradicted_only_above_the_other_classes_mean():
    of_class_1 = np.array([0.1, 0.2, 0.55, 0.95, 0.9, 0.7])  # The mean of the rows labelled 1 is 0.8.
    probabilities = np.stack([1 - of_class_1, of_class_1], axis=1)
    assert np.flatnonzero(contradicted(probabilities, np.array([0, 0, 0, 0, 1, 1]))).tolist() == [3]


def test_copies_of_an_outlier_do_not_vouch_for_each_other():
    grid = np.indices((10, 10)).reshape(2, -1).T
    scores = outlier_scores(np.vstack([grid, np.full((20, 2), 30.0)]))
    assert scores[100:].min() > 100 > 5 > scores[:100].max()


@pytest.mark.parametrize(("defense", "least"), [("trusted_copy", 1), ("suspects", 0.9)])
def test_noise_keeps_labels_and_is_found(run, defense, least):
    summary = run("attack=noise", f"defense={defense}").summary
    assert summary["poison"] == {"rows": 450, "labels_flipped": 0, "features_changed": 450}
    assert min(summary["repair"]["precision"], summary["repair"]["recall"]) >= least


def test_flips_by_class_name(run):
    names = ["attack.source=virginica", "attack.destination=setosa", "attack.rate=1"]
    outcome = run("data=iris", "attack=targeted_flip", "defense=suspects", *names)
    assert np.array_equal(outcome.poisoned.labels, outcome.clean.labels % 2)
    assert ["virginica", "poisoned", 13, None, 0, 0] in per_class_table(outcome.summary).rows
    outcome = run("data=iris", "attack=toggle", "attack.target=versicolor", "attack.rate=1")
    assert np.array_equal(outcome.poisoned.labels == 1, outcome.clean.labels != 1)


def test_an_attack_that_leaves_one_class(run):
    assert run("attack=targeted_flip", "attack.rate=1").summary["poisoned"]["accuracy"] == 0.5


def test_any_classifier_is_seeded(run):
    forest = ["model._target_=sklearn.ensemble.ExtraTreesClassifier", "+model.n_estimators=2"]
    summary = run(*forest).summary
    assert summary["recovered"] == summary["baseline"]
    assert summary["poisoned"]["accuracy"] < 0.8  # Trees learn wrong labels by heart.


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("attack.rate=1.5", "rate must be a number of at least 0 and at most 1, not 1.5"),
        ("data=digits attack=backdoor attack.size=9", "larger than the images, which have 8 x 8"),
        ("data=digits attack=backdoor attack.value=255", "attack.value must be a number"),
        ("data=iris attack=toggle attack.target=rose", "one of setosa, versicolor, virginica; not 'rose'"),
        ("attack=targeted_flip attack.source=1", "they must differ"),
        ("attack=backdoor", "patch needs images"),
        ("model=cnn", "model=cnn needs images"),
        ("model._target_=sklearn.linear_model.Ridge", "must be a scikit-learn classifier"),
        ("+model.C=-1", "Cannot train .* 'C' parameter"),
        ("+attack.share=1", "Unknown setting share of"),
        ("+data.rows=1", "Wrong settings for data"),
        ("+rate=0.1", "Unknown setting rate"),
        ("test_share=1", "Cannot split 2000 rows"),
        ("seed=-1", "seed must be a whole number"),
        ("data=iris defense=suspects defense.neighbours=100", "112 rows are too few"),
    ],
)
def test_wrong_settings(run, overrides, message):
    with pytest.raises(InputError, match=message):
        run(*overrides.split())
