"""A used folder is continued or refused, and never harmed."""

import json
import os
import shutil

import forked
import pandas as pd
import pytest
import torch
from tiny import generated_splits, save_tiny_model

import grmp
from grmp.errors import InputError
from grmp.records import read_run
from grmp.runs import runner
from grmp.runs.composing import compose
from grmp.runs.storage import open_folder


@pytest.fixture(scope="module", autouse=True)
def _no_figures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "draw_run", lambda run: None)
        yield


@pytest.fixture(scope="module")
def overrides(quick):
    return [*quick, "attack=none", "federation.rounds=2"]


@pytest.fixture(scope="module")
def original(overrides, tmp_path_factory):
    return grmp.run(*overrides, f"output_dir={tmp_path_factory.mktemp('original')}")


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original.folder, tmp_path / "run")


@pytest.fixture
def longer(original):
    return original.config | {"federation": original.config["federation"] | {"rounds": 3}}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_refused(settings, folder, message):
    before = contents(folder)
    with pytest.raises(InputError, match=message) as refusal:
        runner.run(settings, folder)
    assert contents(folder) == before
    return str(refusal.value)


def test_a_run_returns_what_its_folder_holds_with_one_checkpoint(original):
    assert read_run(original.folder) == original
    assert set(contents(original.folder)) == {
        ".grmp-lock",
        "checkpoint.pt",
        "config.yaml",
        "rounds.jsonl",
        "summary.json",
    }
    lines = (original.folder / "rounds.jsonl").read_text().splitlines()
    assert [json.loads(line)["format"] for line in lines] == [1, 1]
    assert original.summary["format"] == 1
    assert original.config["training"]["learning_rate"] == 0.01  # An interpolation, resolved.


def test_other_settings_are_refused_with_their_keys(overrides, folder):
    other = compose([*overrides, "seed=1", "defense=median", "federation.rounds=5"])
    message = assert_refused(other, folder, "other settings")
    assert "seed: 0 there, 1 here" in message
    assert "defense._target_" in message
    assert "federation.rounds" not in message


def test_fewer_rounds_are_refused(original, folder):
    assert_refused(original.config | {"federation": original.config["federation"] | {"rounds": 1}}, folder, "2 rounds")


def test_operational_settings_may_change(overrides, folder):
    before = contents(folder)
    grmp.run(*overrides, f"output_dir={folder}", "cache.max_gb=1", "objective=validation_peak_asr")
    assert contents(folder) == before


def test_a_second_process_cannot_write_the_folder(overrides, original, folder):
    before = contents(folder)
    with open_folder(folder, original.config):
        second = forked.command(*overrides, "federation.rounds=3", f"output_dir={folder}")
    assert second.status == 1
    assert second.err.startswith(f"Error: Another process is writing {folder}.")
    assert contents(folder) == before


def test_other_peoples_files_are_left_alone(original, longer, folder, tmp_path):
    (tmp_path / "config.yaml").write_text("mine: true")
    assert_refused(original.config, tmp_path, "config.yaml that is not a grmp run's")
    (folder / "download.partial").write_text("mine")
    runner.run(longer, folder)
    assert (folder / "download.partial").read_text() == "mine"


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-100], flip_a_bit, None])
def test_a_damaged_checkpoint_is_refused_and_the_records_stay(original, longer, folder, damage):
    path = folder / "checkpoint.pt"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert_refused(longer, folder, "checkpoint.pt, which is missing or damaged")
    assert read_run(folder).records == original.records


def test_the_checkpoint_of_another_run_is_refused(original, longer, folder, tmp_path):
    other = runner.run(original.config | {"seed": 1}, tmp_path / "other")
    shutil.copy(other.folder / "checkpoint.pt", folder)
    assert_refused(longer, folder, "does not belong")


def test_code_in_a_checkpoint_or_a_config_is_not_run(longer, folder, tmp_path):
    trace = tmp_path / "executed"

    class Callable:
        def __reduce__(self):
            return os.mkdir, (str(trace),)

    torch.save(torch.load(folder / "checkpoint.pt") | {"extra": Callable()}, folder / "checkpoint.pt")
    assert_refused(longer, folder, "more than plain data")
    (folder / "config.yaml").write_text(f"!!python/object/apply:os.mkdir [{trace}]")
    assert_refused(longer, folder, r"Cannot read .*config\.yaml")
    assert not trace.exists()


def test_records_of_a_later_format_are_refused(longer, folder):
    path = folder / "rounds.jsonl"
    path.write_text(path.read_text().replace('"format":1', '"format":99'))
    assert_refused(longer, folder, "its format is 99")


def test_a_changed_data_file_is_refused(overrides, tmp_path):
    splits, path = generated_splits(), tmp_path / "news.csv"
    labels = [splits.classes[label] for label in splits.train.labels]
    table = pd.DataFrame({"text": list(splits.train.texts), "label": labels})
    table.to_csv(path, index=False)
    own = ["data=custom", f"data.path={path}", "target.source=Business", "target.destination=Sports"]
    settings = compose([*overrides, *own, "federation.rounds=1"])
    runner.run(settings, tmp_path / "run")
    table.assign(text=table.text + " today").to_csv(path, index=False)
    assert_refused(settings, tmp_path / "run", "The data has changed")


def test_a_changed_model_folder_is_refused(overrides, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    settings = compose([*overrides, f"model.name={model}", "federation.rounds=1"])
    runner.run(settings, tmp_path / "run")
    save_tiny_model(model, initializer_range=0.2)
    assert_refused(settings, tmp_path / "run", "The model has changed")


def test_going_on_with_other_threads_says_so(longer, folder, capsys):
    summary = read_run(folder).summary
    summary["environment"]["threads"] = 999
    (folder / "summary.json").write_text(json.dumps(summary))
    runner.run(longer, folder)
    assert "threads 999, so the records may differ" in capsys.readouterr().out
