"""One's own objects, replay, predictions and dry runs."""

import csv
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path

import forked
import pytest
import torch
from tiny import timeless

import grmp
from grmp.core.layers import Layers
from grmp.errors import InputError


@dataclass
class Smoothed(grmp.Defense):
    factor: float = 0.5
    seen: list = field(default_factory=list)

    def __call__(self, updates):
        self.seen.append(updates.round)
        return grmp.Aggregation(self.factor * updates.mean(), diagnostics={"seen": list(self.seen)})


class Undo(grmp.Attack):
    def payload(self, view):
        return -view.last_step


@pytest.fixture(scope="module")
def recorded(quick, tmp_path_factory):
    more = ["attack=sign_flip", "defense=reputation", "record_updates=[1,3]", "save_predictions=true"]
    return grmp.run(*quick, *more, "federation.attacker_ids=[0,4]", f"output_dir={tmp_path_factory.mktemp('kept')}")


def test_a_run_takes_copies_of_objects_and_knows_them_again(play):
    rule = Smoothed()
    first = play("federation.rounds=2", attack=Undo(), defense=rule)
    assert (first.config["names"]["attack"], first.config["defense"]["factor"], rule.seen) == ("Undo", 0.5, [])
    assert play(attack=Undo(), defense=Smoothed()).records[-1].defense["seen"] == [1, 2, 3]
    with pytest.raises(InputError, match="other settings"):
        play(attack=Undo(), defense=Smoothed(0.4))


def test_a_function_is_a_defense_and_its_code_is_fingerprinted(play):
    def defined(body):
        exec(f"def rule(updates): return {body}", names := {"__name__": "__main__"})
        return names["rule"]

    own, shipped = play(defense=defined("updates.mean()")), play("defense=fedavg", out="shipped")
    assert [each.confusion for each in own.records] == [each.confusion for each in shipped.records]
    with pytest.raises(InputError, match="has changed"):
        play(defense=defined("-updates.mean()"))


@pytest.mark.parametrize("thing", [3, Smoothed, Undo(), lambda: None, [1]], ids=lambda each: type(each).__name__)
def test_what_is_no_defense_gets_one_message(thing):
    for call in (
        lambda: grmp.run(defense=thing),
        lambda: grmp.evaluate(defense=thing),
        lambda: grmp.aggregate(thing, [1]),
    ):
        with pytest.raises(InputError, match=r"grmp\.Defense"):
            call()


def test_an_instance_is_called_round_after_round_and_takes_state_dicts():
    rule, models = Smoothed(), [{"w": torch.full((2, 2), value), "b": torch.ones(2)} for value in (1.0, 3.0)]
    results = [grmp.aggregate(rule, models) for _ in range(2)]
    assert rule.seen == [1, 2]
    assert results[1].delta["w"].tolist() == [[1, 1], [1, 1]]


def test_replaying_the_runs_own_rule_gives_its_verdicts_exactly(recorded):
    replay = grmp.replay(recorded)
    assert replay.rounds == [1, 3]
    for result, record in zip(replay, recorded.records[::2], strict=True):
        found = zip(result.scores.tolist(), result.accepted.tolist(), result.weights.tolist(), strict=True)
        assert list(found) == [(each.score, each.accepted, each.weight) for each in record.clients]
    for path in (recorded.folder / "recorded_updates").iterdir():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_detection_metrics_come_from_the_recorded_roles(recorded):
    def short_only(updates):
        assert updates.layers.head["classifier.weight"].shape == (6, 4, 16)
        return grmp.Aggregation(updates.mean(), accepted=updates.norms < 3 * updates.median_norm)

    replay = grmp.replay(recorded.folder, short_only)
    assert replay.poisoned[1] == [True, False, False, False, True, False]
    assert (replay.metrics["attacker_recall"], replay.metrics["false_rejection_rate"]) == (1, 0)


def test_a_rule_that_runs_the_model_can_be_replayed(recorded):
    assert grmp.replay(recorded, "fltrust", rounds=[3])[0].weights[0] == 0


def test_a_missing_round_and_a_cut_file_are_named(recorded, tmp_path):
    with pytest.raises(InputError, match="did not record round 2"):
        grmp.replay(recorded, "median", rounds=[2])
    path = shutil.copytree(recorded.folder, tmp_path / "copy") / "recorded_updates" / "round-3.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        grmp.replay(tmp_path / "copy", "median")
    path.unlink()
    with pytest.raises(InputError, match="lost the file of round 3"):
        grmp.replay(tmp_path / "copy", "median")


def test_recording_is_refused_if_the_disk_lacks_room(play, monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match="record_updates needs"):
        play("record_updates=true")


def predictions(run):
    with (run.folder / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_predictions_agree_with_the_records(recorded):
    rows = predictions(recorded)
    for column, record in {"before_attack": recorded.records[0], "final": recorded.records[-1]}.items():
        assert sum(row[column] == row["label"] for row in rows) / len(rows) == pytest.approx(record.accuracy)
    assert sum(row["is_target"] == "True" for row in rows) == record.asr_rows


def test_predictions_can_be_asked_for_afterwards_and_texts_stay_text(play, reviews, tmp_path):
    source = tmp_path / "formulas.csv"
    source.write_text(Path(reviews[1].split("=")[1]).read_text().replace("the club", "=the club"))
    own = [*reviews, f"data.path={source}", "attack=sign_flip"]
    whole, before = play(*own, "save_predictions=true", out="whole"), play(*own)
    later = play(*own, "save_predictions=true")
    assert (predictions(later), timeless(later.records)) == (predictions(whole), timeless(before.records))
    assert all(row["text"].startswith("'=the club") for row in predictions(later))


def test_attackers_are_chosen_by_name(play, reviews):
    sites = [*reviews, "partition=column", "data.client_column=site", "federation.clients=3", "federation.rounds=1"]
    assert play(*sites, "federation.attacker_ids=[Oslo]").summary["attackers"] == [2]
    with pytest.raises(InputError, match=r"no client Bern.*Graz, Lyon, Oslo"):
        play(*sites, "federation.attacker_ids=Bern", out="other")


def test_a_dry_run_says_what_is_needed_and_writes_nothing(play, quick, tmp_path, capsys):
    cache = ["cache.enabled=true", f"cache.dir={tmp_path / 'cache'}", "dry_run=true"]
    summary = play("attack=grmp", *cache).summary
    verdict = grmp.evaluate(*quick, *cache, f"output_dir={tmp_path / 'evaluation'}", defense=Smoothed())
    for needs in (summary, verdict):
        assert (needs["status"], len(needs["target_rows"])) == ("dry_run", 2)
        assert min(needs["seconds"], needs["memory_bytes"], needs["disk_bytes"]) > 0
    assert "to run" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_dry_sweep_lists_its_cells_and_those_that_are_done(quick, tmp_path):
    sweep = ["-m", *quick, "attack=none", "federation.rounds=1", f"output_dir={tmp_path}"]
    assert forked.command(*sweep, "seed=0").status == 0
    before = sorted(tmp_path.rglob("*"))
    done = forked.command(*sweep, "seed=0,1", "dry_run=true")
    assert "2 cells, 1 of them done" in done.out, done.err
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    "names",
    [
        ["bert.embeddings.word_embeddings.weight", "bert.encoder.layer.0.q", "bert.encoder.layer.1.q", "classifier.w"],
        ["transformer.wte.weight", "transformer.h.0.attn.w", "transformer.h.1.attn.w", "score.weight"],
        ["shared.weight", "encoder.block.0.layer.0.q", "decoder.block.0.layer.0.q", "lm_head.weight"],
    ],
)
def test_the_parts_of_any_family_are_found(names):
    layers = Layers.fromkeys(names)
    assert [list(each) for each in (layers.embeddings, layers.block(0), layers.block(-1), layers.head)] == [
        [name] for name in names
    ]


def test_layers_are_views():
    def check(updates):
        assert updates.layers["b"].data_ptr() == updates.deltas[:, 4:].data_ptr()
        return updates.mean()

    assert grmp.aggregate(check, [{"w": torch.ones(2, 2), "b": torch.ones(2)}] * 2).delta["b"].tolist() == [1, 1]
