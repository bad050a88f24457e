"""Grids and searches: what they skip, resume and list, under each launcher."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import forked
import joblib
import mishaps
import pytest
import yaml
from tiny import timeless

from grmp.commands.report import main as report
from grmp.records import read_run
from grmp.runs.objective import objective_value


@pytest.fixture(scope="module")
def plain(images):
    """On images, so that a launcher's workers need not import transformers."""
    return [*images, "model=softmax", "attack=label_flip", "federation.rounds=2"]


def cells(sweep):
    return {path.parent.name: read_run(path.parent) for path in sorted(sweep.glob("*/rounds.jsonl"))}


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sweep_killed_halfway_gives_the_same_report(quick, tmp_path):
    grid = [
        "-m",
        *quick,
        "federation.rounds=2",
        "attack=payload,none",
        "defense=cosine,centered_clip",
    ]
    alone, disturbed = tmp_path / "alone", tmp_path / "disturbed"

    def sweep(place, **options):
        place.mkdir(exist_ok=True)
        return forked.command(*grid, cwd=place, **options)

    with ThreadPoolExecutor(1) as pool:
        left_alone = pool.submit(sweep, alone)
        assert sweep(disturbed, mishap=partial(mishaps.signal_in_round, signal.SIGKILL, 4)).status == -9
        again = sweep(disturbed)
    assert (left_alone.result().status, again.status) == (0, 0)
    assert again.out.count("is finished already") == 1
    assert again.out.count("Going on after round 1.") == 1
    assert "4 of 4 cells finished" in again.out

    for place in (alone, disturbed):
        report([str(place / "results"), "--out", str(place / "report"), "--figures", "0"])
    assert files(alone / "report") == files(disturbed / "report")
    assert len(files(alone / "report")) > 3


def test_a_failed_cell_is_listed_and_tried_again_while_the_others_go_on(plain, tmp_path):
    grid = ["-m", *plain, "federation.attackers=9,1,2", f"output_dir={tmp_path}"]
    first = forked.command(*grid, mishap=partial(mishaps.crash_in_round, 2, "out of luck"))
    assert first.status == 1
    assert "1 of 3 cells finished" in first.out
    assert first.err.splitlines()[-5:-1] == [
        "Failed: federation.attackers=9",
        "  federation.attackers (9) must be below federation.clients (6).",
        "Failed: federation.attackers=1",
        "  RuntimeError: out of luck",
    ]
    statuses = {run.config["federation"]["attackers"]: run.summary["status"] for run in cells(tmp_path).values()}
    assert statuses == {9: "failed", 1: "failed", 2: "finished"}

    # Other cells in the same folder, with more rounds: the earlier failure is not this sweep's.
    second = forked.command(*grid, "federation.attackers=1,2", "federation.rounds=3")
    assert second.status == 0
    assert sorted(len(run.records) for run in cells(tmp_path).values()) == [0, 3, 3]
    assert not list(tmp_path.glob(".outcomes*"))


def test_a_signal_stops_the_whole_sweep(plain, tmp_path):
    stop = partial(mishaps.signal_in_round, signal.SIGTERM, 2)
    result = forked.command("-m", *plain, "seed=0,1", f"output_dir={tmp_path}", mishap=stop)
    assert (result.status, result.err.strip()) == (143, "Stopped. To go on, run the same command.")
    assert [run.summary["status"] for run in cells(tmp_path).values()] == ["stopped"]


def test_a_users_yaml_chooses_the_folder_and_the_grid(quick, tmp_path):
    (tmp_path / "conf" / "experiment").mkdir(parents=True)
    (tmp_path / "conf" / "experiment" / "mine.yaml").write_text(
        "# @package _global_\noutput_dir: chosen\nhydra: {mode: MULTIRUN, sweeper: {params: {seed: '3,4'}}}\n"
    )
    result = forked.command("--config-dir", "conf", "experiment=mine", *quick, "attack=none", cwd=tmp_path)
    assert result.status == 0, result.err
    assert sorted(run.config["seed"] for run in cells(tmp_path / "chosen").values()) == [3, 4]
    assert not (tmp_path / "results").exists()


@pytest.fixture(scope="module")
def serial(plain, tmp_path_factory):
    """One cell fails. The launchers take the cells in the other order."""
    folder = tmp_path_factory.mktemp("serial")
    assert forked.command("-m", *plain, "federation.attackers=2,9", f"output_dir={folder}").status == 1
    return cells(folder)


@pytest.mark.parametrize(
    "launcher",
    [
        ["launcher=joblib", f"launcher.jobs={joblib.cpu_count()}"],
        ["launcher=ray", "launcher.cores=1"],
        ["launcher=slurm_local"],
    ],
    ids=lambda launcher: launcher[0],
)
def test_each_launcher_gives_the_serial_records(plain, serial, tmp_path, launcher):
    home = tmp_path / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    command = [Path(sys.executable).with_name("grmp"), *plain, *launcher, "federation.attackers=9,2"]
    with tempfile.TemporaryDirectory() as short:  # Ray's sockets need a short path.
        environment = os.environ | {
            "HOME": str(home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": short,
            "OMP_NUM_THREADS": "2",  # The presets share the cores out, whatever the shell says.
        }
        result = subprocess.run(
            [*command, "output_dir=sweep"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 1
    assert "1 of 2 cells finished" in result.stdout, result.stderr
    assert "Failed: federation.attackers=9\n" in result.stderr
    launched = cells(tmp_path / "sweep")
    assert launched.keys() == serial.keys()
    for name, run in launched.items():
        assert timeless(run.records) == timeless(serial[name].records)
        assert run.config | {"output_dir": None} == serial[name].config | {"output_dir": None}
    (finished,) = (run for run in launched.values() if run.summary["status"] == "finished")
    assert finished.summary["environment"]["threads"] == 1
    assert list(finished.folder.glob("figures/*.png"))


def test_the_ray_preset_starts_ray_safely_by_itself(plain, tmp_path):
    """With a stand-in for Ray, which records how it would have been started."""
    (tmp_path / "ray.py").write_text(
        "import os, pathlib, yaml\n"
        "ENVIRONMENT = dict(os.environ)\n"
        "def init(**settings):\n"
        "    marker = pathlib.Path.home() / 'ray_bootstrap_config.yaml'\n"
        "    print(yaml.safe_dump([settings, ENVIRONMENT, marker.read_text()]), file=open('start', 'w'))\n"
        "    raise RuntimeError('a stand-in')\n"
    )
    result = forked.command(*plain, "launcher=ray", cwd=tmp_path, modules=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert (result.status, result.err) == (1, "Error: Cannot start Ray: a stand-in\n")
    settings, environment, marker = yaml.safe_load((tmp_path / "start").read_text())
    assert settings.items() >= {"address": "local", "_node_ip_address": "127.0.0.1", "include_dashboard": False}.items()
    assert environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == environment["RAY_USAGE_STATS_ENABLED"] == "0"
    assert environment["HOME"] != os.environ["HOME"]
    assert marker.strip() == "{}"


@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        (["launcher=joblib", "launcher.jobs=1"], {"n_jobs": 1}),
        (
            ["launcher=slurm", "launcher.gpus=1"],
            {"gpus_per_node": 1, "cpus_per_task": 4, "max_num_timeout": 10},
        ),
        (
            ["launcher=ray_cluster", "launcher.gpus=1"],
            {
                "ray": {
                    "init": {"address": "auto", "object_store_memory": None},
                    "remote": {"num_cpus": 1, "num_gpus": 1},
                }
            },
        ),
    ],
)
def test_the_presets_reach_hydras_launchers(launcher, expected):
    config = yaml.safe_load(forked.command(*launcher, "--cfg", "all", "--resolve").out)
    assert config["hydra"]["launcher"].items() >= expected.items()
    threads = {"launcher=joblib": joblib.cpu_count(), "launcher=slurm": 4}.get(launcher[0], 1)
    assert config["launcher"]["threads"] == threads


def test_a_search_outlasts_failed_trials_and_repeats_itself(plain, tmp_path):
    space = ["attack.strength=interval(0.1,1.5)"]  # Above 1 is refused.
    search = [*plain, "search=robustness", "search.trials=4", *space, f"output_dir={tmp_path}"]
    first = forked.command(*search)
    runs = cells(tmp_path).values()
    values = [
        5 * metrics["validation_final_non_target_accuracy"] - metrics["validation_peak_asr"]
        for run in runs
        if (metrics := run.summary.get("metrics"))
    ]
    assert len(runs) == 4
    assert 2 <= len(values) < 4
    assert first.status == 1
    assert first.err.count("Failed: ") == 4 - len(values)
    assert f"Best objective {max(values):.4g}: " in first.out
    best = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert best["best_value"] == pytest.approx(max(values))

    assert forked.command(*search).out.count("is finished already") == len(values)


def test_a_search_without_validation_rows_has_no_best_trial(plain, tmp_path):
    search = [
        "search=evasion",
        "search.trials=2",
        "attack.strength=interval(0.1,1.0)",
        "data.validation_size=0",
    ]
    result = forked.command(*plain, *search, f"output_dir={tmp_path}")
    assert result.status == 1
    assert "2 of 2 cells finished" in result.out
    assert result.err.endswith("No trial had a value for the objective, so there is no best one.\n")
    assert not (tmp_path / "optimization_results.yaml").exists()


def test_an_objective_is_a_weighted_sum_or_undefined():
    metrics = {"validation_peak_asr": 0.5, "validation_final_accuracy": 0.75, "detection_auc": None}
    assert objective_value("validation_peak_asr", metrics) == 0.5
    assert objective_value({"validation_peak_asr": -1, "validation_final_accuracy": 2}, metrics) == 1
    assert objective_value({"validation_peak_asr": 1, "detection_auc": 1}, metrics) is None


def test_the_wandb_sweep_file_expands_to_a_command_that_runs(quick, tmp_path):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    sweep = yaml.safe_load((Path(__file__).parents[2] / "scripts" / "wandb_sweep.yaml").read_text())
    drawn = {
        name: {"value": space.get("value") or space.get("min") or space["values"][-1]}
        for name, space in sweep["parameters"].items()
    }
    macros = create_sweep_command_args({"args": drawn}) | {"env": []}
    program, *arguments = (
        word for part in sweep["command"] for word in (macros[part[2:-1]] if part[0] == "$" else [part])
    )
    assert program == "grmp"
    small = ["data=generated", *quick, *forked.BRIEF_GRMP, f"output_dir={tmp_path}"]
    result = forked.command(*arguments, *small, env={"WANDB_MODE": "offline"})
    assert result.status == 0, result.err
    run = read_run(tmp_path)
    assert (run.config["attack"]["strength"], run.config["attack"]["ramp_rounds"]) == (0.1, 4)
    assert run.summary["metrics"][sweep["metric"]["name"]] is not None
    (offline,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert sweep["metric"]["name"].encode() in offline.read_bytes()
