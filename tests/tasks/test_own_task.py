"""The task in docs/extending.md: logistic regression on vectors, from one class and one YAML outside the package."""

import json
import re
from pathlib import Path

import forked
import pytest
import torch

from grmp.commands.report import main as report
from grmp.records import read_run

SECTION = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8").split("## A task")[1]


@pytest.fixture
def command(tmp_path):
    source, settings, line = re.findall(r"```\w+\n(.*?)```", SECTION, re.DOTALL)[:3]
    (tmp_path / "blobs.py").write_text(source)
    (tmp_path / "conf" / "task").mkdir(parents=True)
    (tmp_path / "conf" / "task" / "blobs.yaml").write_text(settings)
    return lambda *more: forked.command(*line.split()[2:], *more, cwd=tmp_path, modules=tmp_path)


def test_it_learns_under_the_median_against_alie_resumes_and_is_reported(command, tmp_path):
    assert command("output_dir=run", "federation.rounds=6").status == 0
    assert "Going on after round 6" in command("output_dir=run", "save_model=true").out
    run = read_run(tmp_path / "run")
    assert [run.config["names"][group] for group in ("task", "attack", "defense")] == ["blobs", "alie", "median"]
    assert not {"data", "model", "tuning"} & run.config.keys()
    assert sum(client.attacking for client in run.records[-1].clients) == 2
    assert run.records[-1].accuracy > 0.9
    assert torch.load(tmp_path / "run" / "model" / "model.pt")["weight"].shape == (2, 8)
    report([str(run.folder), "--out", str(tmp_path / "report"), "--figures", "0"])
    assert "median" in (tmp_path / "report" / "index.html").read_text()


def test_an_attack_on_rows_reaches_its_goal(command, tmp_path):
    result = command("attack=model_replacement", "defense=fedavg", "output_dir=run", "federation.attackers=3")
    assert result.status == 0, result.err
    metrics = json.loads((tmp_path / "run" / "summary.json").read_text())["metrics"]
    assert metrics["peak_asr"] > metrics["trust_asr"] + 0.05


def test_grmp_keeps_to_the_honest_norms_there_too(command, tmp_path):
    assert command("attack=grmp", "attack.slack=null", "output_dir=run").status == 0
    clients = read_run(tmp_path / "run").records[-1].clients
    honest, poisoned = ([each.norm for each in clients if each.attacking == role] for role in (False, True))
    assert min(honest) <= min(poisoned) <= max(poisoned) <= max(honest)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.train_size=50", "has no use for data.train_size"),
        ("defense=semantic_audit", "cannot draw heat maps"),
        ("attack=feature_noise", "has no noise"),
    ],
)
def test_what_cannot_apply_is_refused(command, tmp_path, override, message):
    assert message in command(override).err
    assert not (tmp_path / "results").exists()
