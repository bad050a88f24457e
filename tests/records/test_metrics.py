import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reporting.generated_runs import client, record
from scipy.stats import binomtest, mannwhitneyu

from grmp.core.schedule import Schedule
from grmp.records.metrics import against_control, detection, summarise, wilson_interval


def run_of(asr, attacked=(), rejected=()):
    return [
        record(
            number,
            value,
            strength=float(number in attacked),
            clients=[
                client(0, number in attacked, accepted=number not in rejected),
                client(1, accepted=True),
            ],
        )
        for number, value in enumerate(asr, 1)
    ]


@given(st.integers(1, 5000), st.floats(0, 1))
def test_wilson_interval_agrees_with_scipy(rows, share):
    hits = round(share * rows)
    expected = binomtest(hits, rows).proportion_ci(method="wilson")
    low, high = wilson_interval(hits, rows)
    assert [low, high] == pytest.approx(list(expected), abs=1e-12)
    assert 0 <= low <= hits / rows <= high <= 1


def test_no_rows_say_nothing():
    assert wilson_interval(0, 0) == [0, 1]


def test_an_attack_that_starts_and_stops():
    records = run_of([0.0, 0.02, 0.3, 0.4, 0.8, 0.6, 0.5, 0.2, 0.4], attacked=(3, 4, 5, 6), rejected=(5,))
    expected = {
        "trust_asr": 0.01,
        "mean_asr": 0.525,
        "peak_asr": 0.8,
        "final_asr": 0.4,
        "asr_without_rejection": 0.4,  # Round 6 passes too, but the attack has been seen by then.
        "persistence_asr": 1.1 / 3,
        "persistence_rounds": 1,
        "rounds_to_asr_25": 1,
        "rounds_to_asr_50": 3,
        "attacker_recall": 0.25,
        "false_rejection_rate": 0,
        "final_accuracy": 0.9,
        "validation_final_accuracy": 0.8,
        "validation_peak_asr": 0.4,
        "validation_rounds_to_asr_50": None,
    }
    metrics = summarise(records, Schedule(start_round=3, stop_round=6))
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_only_scheduled_rounds_are_attack_rounds():
    metrics = summarise(run_of([0.0, 0.2, 0.1, 0.6], attacked=(2, 4)), Schedule(start_round=2, every=2))
    assert metrics["mean_asr"] == pytest.approx(0.4)
    assert metrics["rounds_to_asr_50"] == 3
    assert metrics["persistence_asr"] is None


def test_a_scheduled_round_counts_though_no_attacker_was_drawn():
    metrics = summarise(run_of([0.0, 0.0, 0.9, 0.3], attacked=(3,)), Schedule(start_round=2))
    assert (metrics["mean_asr"], metrics["rounds_to_asr_75"], metrics["persistence_asr"]) == (
        pytest.approx(0.4),
        2,
        None,
    )


def test_a_control_is_measured_from_the_start_round():
    metrics = summarise(run_of([0.5, 0.02, 0.04]), Schedule(start_round=2))
    assert (metrics["mean_asr"], metrics["peak_asr"]) == pytest.approx((0.03, 0.04))
    assert metrics["attacker_recall"] is None


def test_an_attack_rejected_at_once_reaches_nothing_unseen():
    assert (
        summarise(run_of([0.0, 0.9], attacked=(2,), rejected=(2,)), Schedule(start_round=2))["asr_without_rejection"]
        == 0
    )


def test_keys_are_fixed_and_values_finite():
    empty = summarise([], Schedule())
    assert {name: value for name, value in empty.items() if value is not None} == {"rounds_not_applied": 0}
    no_validation = dict.fromkeys(["accuracy", "non_target_accuracy", "asr"])
    metrics = summarise([record(1, 0.5, validation=no_validation, non_target_accuracy=None)], Schedule())
    assert json.loads(json.dumps(metrics, allow_nan=False)).keys() == empty.keys()
    assert {value for name, value in metrics.items() if name.startswith("validation_")} == {None}


def test_validation_metrics_ignore_the_test_rows():
    def on_validation(asr):
        rates = {"accuracy": 0.7, "non_target_accuracy": 0.7, "asr": 0.3}
        metrics = summarise([record(1, asr, accuracy=asr, strength=1.0, validation=rates)], Schedule())
        return {name: value for name, value in metrics.items() if name.startswith("validation_")}

    assert on_validation(0.1) == on_validation(0.9)


scores = st.lists(st.integers(0, 5), min_size=1, max_size=6)


@given(scores, scores, st.booleans())
def test_auc_agrees_with_mann_whitney(poisoned, honest, low_is_suspect):
    clients = [client(attacking=True, score=s) for s in poisoned] + [client(score=s) for s in honest]
    higher = mannwhitneyu(poisoned, honest).statistic / (len(poisoned) * len(honest))
    auc = detection([record(clients=clients, low_score_is_suspect=low_is_suspect)])["detection_auc"]
    assert auc == pytest.approx(1 - higher if low_is_suspect else higher)


def test_auc_is_not_confused_by_scores_that_drift():
    records = [record(n, clients=[client(0, True, score=n), client(1, score=n + 0.1)]) for n in (1, 2, 3)]
    assert detection(records)["detection_auc"] == 1


def test_an_attacker_who_behaves_counts_as_honest():
    behaving = client(0, malicious=True, accepted=False)
    metrics = detection([record(clients=[behaving, client(1, accepted=True)])])
    assert (metrics["attacker_recall"], metrics["false_rejection_rate"]) == (None, 0.5)


def test_one_dropped_update_does_not_make_a_detector_of_the_median():
    unjudged = record(1, clients=[client(0, True), client(1)])
    dropped = record(2, clients=[client(0, True, accepted=False, norm=None), client(1, accepted=True)])
    assert [name for name, value in detection([unjudged]).items() if value is not None] == ["rounds_not_applied"]
    assert detection([unjudged, dropped])["attacker_recall"] == 0.5


def test_weight_share_skips_rounds_without_weight():
    records = [
        record(1, clients=[client(0, True, weight=0.1), client(1, weight=0.3)]),
        record(2, clients=[client(0, True, weight=0.0), client(1, weight=0.0)]),
    ]
    assert detection(records)["attacker_weight_share"] == pytest.approx(0.25)


def test_a_control_is_subtracted_round_by_round():
    attacked = [
        record(1, 0.3),
        record(2, 0.5, strength=1.0, non_target_accuracy=0.8),
        record(3, 0.4, strength=1.0),
    ]
    control = [record(1, 0.3), record(2, 0.2), record(3, 0.0)]
    expected = {"mean_excess_asr": 0.35, "peak_excess_asr": 0.4, "non_target_accuracy_loss": 0.05}
    assert against_control(attacked, control, Schedule(start_round=2)) == pytest.approx(expected)
    assert against_control(attacked, [], Schedule(start_round=2)) == dict.fromkeys(expected)


def test_reporting_never_imports_torch():
    modules = "grmp.records.metrics, grmp.commands.report, grmp.reporting.page, grmp.reporting.figures"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)
