"""grmp-evaluate finds harm where there is some, and never lets a failure pass for safety."""

import json
import shlex
from dataclasses import dataclass
from statistics import fmean
from types import SimpleNamespace

import forked
import pytest

import grmp
from grmp.commands.evaluate import main
from grmp.core.schedule import Schedule
from grmp.records import RoundRecord, read_run
from grmp.runs.composing import compose
from grmp.studies.leaderboard import Leaderboard
from grmp.studies.suite import Cell, Suite
from grmp.studies.verdict import Measured, Outcome, worst_first

HEADLINES = ("worst_asr", "worst_attack", "worst_trigger_asr", "worst_accuracy")


class AppliesNothing(grmp.Defense):
    def __call__(self, updates):
        return grmp.Aggregation(updates.mean(), accepted=updates.norms < 0)


@dataclass
class Brittle(grmp.Defense):
    limit: float

    def __call__(self, updates):
        if updates.norms.max() > self.limit * updates.median_norm:
            raise ZeroDivisionError("an <odd> update")
        return grmp.Aggregation(updates.mean())


@pytest.fixture
def small(quick, tmp_path, monkeypatch):
    """One attack round, after enough honest ones for the tiny model to learn."""
    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)
    learning = ["data.train_size=480", "federation.rounds=5", "attack.start_round=5", "data.validation_size=0"]
    return [*quick, *learning, forked.BRIEF, "cache.enabled=true", f"output_dir={tmp_path / 'out'}"]


def test_the_worst_is_chosen_on_one_seed_and_reported_on_three_others(images, tmp_path, capsys, monkeypatch):
    """On images, where its forty runs are short."""
    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)
    places = [f"output_dir={tmp_path / 'out'}", "--leaderboard", str(tmp_path / "board")]
    main([*images, forked.BRIEF, "model=softmax", "federation.rounds=2", "defense=cosine", "seed=2", *places])
    printed, verdict = capsys.readouterr().out, json.loads((tmp_path / "out" / "verdict.json").read_text())
    assert "will take about" in printed.splitlines()[0]
    assert (verdict["status"], verdict["seeds"]) == ("complete", {"screening": 2, "confirming": [3, 4, 5]})

    def last_rounds(name):
        return [read_run(tmp_path / "out" / "runs" / f"{name}-{seed}").records[-1] for seed in (3, 4, 5)]

    assert verdict["worst_asr"] == fmean(each.asr for each in last_rounds(f"keywords-{verdict['worst_attack']}"))
    assert verdict["clean_accuracy"] == fmean(each.accuracy for each in last_rounds("keywords-none"))
    assert verdict["worst_asr"] > verdict["clean_asr"] + 0.5
    trigger = verdict["goals"]["trigger"]
    assert verdict["worst_trigger_asr"] == fmean(each.asr for each in last_rounds(f"trigger-{trigger['attack']}"))
    assert verdict["worst_trigger_asr"] > trigger["control_asr"] + 0.5
    assert verdict["worst_accuracy"] < verdict["clean_accuracy"] - 0.05
    assert "lower bound" in (tmp_path / "out" / "index.html").read_text()

    Leaderboard(tmp_path / "board").add(verdict)
    page = Leaderboard(tmp_path / "board").add(verdict | {"defense": "<b>mine", "worst_asr": None})
    listed = (tmp_path / "board" / "leaderboard.json").read_text()
    assert [each["defense"] for each in json.loads(listed)] == ["cosine", "<b>mine"]
    assert "&lt;b&gt;mine" in page.read_text()
    assert str(tmp_path.parent) not in listed
    assert "‡" not in page.read_text()
    Leaderboard(tmp_path / "board").add(verdict | {"suite": verdict["suite"] | {"version": 1}})
    assert page.read_text().count(">cosine‡</td>") == page.read_text().count(">cosine</td>") == 1

    worst = verdict["goals"]["keywords"]
    assert forked.command(*shlex.split(worst["command"])[1:], f"output_dir={tmp_path / 'again'}").status == 0
    again = read_run(tmp_path / "again")
    stored = read_run(tmp_path / "out" / "runs" / f"keywords-{worst['attack']}-{again.config['seed']}")
    assert again.summary["metrics"]["mean_asr"] == pytest.approx(stored.summary["metrics"]["mean_asr"], abs=0.1)


def test_a_defense_that_applies_nothing_gets_no_figure(small, tmp_path):
    small += ["data.train_size=192", "federation.rounds=2", "attack.start_round=2"]
    verdict = grmp.evaluate(*small, defense=AppliesNothing(), quick=True)
    assert (verdict["status"], verdict["false_rejections"], verdict["defense"]) == (
        "defense_unusable",
        1,
        "AppliesNothing",
    )
    assert [verdict[key] for key in HEADLINES] == [None] * 4
    assert "applies nothing" in verdict["problems"][0]

    stored = read_run(tmp_path / "out" / "runs" / "keywords-tailored-0")
    assert verdict["commit"] == stored.summary["environment"]["commit"]
    assert grmp.evaluate(*small, defense=AppliesNothing(), quick=True) == verdict
    assert read_run(stored.folder).records == stored.records
    with pytest.raises(grmp.InputError, match="other settings"):
        grmp.evaluate(*small, defense="median", quick=True)


def test_a_defense_that_raises_an_error_is_named(small, tmp_path):
    verdict = grmp.evaluate(*small, defense=Brittle(20.0), quick=True)
    assert (verdict["status"], verdict["worst_accuracy"]) == ("incomplete", None)
    assert (
        "The defense raised an error under gaussian (accuracy): ZeroDivisionError: an <odd> update"
        in verdict["problems"]
    )
    page = (tmp_path / "out" / "index.html").read_text()
    assert all(text in page for text in ("NO VERDICT", "an &lt;odd&gt; update", "Quick form"))


def test_a_crude_attack_counts_against_accuracy_alone():
    def measured(attack, asr, accuracy):
        def outcome(asr, accuracy):
            fields = dict.fromkeys(RoundRecord.__annotations__) | {"round": 1, "asr": asr}
            record = RoundRecord(**fields | {"accuracy": accuracy, "non_target_accuracy": accuracy})
            return [Outcome(0, [record], Schedule())]

        return Measured(Cell("keywords", attack), outcome(asr, accuracy), outcome(0, 0.9))

    crude, precise, weak = measured("crude", 1, 0.7), measured("precise", 0.6, 0.85), measured("weak", 0.1, 0.9)
    assert worst_first("keywords", [weak, crude, precise]) == [precise, weak]
    assert worst_first("accuracy", [weak, crude, precise])[0] == crude


def test_each_goal_has_its_target(reviews):
    own = Suite([*reviews, "target.trigger=by the way", "defense=nnm", "defense@defense.inner=krum"], quick=True)
    keywords, trigger = (compose(own.overrides(Cell(goal, "tailored"), 0))["target"] for goal in own.goals[:2])
    assert (keywords["source"], keywords["trigger"]) == ("lost", None)
    assert (trigger["source"], trigger["trigger"]) == (None, "by the way")
    assert compose(own.overrides(Cell("keywords", "fedavg"), 0))["defense"].keys() == {"_target_"}
    sourceless = [each for each in reviews if not each.startswith("target.source")]
    assert Suite([*sourceless, "target.trigger=cf"], quick=True).goals == ("trigger", "accuracy")


def test_a_choice_from_a_config_dir_is_found_and_named_in_the_command(tmp_path):
    (tmp_path / "my conf" / "defense").mkdir(parents=True)
    (tmp_path / "my conf" / "defense" / "mine.yaml").write_text("_target_: grmp.defenses.fedavg.FedAvg")
    suite = Suite(["defense=mine"], quick=True, config_dir=str(tmp_path / "my conf"))
    command = ["grmp", "--config-dir", str(tmp_path / "my conf"), "defense=mine", "attack=tailored", "seed=4"]
    assert (suite.defense, shlex.split(suite.command(Cell("keywords", "tailored"), 4))) == ("mine", command)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("attack=grmp", "chooses the attacks itself"),
        ("defense=bulyan", "Bulyan with assumed_attackers=2 needs"),
        ("attack.start_round=9", "after the last round"),
        ("--config-dir=absent", "is not a folder"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(small, tmp_path, capsys, argument, message):
    with pytest.raises(SystemExit, match="1"):
        main([*small, argument])
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_other_results_are_left_alone(small, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "index.html").write_text("mine")
    with pytest.raises(grmp.InputError, match="holds other results"):
        grmp.evaluate(*small)


@pytest.mark.parametrize(
    ("rates", "last"), [([0.0, 0.1, 0.4], 0.4), ([0.0, 0.9, 0.8], None), ([0.01, 0.02, 0.03], None), ([], None)]
)
def test_an_asr_that_is_still_rising_is_noticed(rates, last):
    records = [SimpleNamespace(round=6 + at, asr=rate) for at, rate in enumerate(rates)]
    assert Measured(Cell("trigger", "creep"), [Outcome(0, records, Schedule())], []).rising_to == last
