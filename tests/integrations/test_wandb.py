"""W&B runs offline here: the tests read its files back, and mock it where a server would be needed."""

import json
import runpy
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import forked
import pytest
import wandb
from reporting.generated_runs import settings, write_run

from grmp.core.building import build
from grmp.errors import InputError
from grmp.integrations.wandb import WandbLogger
from grmp.records import flatten
from grmp.reporting.figures import draw_run
from grmp.runs.composing import compose

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
MADE_UP_KEY = "0123456789abcdef" * 2 + "01234567"
SHORT = {"federation.rounds": 3, "attack.start_round": 2}


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wandb")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
            patch.setenv(name, str(folder / name))
        patch.setenv("WANDB_API_KEY", MADE_UP_KEY)
        wandb.teardown()
        yield folder
        wandb.teardown()


def read_back(folder):
    """Each offline session of a run's folder, oldest first: its records by their type."""
    sessions = []
    for path in sorted(folder.glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime_ns):
        command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", path.parent]
        session = defaultdict(list)
        for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
            entry = json.loads(line)
            session[entry["type"]].append(entry[entry["type"]])
        session["history"] = [entry["item"] for entry in session["history"]]
        sessions.append(session)
    return sessions


def mirror(run, first=0, last=None, error=None):
    with WandbLogger(mode="offline").session(run.folder, run.config, run.records[:first], "grid") as log:
        for record in run.records[first:last]:
            log.round(record)
        if error:
            raise error
        log.finish(run)


@pytest.fixture(scope="module")
def cells(home):
    """Three cells in one process. The second crashes after a round, and is resumed at the end."""
    runs = [write_run(home / f"seed={seed}", settings(seed=seed, **SHORT)) for seed in range(3)]
    draw_run(runs[0])
    mirror(runs[0])
    with pytest.raises(ZeroDivisionError):
        mirror(runs[1], last=1, error=ZeroDivisionError())
    mirror(runs[2])
    mirror(runs[1], first=1)
    return [(run, read_back(run.folder)) for run in runs]


def test_each_cell_has_its_own_run_and_a_crash_is_marked(cells):
    first_sessions = [sessions[0] for _, sessions in cells]
    assert len({session["run"][0]["run_id"] for session in first_sessions}) == 3
    assert [session["exit"][0]["exit_code"] for session in first_sessions] == [0, 1, 0]


def test_a_resumed_cell_continues_its_run(cells):
    crashed, resumed = cells[1][1]
    assert crashed["run"][0]["run_id"] == resumed["run"][0]["run_id"]
    assert [row["_step"] for row in resumed["history"]] == [1, 2, 3]
    assert resumed["exit"][0]["exit_code"] == 0


def test_the_run_mirrors_the_records(cells):
    run, [session] = cells[0]
    described = session["run"][0]
    assert (described["run_group"], described["tags"]) == ("grid", ["attack:grmp", "defense:cosine"])
    assert flatten(described["config"]["update"]) == flatten(run.config)
    for row, record in zip(session["history"], run.records, strict=True):
        assert (row["_step"], row["test/asr"]) == (record.round, record.asr)
        assert [row[f"client_score/{id}"] for id in range(6)] == [each.score for each in record.clients]
    assert row["attack/multipliers/edges"] == 0.2
    [records] = [artifact for artifact in session["artifact"] if artifact["type"] == "records"]
    files = {entry["path"] for entry in records["manifest"]["contents"]}
    assert files == {"config.yaml", "rounds.jsonl", "summary.json"}
    [table] = run.folder.glob("wandb/offline-run-*/files/media/table/confusion*")
    assert ["Business", "Sports", 30] in json.loads(table.read_text())["data"]


def test_every_metric_that_the_dashboard_names_was_logged(cells):
    pytest.importorskip("wandb_workspaces")
    _, [session] = cells[0]
    # W&B writes the fields of a picture as "name.field".
    history = {name.partition(".")[0] for row in session["history"] for name in row}
    logged = {
        "SummaryMetric": {name for entry in session["summary"] for name in entry["update"]},
        "Config": flatten(compose([])),
    }
    workspace = runpy.run_path(SCRIPTS / "dashboard.py")["build_workspace"]("team", "grmp")
    panels = [panel for section in workspace.sections for panel in section.panels]
    assert len(panels) == 18
    for panel in panels:
        match type(panel).__name__:
            case "LinePlot":
                assert {panel.x, *panel.y} <= history
            case "MediaBrowser":
                assert set(panel.media_keys) <= history
            case kind:
                axes = [panel.x, panel.y] if kind == "ScatterPlot" else [each.metric for each in panel.columns]
                assert [axis.name for axis in axes if axis.name not in logged[type(axis).__name__]] == []


def test_the_key_reaches_no_file(cells, home):
    files = [path for path in home.rglob("*") if path.is_file()]
    assert any(path.suffix == ".wandb" for path in files)
    assert [path for path in files if MADE_UP_KEY.encode() in path.read_bytes()] == []


def test_finished_runs_are_uploaded_later(tmp_path, monkeypatch, capsys):
    run = write_run(tmp_path / "done", settings(**SHORT))
    write_run(tmp_path / "stopped", settings(**SHORT), status="stopped")
    monkeypatch.setattr(sys, "argv", ["upload.py", str(tmp_path), "--mode", "offline", "--group", "old"])
    runpy.run_path(SCRIPTS / "upload.py", run_name="__main__")
    [session] = read_back(run.folder)
    assert (session["run"][0]["run_group"], len(session["history"])) == ("old", 3)
    assert "Skipped (stopped)" in capsys.readouterr().out


def test_a_finished_sweep_is_logged_once_when_the_logger_is_added(quick, tmp_path):
    sweep = ["-m", *quick, "attack=none", "federation.rounds=2", "output_dir=grid"]
    logged = [*sweep, "logger=wandb", "logger.mode=offline"]
    for arguments in (sweep, logged, logged):
        assert forked.command(*arguments, cwd=tmp_path).status == 0
    [rounds] = tmp_path.glob("grid/*/rounds.jsonl")
    [session] = read_back(rounds.parent)
    assert (session["run"][0]["run_group"], len(session["history"])) == ("grid", 2)
    assert session["exit"][0]["exit_code"] == 0


@pytest.mark.parametrize("broken", ["init", "log", "log_artifact", "finish"])
def test_a_wandb_failure_never_reaches_the_run(tmp_path, monkeypatch, caplog, broken):
    remote = Mock(step=0, id="0")
    remote.init.return_value = remote
    getattr(remote, broken).side_effect = ConnectionError("gone")
    monkeypatch.setattr(wandb, "init", remote.init)
    run = write_run(tmp_path, settings(**SHORT))
    assert WandbLogger(mode="offline").upload(run) is False
    assert caplog.text.count("W&B failed (ConnectionError: gone)") == 1
    with pytest.raises(KeyboardInterrupt):
        mirror(run, error=KeyboardInterrupt())


def test_rounds_that_the_server_has_are_not_sent_again(tmp_path, monkeypatch):
    remote = Mock(step=3, id="0")
    monkeypatch.setattr(wandb, "init", Mock(return_value=remote))
    mirror(write_run(tmp_path, settings(**SHORT)), first=3)
    assert [call.args[0].get("round") for call in remote.log.call_args_list] == [3, None]


def test_without_a_key_the_logger_says_what_to_do(monkeypatch):
    node = compose(["logger=wandb"])["logger"]
    login = Mock(return_value=False)
    monkeypatch.setattr(wandb, "login", login)
    build(node)  # WANDB_MODE is offline.
    login.assert_not_called()
    monkeypatch.setattr(wandb, "setup", lambda: SimpleNamespace(settings=SimpleNamespace(mode="online")))
    with pytest.raises(InputError, match=r"wandb login.*logger\.mode=offline"):
        build(node)
    login.assert_called_once_with(verify=False, prompt=False)


@pytest.mark.parametrize("wrong", [{"mode": "ofline"}, {"tags": "one"}, {"project": "a/b"}])
def test_wrong_settings_are_refused_before_the_run(wrong):
    with pytest.raises(InputError, match=f"(?i){next(iter(wrong))}"):
        WandbLogger(**{"mode": "offline"} | wrong)


def test_the_real_id_is_kept_and_a_failed_start_does_not_count_as_logged(tmp_path, monkeypatch):
    run, logger = write_run(tmp_path, settings(**SHORT)), WandbLogger(mode="offline")
    monkeypatch.setattr(wandb, "init", Mock(side_effect=ConnectionError("gone")))
    assert (logger.upload(run), logger.has_run(run)) == (False, False)
    monkeypatch.setattr(wandb, "init", Mock(return_value=Mock(step=0, id="agents", finish=Mock(side_effect=OSError))))
    assert (logger.upload(run), logger.has_run(run)) == (False, False)
    monkeypatch.setattr(wandb, "init", init := Mock(return_value=Mock(step=0, id="agents")))
    assert (logger.upload(run), logger.has_run(run), init.call_args.kwargs["id"]) == (True, True, "agents")


def test_a_deleted_runs_id_is_renewed(tmp_path, monkeypatch):
    def init(id, **settings):
        if id == "old":
            raise wandb.errors.CommError("run old was previously created and deleted; try a new run id")
        return Mock(step=0, id=id)

    run, id_file = write_run(tmp_path, settings(**SHORT)), tmp_path / "wandb" / "run-id"
    id_file.parent.mkdir()
    id_file.write_text("old")
    monkeypatch.setattr(wandb, "init", init)
    assert WandbLogger(mode="offline").upload(run)
    assert id_file.read_text() not in ("old", "")
