"""What users stored must open in every later version. Never make these fixtures again: migrate instead."""

import json
import shutil
from pathlib import Path

import forked
import pytest
import yaml

import grmp
from grmp.commands import manifest as manifest_command
from grmp.commands.report import main as report
from grmp.errors import InputError
from grmp.lab import curves as lab_sweep
from grmp.lab.folder import run_into
from grmp.records import RoundRecord, flatten, read_run, shipped
from grmp.records.settings import nodes, with_values
from grmp.reporting.conditions import build_study
from grmp.reporting.discovery import find_runs
from grmp.runs.composing import compose

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"
COMMANDS = json.loads((FORMAT_1 / "commands.json").read_text())  # What made stopped/NAME, unbroken/NAME and sweep/.


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    return Path.cwd()


def again(name, *more):
    result = forked.command(*COMMANDS[name].split(), *more, cwd=Path.cwd(), modules=Path("plugins").absolute())
    assert result.status == 0, result.err
    return result.out


def seeds_by_condition(*folders):
    return [
        [trial.seed for trial in each.finished] for each in build_study(find_runs(list(map(Path, folders)))).conditions
    ]


def test_records_of_format_1_are_read_whole(tmp_path):
    run = read_run(FORMAT_1 / "run")
    assert [record.to_json() for record in run.records] == (run.folder / "rounds.jsonl").read_text().splitlines()
    assert [record.strength for record in run.records] == [0, 1, 1]
    report([str(run.folder), "--out", str(tmp_path), "--figures", "0"])
    assert "dual_audit" in (tmp_path / "tables" / "results.md").read_text()


def test_a_checkpoint_of_format_1_goes_on(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    stored_floor = "defense.semantic.threshold.floor=0.6"  # A run goes on with its own settings only.
    run = grmp.run(*Path("overrides.txt").read_text().split(), stored_floor, "federation.rounds=4")
    assert run.records[:3] == read_run(FORMAT_1 / "run").records
    assert run.records[3].attack["alignment"] > 0


def test_a_manifest_of_format_1_verifies_its_table(tmp_path):
    manifest, edited = FORMAT_1 / "table.csv.manifest.json", tmp_path / "edited.csv"
    edited.write_text((FORMAT_1 / "table.csv").read_text().replace("9.0", "9.5"))
    assert [
        manifest_command.main(["verify", str(file), str(manifest)]) for file in (FORMAT_1 / "table.csv", edited)
    ] == [0, 1]


@pytest.mark.parametrize("name", ["stateful", "lora", "own_data", "trigger", "plugins"])
def test_a_stopped_run_goes_on_as_its_own_version_would_have(copy, name):
    stored = read_run(folder := copy / "stopped" / name)
    assert "no fingerprint" in again(name, f"output_dir={folder}")
    *before, last = read_run(folder).records
    assert before == stored.records
    expected = RoundRecord.from_json((copy / "unbroken" / f"{name}.jsonl").read_text().splitlines()[-1])
    for field in ("norm", "weight", "score"):  # Another processor rounds otherwise.
        wanted = [getattr(client, field) or 0 for client in expected.clients]
        assert [getattr(client, field) or 0 for client in last.clients] == pytest.approx(wanted, rel=2e-3, abs=1e-6)
    assert (last.asr_rows, last.accuracy) == (expected.asr_rows, pytest.approx(expected.accuracy, abs=0.051))

    assert "Going on after round 3" in again(name, f"output_dir={folder}", "federation.rounds=4")
    again(name, "output_dir=new", "federation.rounds=4", "seed=1", *["data.train_size=60"] * (name == "own_data"))
    same_behaviour = name == "plugins"  # The others keep a setting whose default has changed.
    assert sorted(seeds_by_condition(folder, "new")) == ([[0, 1]] if same_behaviour else [[0], [1]])


def test_a_default_that_has_changed_is_kept_unless_the_command_names_it(copy):
    overrides = [*COMMANDS["lora"].split(), "output_dir=stopped/lora"]
    with pytest.raises(InputError, match=r"defense\.clusters: 'updates' there, 'models' here"):
        grmp.run(*overrides, "defense.clusters=models")
    assert grmp.run(*overrides).config["defense"]["clusters"] == "updates"
    grmp.run(*overrides, "defense.clusters=updates", "seed=1", "output_dir=new")
    assert seeds_by_condition("stopped/lora", "new") == [[0, 1]]


def test_a_sweep_is_found_again_extended_and_reported(copy):
    assert again("sweep", "output_dir=sweep").count("is finished already") == 2
    arguments = COMMANDS["sweep"].replace("seed=0", "seed=0,1").replace("rounds=3", "rounds=4").split()
    assert forked.command(*arguments, "output_dir=sweep", cwd=copy).out.count("Going on after round 3") == 2
    assert seeds_by_condition("sweep") == [[0, 1], [0, 1]]


def test_stored_records_lose_the_claims_that_were_wrong():
    clean, mimic = sorted(
        find_runs([FORMAT_1 / "sweep"]).values(), key=lambda run: run.config["names"]["attack"] != "none"
    )
    assert [["epsilon" in record.defense for record in run.records] for run in (clean, mimic)] == [
        [True, True, True],
        [True, False, False],
    ]
    last = read_run(FORMAT_1 / "stopped" / "own_data").records[-1]
    poisoners = [client.attacking for client in last.clients if client.malicious]
    assert poisoners == [count > 0 for count in last.attack["poisoned_rows"]]


@pytest.mark.parametrize("moved", ["grmp.rules.cosine.CosineFilter", "grmp.defenses.cosine.Cosine"])
def test_a_run_that_lacks_keys_or_names_a_moved_class_goes_on_and_groups(play, moved):
    folder = play("federation.rounds=1").folder
    config = with_values(yaml.safe_load((folder / "config.yaml").read_text()), {"defense._target_": moved})
    del config["training"]["proximal"], config["attack"]["every"]
    config["partition"]["_target_"] = "grmp.partitions.iid"
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    assert seeds_by_condition(folder, play("federation.rounds=1", "seed=1", out="other").folder) == [[0, 1]]
    assert len(play("federation.rounds=2").records) == 2


def test_every_shipped_class_has_a_revision_and_its_defaults():
    targets = shipped._defaults()
    assert {target.rpartition(".")[2] for target in targets} - {"DrawCurves", "WandbLogger"} == set(shipped.REVISIONS)
    settings = compose(["attack=adaptive", "defense=dp"])
    for key, node in nodes({"attack": settings["attack"], "defense": settings["defense"]}):
        if "threshold" not in key:  # Each audit has its own.
            assert flatten(shipped.defaults_of(node["_target_"])).items() <= flatten(node).items()


def test_lab_folders_are_recognised_and_pooled(copy, capsys):
    def run(*overrides, **places):
        run_into(compose(["data=iris", *overrides], package="grmp.conf.lab"), **places)

    stored = (copy / "lab" / "summary.json").read_bytes()
    run(folder=copy / "lab", sweep=None)
    assert "already in" in capsys.readouterr().out
    assert (copy / "lab" / "summary.json").read_bytes() == stored
    run("attack.rate=0.2", "seed=1", folder=copy / "lab_sweep" / "new", sweep=copy / "lab_sweep")
    assert lab_sweep.write(copy / "lab_sweep")
    assert "| baseline accuracy | 0.2 | 2 |" in (copy / "lab_sweep" / "poison_rate.md").read_text()
