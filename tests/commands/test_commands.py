"""The command line: its help, its folders' names, and what it keeps out of them."""

import subprocess
import sys
from functools import partial

import forked
import mishaps
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from grmp.records import read_run
from grmp.runs.composing import compose
from grmp.runs.credentials import HIDDEN, hide, without_secrets
from grmp.studies.cells import cell_name, sweep_name

SECRET = "made-up-value-0123456789"
HUB_TOKEN = "hf_" + "aB3" * 12


def test_help_lists_the_choices_without_importing_hydra_or_torch():
    script = "import sys; from grmp.commands.run import main; main(); assert not {'hydra', 'torch'} & {*sys.modules}"
    result = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True)
    assert len(result.stdout.splitlines()) < 45
    assert all(word in result.stdout for word in ("paper_tiny", "foolsgold", "joblib", "output_dir"))


def test_cfg_shows_a_users_own_choice_and_writes_nothing(tmp_path):
    (tmp_path / "my conf" / "defense").mkdir(parents=True)
    (tmp_path / "my conf" / "defense" / "mine.yaml").write_text("_target_: my.Defense")
    result = forked.command("--config-dir", "my conf", "defense=mine", "--cfg", "job", cwd=tmp_path)
    assert yaml.safe_load(result.out)["defense"] == {"_target_": "my.Defense"}
    assert [path.name for path in tmp_path.iterdir()] == ["my conf"]


def test_names_ignore_order_and_what_is_operational():
    noise = [
        "launcher=ray",
        "launcher.gpus=1",
        "search.trials=9",
        "logger=wandb",
        "output_dir=x",
        "+hydra.a=1",
    ]
    assert cell_name(["seed=0", *noise, "attack=grmp"]) == "attack=grmp,seed=0"
    assert sweep_name("a", ["-m", "seed=0,1", *noise, "federation.rounds=9"]) == sweep_name("a", ["seed=0,1"])
    assert sweep_name("a", ["seed=0,1", "--config-dir", "x"]) != sweep_name("a", ["seed=0,1", "--config-dir", "y"])


def test_rounds_name_a_cell_only_if_they_are_swept():
    assert cell_name(["federation.rounds=3"], ["federation.rounds=3"]) == "defaults"
    assert cell_name(["federation.rounds=3"], ["federation.rounds=3,5"]) == "federation.rounds=3"


def test_a_long_name_keeps_its_groups_and_seed():
    name = cell_name([*(f"attack.setting_{index}=1" for index in range(30)), "seed=7", "defense=krum"])
    assert name.startswith("defense=krum,seed=7,")


@given(st.lists(st.text(max_size=300), min_size=2, max_size=2, unique=True))
def test_any_value_gives_a_safe_name_of_its_own(values):
    names = {cell_name([f"target.trigger={value}"]) for value in values}
    assert len(names) == 2
    assert all(name.isascii() and len(name) < 200 and not {*name} & {*'/\\ :*?"<>|\n'} for name in names)


def test_ordinary_settings_are_not_secrets():
    settings = compose([]) | {"own": {"pad_token": "[PAD]", "trigger_token": "cf", "sort_key": "id"}}
    assert without_secrets(settings) == settings


@pytest.mark.parametrize("key", ["token", "hf_token", "api_key", "apiKey", "client_secret", "db_password"])
def test_a_secret_is_known_by_its_name(key):
    settings = {"defense": {key: SECRET}}
    assert without_secrets(settings) == {"defense": {key: HIDDEN}}
    assert hide(f"Refused {SECRET}.", settings) == f"Refused {HIDDEN}."


@pytest.mark.parametrize(
    "text",
    [
        HUB_TOKEN,
        f"https://me:{SECRET}@example.invalid/a",
        f"https://example.invalid/a?b=1&access_token={SECRET}",
    ],
)
def test_a_secret_is_known_by_its_shape(text):
    assert HIDDEN in hide(text)
    assert SECRET not in hide(text)
    assert HUB_TOKEN not in hide(text)


def everything(result, folder):
    """All that a command printed, named and wrote."""
    paths = list(folder.rglob("*"))
    written = [path.read_bytes().decode("latin-1") for path in paths if path.is_file()]
    return "\n".join([result.out, result.err, *map(str, paths), *written])


@pytest.mark.parametrize(
    "arguments",
    [[f"hf_token={SECRET}"], ["-m", f"+defense.api_key={SECRET}", "seed=0,1"], [f"model.name={HUB_TOKEN}"]],
)
def test_a_secret_on_the_command_line_is_refused_unechoed(tmp_path, arguments):
    result = forked.command(*arguments, cwd=tmp_path)
    assert result.status == 1
    assert "holds a token, key or password" in result.err
    assert SECRET not in everything(result, tmp_path)
    assert HUB_TOKEN not in everything(result, tmp_path)


@pytest.fixture
def judged(quick, tmp_path):
    """The arguments of a sweep with a user's defense that takes a key, whose YAML gives `written`."""
    (tmp_path / "defense").mkdir()
    (tmp_path / "work").mkdir()
    (tmp_path / "judge.py").write_text(
        "from grmp.defenses.fedavg import FedAvg\n"
        f"def build(api_key):\n    assert len(api_key) == {len(SECRET)}\n    return FedAvg()\n"
    )

    def arguments(written):
        (tmp_path / "defense" / "judge.yaml").write_text(f"_target_: judge.build\napi_key: {written}")
        return ["-m", "--config-dir", tmp_path, *quick, "attack=none", "defense=judge", "output_dir=out"]

    return arguments


def test_a_secret_in_a_sweeps_yaml_is_refused(judged, tmp_path):
    result = forked.command(*judged(SECRET), cwd=tmp_path / "work")
    assert result.status == 1
    assert result.err.startswith("Error: defense.api_key holds a token")
    assert SECRET not in everything(result, tmp_path / "work")


def test_a_secret_from_the_environment_is_used_and_never_saved(judged, tmp_path):
    result = forked.command(
        *judged("${oc.env:JUDGE}"),
        "logger=wandb",
        "logger.mode=offline",
        cwd=tmp_path / "work",
        env={"JUDGE": SECRET, "HF_TOKEN": SECRET[::-1]},
        modules=tmp_path,
        mishap=partial(mishaps.crash_in_round, 2, f"refused {SECRET} and {SECRET[::-1]}"),
    )
    (rounds,) = tmp_path.rglob("rounds.jsonl")
    run = read_run(rounds.parent)
    assert (len(run.records), run.summary["error"]) == (1, f"refused {HIDDEN} and {HIDDEN}")
    assert run.config["defense"]["api_key"] == HIDDEN
    assert (tmp_path / "work" / "out" / "multirun.yaml").exists()
    assert SECRET not in everything(result, tmp_path / "work")
    assert SECRET[::-1] not in everything(result, tmp_path / "work")
