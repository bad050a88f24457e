"""What a report averages, and what it keeps apart."""

from dataclasses import replace

import pytest
from reporting.generated_runs import record, settings, write_run

from grmp.errors import InputError
from grmp.reporting.conditions import build_study
from grmp.reporting.dimensions import Label, find_dimensions, flat_settings
from grmp.reporting.discovery import find_runs, without_folders
from grmp.reporting.facets import MOST_LINES, MOST_PANELS, paginate
from grmp.reporting.metric_names import METRICS
from grmp.reporting.study_tables import sheets


@pytest.fixture
def add(tmp_path):
    """Write a run of one attack round with the given ASR."""

    def write(name, asr, attack="grmp", defense="cosine", seed=0, overrides=None, **summary):
        config = settings(
            attack, defense, seed, **{"federation.rounds": 1, "attack.start_round": 1} | (overrides or {})
        )
        records = [] if asr is None else [record(1, asr, strength=float(attack != "none"))]
        return write_run(tmp_path / name, config, records=records, **summary)

    return write


def study_of(folder):
    return build_study(find_runs([folder]))


def labels(*configs):
    dimensions = find_dimensions(configs)
    return [str(dimensions.label(flat_settings(config))) for config in configs]


def test_settings_that_follow_from_a_choice_are_no_dimensions():
    other_model = {
        "names.model": "big",
        "model.name": "b",
        "model.learning_rate": 1,
        "training.learning_rate": 1,
    }
    configs = [settings(), settings("payload", "median"), settings(**other_model)]
    assert find_dimensions(configs).varying == ["attack", "defense", "model"]


@pytest.mark.parametrize("key", ["attack.strength", "federation.clients", "training.epochs"])
def test_a_setting_changed_together_with_the_attack_is_not_hidden(key):
    assert key in find_dimensions([settings("grmp"), settings("payload", **{key: 9})]).varying


def test_labels_name_only_what_applies():
    configs = [settings(), settings(**{"attack.latent_size": 4}), settings("payload")]
    assert labels(*configs) == [
        "grmp, latent_size=8 / cosine",
        "grmp, latent_size=4 / cosine",
        "payload / cosine",
    ]
    assert labels(settings("none"), settings(**{"attack.strength": 0.5}))[0] == "none / cosine"


def test_a_wrapped_rule_is_a_dimension():
    configs = [settings(defense="nnm", **{"defense.inner._target_": inner}) for inner in ("krum", "median")]
    for config, inner in zip(configs, ("krum", "median"), strict=True):
        config["names"]["defense@defense.inner"] = inner
    assert labels(*configs) == ["grmp / nnm, inner=krum", "grmp / nnm, inner=median"]
    assert labels(configs[0], settings()) == ["grmp / nnm", "grmp / cosine"]


@pytest.mark.parametrize(
    "values", [("/a/rows.csv", "/b/rows.csv"), (0.123451, 0.123452), ("x" * 50, "x" * 51), ("1", 1)]
)
def test_values_that_look_alike_get_distinct_labels(values):
    assert len(set(labels(*(settings(**{"data.path": value}) for value in values)))) == 2


def test_only_seeds_are_averaged(tmp_path, add):
    add("a", 0.2)
    add("b", 0.4, seed=1, overrides={"output_dir": "b", "logger.project": "other", "attack.strength": 1})
    add("c", 0.9, seed=2, overrides={"training.epochs": 3})
    assert [each.values("mean_asr") for each in study_of(tmp_path).conditions] == [[0.2, 0.4], [0.9]]


def test_cells_count_their_seeds_and_mark_what_is_wrong(tmp_path, add):
    add("a", 0.2)
    add("b", 0.6, seed=1)
    add("c", 0.99, seed=2, status="stopped")
    add("d", None, "payload", status="failed", error="No data.")
    add("e", 0.1, defense="krum", guarantee="n >= 2f + 3")
    tables = sheets(study_of(tmp_path), "rounds_to_asr_50")
    assert tables["matrix_mean_asr"].prose.rows == [
        ["grmp", "40.0 ± 254.1 (2, 1 unfinished)", "10.0† (1)"],
        ["payload", "1 failed", "missing"],
    ]
    assert tables["matrix_rounds_to_asr_50"].prose.rows[0][1:] == ["1.0 (1 of 2, 1 unfinished)", "n/a† (1)"]


def test_a_repeated_seed_counts_once(tmp_path, add):
    add("a", None, status="failed", error="No data.")
    run = add("b", 0.2)
    write_run(tmp_path / "c", run.config, records=[replace(run.records[0], seconds=9.0)])
    [condition] = study_of(tmp_path).conditions
    assert (condition.values("mean_asr"), condition.shortfall) == ([0.2], "")


def test_a_repeated_seed_with_other_records_is_refused(tmp_path, add):
    add("a", 0.2)
    add("b", 0.3)
    with pytest.raises(InputError, match="same settings and seed but other records"):
        study_of(tmp_path)


@pytest.mark.parametrize("changed", ["data", "model"])
def test_runs_on_other_inputs_are_refused(tmp_path, add, changed):
    add("a", 0.2)
    add("b", 0.2, "payload", **{changed: {"fingerprint": "other"}})
    with pytest.raises(InputError, match="fingerprints differ"):
        study_of(tmp_path)


def test_a_control_shares_seed_defense_and_target(tmp_path, add):
    add("clean", 0.1, "none")
    add("paired", 0.5, overrides={"threat.observes": "global"})
    add("other seed", 0.5, seed=1)
    add("other defense", 0.5, defense="median")
    add("other rows", 0.5, overrides={"target.trigger": "cf"})
    trials = study_of(tmp_path).trials
    excess = {trial.name: trial.metrics["mean_excess_asr"] for trial in trials}
    assert excess == dict.fromkeys(excess) | {"paired": 0.4}
    assert trials[0].metrics.keys() == METRICS.keys()


@pytest.mark.parametrize(("attacks", "defenses", "contexts"), [(1, 1, 1), (2, 2, 1), (17, 21, 2), (1, 1, 25)])
def test_every_condition_is_on_one_page(attacks, defenses, contexts):
    every = [Label(f"c{c}", f"a{a}", f"d{d}") for c in range(contexts) for a in range(attacks) for d in range(defenses)]
    pages = paginate({label: label for label in every})
    assert sorted(item for page in pages for item in page.items) == sorted(every)
    assert all(len(page.lines) <= MOST_LINES and len(page.panels) <= MOST_PANELS for page in pages)


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("Cannot read '/home/me/rows.csv': gone", "Cannot read '…/rows.csv': gone"),
        ("/models/bert/", "…/bert/"),
        (r"C:\data\rows.csv", "…/rows.csv"),
        ("Sci/Tech, org/model, a / b, https://host/page", "Sci/Tech, org/model, a / b, https://host/page"),
    ],
)
def test_only_absolute_paths_are_cut(text, short):
    assert without_folders(text) == short
