"""Overrides mean what was typed."""

import configparser
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import forked
import mishaps
import psutil
import pytest
from packaging.specifiers import SpecifierSet

from grmp.commands.launching import for_hydra
from grmp.errors import InputError
from grmp.records import flatten
from grmp.runs.composing import compose
from grmp.runs.overrides import as_typed


def test_values_are_text_as_typed():
    expected = {
        "target.keywords=[2.50,1_000,007,true,null,1e3,猫,o'clock, two words]": [
            *("2.50", "1_000", "007", "true", "null", "1e3", "猫", "o'clock", "two words")
        ],
        "target.trigger=3.10": "3.10",
        "target.source=Évité": "Évité",
        "target.destination=R&D (other)": "R&D (other)",
        "output_dir=runs/rate=0.10": "runs/rate=0.10",
        "model.name=2027_01": "2027_01",
        "cache.dir=null": None,
    }
    flat = flatten(compose(list(expected)))
    assert [flat[override.partition("=")[0]] for override in expected] == list(expected.values())


@pytest.mark.parametrize(
    "override",
    ["target.keywords=[a,b],[2004]", "target.source=true", "seed=range(3)", "target.trigger='1.50'", "~seed", "a=${b}"],
)
def test_what_hydra_reads_rightly_stays_so_that_cells_keep_their_names(override):
    assert as_typed(override) == override


def test_what_cannot_be_read_shows_the_quoting():
    with pytest.raises(InputError, match=r"""write 'logger\.mode="a;b"'"""):
        as_typed("logger.mode=a;b")


def test_options_may_stand_between_overrides():
    arguments = ["seed=0,1", "-m", "a=1", "--config-dir", "x=y", "b=2", "--info", "c=3"]
    assert for_hydra(arguments) == ["seed=0,1", "a=1", "b=2", "c=3", "-m", "--config-dir", "x=y", "--info"]


def test_the_papers_target_is_for_news_alone(play, reviews):
    assert compose(["data=ag_news"])["target"]["source"] == "Business"
    assert compose(["attack=backdoor"])["target"] == {
        "source": None,
        "destination": "Sports",
        "keywords": [],
        "trigger": "cf mn bb",
    }
    with pytest.raises(InputError, match=r"Name the attackers' target.* lost, won"):
        play(*reviews[:-2])
    assert play(*reviews, "federation.rounds=1").config["target"]["keywords"] == []


@pytest.mark.parametrize(
    "overrides",
    [
        ["tuning=lora", "tuning.lora.rank=99999999999"],
        ["attack=grmp", "attack.manifold.latent=99999999999"],
        ["attack=payload", "attack.search.batch_size=99999999999"],
        [f"training.epochs={10**400}"],
    ],
)
def test_an_absurd_size_is_refused_by_name(play, overrides):
    with pytest.raises(InputError, match=f"{overrides[-1].partition('=')[0]} must be"):
        play(*overrides)


def test_a_sweep_on_a_full_disk_is_one_message(quick, tmp_path):
    result = forked.command(*quick, "-m", "seed=0,1", cwd=tmp_path, mishap=partial(mishaps.fill_disk, 1000))
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "Cannot write" in result.err


def test_pythons_that_hydra_cannot_run_on_do_not_install():
    (setup := configparser.ConfigParser()).read(Path(__file__).parents[2] / "setup.cfg")
    supported = SpecifierSet(setup["options"]["python_requires"])
    assert list(supported.filter(["3.10.9", "3.11.0", "3.13.5", "3.14.0"])) == ["3.11.0", "3.13.5"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_local_slurm_jobs_is_one_message_and_leaves_none(quick, tmp_path, number):
    command = [Path(sys.executable).with_name("grmp"), *quick, "launcher=slurm_local", "seed=0,1", "output_dir=out"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while len(jobs := psutil.Process(process.pid).children(recursive=True)) < 4:
            assert process.poll() is None
            time.sleep(0.1)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)  # Ctrl-C goes to the whole group.
        assert process.communicate(timeout=60)[1] == "\nStopped. To go on, run the same command.\n"
    assert process.returncode == 128 + number
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(jobs, timeout=1)[1])
