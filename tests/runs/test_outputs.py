"""What a run says of itself, and what it leaves on the disk."""

from collections import Counter

import forked
import mishaps
import pytest
import torch
from reporting.generated_runs import record, settings, write_run

from grmp.commands.report import main as report
from grmp.errors import InputError
from grmp.records import RoundRecord
from grmp.runs.storage import _model_sized_to
from grmp.tasks.classification import count_confusions


def test_rounds_with_nothing_applied_are_shown_beside_the_asr(play, tmp_path, capsys):
    run = play("defense.floor=1", "federation.rounds=2")
    assert run.summary["metrics"]["rounds_not_applied"] == 2
    assert "Nothing applied    in 2 of 2 rounds" in capsys.readouterr().out
    report([str(run.folder), "--out", str(tmp_path / "report"), "--figures", "0"])
    assert "nothing was applied in 2 of 2 rounds" in capsys.readouterr().out
    assert "‡ (1)" in (tmp_path / "report" / "tables" / "matrix_mean_asr.md").read_text()


def test_a_model_that_predicts_one_class_is_named(play, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("grmp.training.trainer.Trainer.predict", lambda _, __, rows: torch.eye(4)[[3] * len(rows)])
    run = play("federation.rounds=1")
    assert "predicts one class only, Sci/Tech" in capsys.readouterr().out
    report([str(run.folder), "--out", str(tmp_path / "report"), "--figures", "0"])
    assert "predicts one class only" in (tmp_path / "report" / "index.html").read_text()


def test_the_names_of_the_clients_are_recorded(play, reviews, capsys):
    by_site = ["partition=column", "data.client_column=site", "federation.clients=3", "federation.rounds=1"]
    assert play(*reviews, *by_site).summary["client_names"] == ["Graz", "Lyon", "Oslo"]
    assert "#1 Lyon" in capsys.readouterr().out


def test_many_classes_leave_the_zeros_out(tmp_path):
    sparse = record(confusion=count_confusions([(7, 7), (7, 4999), (7, 4999)], 5000))
    assert len(sparse.to_json()) < 20_000
    read = RoundRecord.from_json(sparse.to_json())
    assert (read, read.confusion[7], read.confusion[8][3]) == (sparse, Counter({7: 1, 4999: 2}), 0)
    one_round = settings(**{"federation.rounds": 1})
    write_run(tmp_path / "run", one_round, records=[sparse], data={"classes": [f"c{at}" for at in range(5000)]})
    report([str(tmp_path / "run"), "--out", str(tmp_path / "report"), "--figures", "0"])
    page = (tmp_path / "report" / "index.html").read_text()
    assert ("c4999</td><td>2" in page, len(page) < 100_000) == (True, True)


@pytest.mark.parametrize("saved_before", [False, True])
def test_a_users_own_files_in_model_are_left_alone(play, saved_before):
    theirs = play("federation.rounds=1", f"save_model={saved_before}").folder / "model" / "config.json"
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("mine")
    with pytest.raises(InputError, match=r"config\.json is not as grmp saved it"):
        play("federation.rounds=2", "save_model=true")
    assert len(play("federation.rounds=2").records) == 2
    assert theirs.read_text() == "mine"


def test_notes_beside_a_saved_model_stay_when_it_is_replaced(play):
    model = play("federation.rounds=1", "save_model=true").folder / "model"
    (model / "README.md").write_text("mine")
    before = (model / "model.safetensors").read_bytes()
    play("federation.rounds=2")
    assert ((model / "README.md").read_text(), (model / "model.safetensors").read_bytes() != before) == ("mine", True)


def test_updates_from_a_users_own_rows_reach_the_disk_only_on_request(play, reviews, tmp_path):
    cached = [*reviews, "cache.enabled=true", f"cache.dir={tmp_path / 'cache'}", "federation.rounds=1"]
    play(*cached)
    assert not (tmp_path / "cache").exists()
    play(*cached, "cache.keep_own_data=true", out="kept")
    assert len(list(tmp_path.glob("cache/*/*.update"))) == 6 + 2  # With the outputs on test and validation rows.


def test_a_sweep_on_a_users_own_rows_shares_its_updates_in_memory(quick, reviews, tmp_path):
    arguments = [*quick, *reviews, "-m", "attack=none", "defense=median,fedavg", "federation.rounds=1"]
    result = forked.command(
        *arguments, "cache.enabled=true", "cache.dir=cache", cwd=tmp_path, mishap=mishaps.announce_trainings
    )
    assert (result.status, result.out.count("trained\n"), (tmp_path / "cache").exists()) == (0, 6, False)


def test_a_checkpoints_vectors_follow_the_model_to_its_device():
    state = {"weights": torch.ones(50), "defense": {"means": [torch.ones(50)], "cosines": torch.ones(3, 3)}}
    moved = _model_sized_to(torch.device("meta"), state, 50)
    devices = (moved["weights"], moved["defense"]["means"][0], moved["defense"]["cosines"])
    assert [each.device.type for each in devices] == ["meta", "meta", "cpu"]


def test_what_a_rule_remembers_counts_towards_memory(play, monkeypatch):
    size = play("federation.rounds=1").summary["model"]["parameters"]
    monkeypatch.setattr("grmp.runs.memory._capacity", lambda device: 4 * size * 100)
    many = ["federation.clients=150", "federation.participation=0.1", "federation.rounds=30"]
    for rule in (["defense=foolsgold"], ["defense=norm_clip", "defense@defense.inner=foolsgold"]):
        with pytest.raises(InputError, match=r"1\d\d more that the defense keeps"):
            play(*many, *rule, out="many")
    assert play(*many, "defense=foolsgold", "federation.rounds=1", out="many").records


def test_the_vgaes_history_is_bounded(play):
    brief = ["attack=grmp", "attack.start_round=9", "attack.manifold.steps=1", "attack.manifold.history=2"]
    state = torch.load(play(*brief).folder / "checkpoint.pt")["state"]["attack"]
    assert (len(state["features"]), state["seen"]) == (2, 3)
