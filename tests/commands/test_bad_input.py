"""Bad input is one clear message and a non-zero exit, before any training."""

import copy

import forked
import pytest

import grmp
from grmp.errors import InputError
from grmp.records import flatten
from grmp.runs import memory, runner
from grmp.runs.composing import compose
from grmp.training.trainer import Trainer


@pytest.fixture(autouse=True)
def _no_training(monkeypatch):
    monkeypatch.setattr(Trainer, "train", lambda *_, **__: pytest.fail("training began"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["federation.client=3"], "Could not override 'federation.client'"),
        (["defense=krumm"], "Could not find 'defense/krumm'"),
        (["target.source=Finance"], "Finance"),
        (["federation.attackers=6"], "federation.attackers (6) must be below federation.clients (6)"),
        (["target.keywords=[zzzz]"], "test rows is a target"),
        (["data=custom", "data.path=absent.csv"], "absent.csv"),
        (["model.name=nobody/nothing"], "Cannot load the model 'nobody/nothing'"),
        (["cache.enabled=maybe"], "cache.enabled must be true or false, not 'maybe'"),
        (["output_dir=''"], "output_dir must be"),
        (["-m", "output_dir=/dev/null/sweep"], "Cannot write to /dev/null/sweep"),
        (["launcher=joblib", "launcher.jobs=0"], "launcher.jobs must be a whole number of at least 1"),
        (["seed=0,1"], "--multirun"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_the_command_says_what_is_wrong_and_leaves_nothing(quick, tmp_path, arguments, message):
    flags = [argument for argument in arguments if argument.startswith("-")]
    result = forked.command(*flags, *quick, *arguments[len(flags) :], cwd=tmp_path)
    assert result.status == 1
    assert message in result.err
    assert "Traceback" not in result.err
    assert "Error executing job" not in result.err
    assert result.out == ""
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+sede=1", "Unknown setting sede"),
        ("+model.tokens=1", "Unknown setting model.tokens"),
        ("+federation.size=1", "Unknown setting federation.size"),
        ("+defense.bound=1", "Unknown setting bound of grmp.defenses.cosine"),
        ("~seed", "Missing setting seed"),
        ("federation=3", "federation is a group of settings"),
        ("defense._target_=no.Such", "Cannot import no.Such"),
        ("objective=mean_asr", "may not see the test rows"),
        ("launcher=joblib", "belong to sweeps"),
    ],
)
def test_python_callers_get_an_input_error(quick, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        grmp.run(*quick, f"output_dir={tmp_path}", override)


@pytest.mark.parametrize("wrong", ["maybe", [[]], float("nan")], ids=str)
def test_no_setting_takes_a_value_of_the_wrong_kind(quick, tmp_path, wrong):
    settings = compose([*quick, "cache.enabled=true"])
    free_text = {"output_dir", "cache.dir", "target.trigger", "target.keywords", "model.learning_rate"}
    keys = [key for key in flatten(settings) if not key.startswith(("names.", "model.name")) and key not in free_text]
    for key in keys:
        node = changed = copy.deepcopy(settings)
        *groups, last = key.split(".")
        for group in groups:
            node = node[group]
        node[last] = wrong
        try:
            runner.run(changed, tmp_path)
        except InputError:
            continue
        except BaseException as error:
            error.add_note(f"with {key}={wrong!r}")
            raise
    assert not list(tmp_path.iterdir())


def test_a_run_too_large_for_memory_is_refused_with_the_estimate(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_capacity", lambda device: 100_000)
    with pytest.raises(InputError, match=r"6 updates of [\d,]+ parameters need about .* federation\.clients"):
        grmp.run(*quick, f"output_dir={tmp_path}")
    assert not list(tmp_path.iterdir())
