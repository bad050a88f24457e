"""A run that is killed, stopped or extended ends as one that was left alone."""

import copy
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import forked
import mishaps
import numpy as np
import pytest
import torch
from tiny import timeless

from grmp.records import read_run
from grmp.runs.composing import compose

WRITES = 3 + 3 * 3  # A run's start, and then records, checkpoint and summary in each of three rounds.


@pytest.fixture(scope="module")
def overrides(quick):
    few = ["data.train_size=96", "data.test_size=30", "target.keywords=[]", "attack.search.batch_size=8"]
    return [*quick, *few, *forked.BRIEF_GRMP, "attack=grmp", "defense=centered_clip"]


@pytest.fixture(scope="module")
def settings(overrides):
    return compose(overrides)


def with_cache(settings, folder):
    return settings | {"cache": settings["cache"] | {"enabled": True, "dir": str(folder)}}


@pytest.fixture(scope="module")
def undisturbed(settings, tmp_path_factory):
    """The run's folder. The file `calls` beside it has a byte for each function of grmp that it entered."""
    root = tmp_path_factory.mktemp("undisturbed")
    counting = partial(mishaps.kill_at_call, None, root / "calls")
    result = forked.run(with_cache(settings, root / "cache"), root / "run", mishap=counting)
    assert result.status == 0, result.err
    return root / "run"


def assert_same(folder, undisturbed):
    run, expected = read_run(folder), read_run(undisturbed)
    assert timeless(run.records) == timeless(expected.records)
    for each in (run, expected):
        del each.summary["environment"]["commit"]
        each.summary.pop("model_files", None)
    assert run.summary == expected.summary
    state, expected_state = (torch.load(each / "checkpoint.pt")["state"] for each in (folder, undisturbed))
    assert torch.equal(state["weights"], expected_state["weights"])
    assert not list(folder.glob("*.partial"))


def test_both_sides_of_the_run_keep_state(undisturbed):
    state = torch.load(undisturbed / "checkpoint.pt")["state"]
    assert state["attack"]
    assert state["defense"]


def test_a_run_killed_at_20_moments_resumes_to_the_same_records(settings, undisturbed, tmp_path):
    random, calls = np.random.default_rng(0), (undisturbed.parent / "calls").stat().st_size
    # Spread over the run, and over every write from the empty records on.
    kills = [partial(mishaps.kill_at_call, int((part + random.random()) * calls / 10)) for part in range(10)]
    kills += [partial(mishaps.kill_in_write, write, random.random()) for write in range(3, WRITES + 1)]

    def kill_and_resume(index):
        folder, own = tmp_path / f"run-{index}", with_cache(settings, tmp_path / f"cache-{index}")
        assert forked.run(own, folder, mishap=kills[index]).status == -signal.SIGKILL
        torn = {path.name.rsplit(".", 2)[0] for path in folder.glob("*.partial")}
        done = len(read_run(folder).records) if (folder / "rounds.jsonl").exists() else 0
        resumed = forked.run(own, folder)
        assert resumed.status == 0, resumed.err
        assert resumed.out.count("Round ") <= 3 - done + 1
        assert_same(folder, undisturbed)
        return torn, done

    with ThreadPoolExecutor(2) as pool:
        torn, done = zip(*pool.map(kill_and_resume, range(20)), strict=True)
    assert set().union(*torn) == {"rounds.jsonl", "checkpoint.pt", "summary.json"}
    assert set(done) == {0, 1, 2, 3}


def test_more_rounds_extend_a_finished_run_and_its_saved_model(settings, undisturbed, tmp_path):
    shorter = copy.deepcopy(settings) | {"save_model": True}
    shorter["federation"]["rounds"] = 2
    assert forked.run(shorter, tmp_path).status == 0
    model = (tmp_path / "model" / "model.safetensors").read_bytes()
    assert "finished already" in forked.run(shorter, tmp_path).out

    extended = forked.run(settings, tmp_path)
    assert extended.out.count("Round ") == 1
    assert_same(tmp_path, undisturbed)
    assert (tmp_path / "model" / "model.safetensors").read_bytes() != model


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_a_run_and_its_advice_works(overrides, undisturbed, tmp_path, number, status):
    stopped = forked.command(*overrides, cwd=tmp_path, mishap=partial(mishaps.signal_in_round, number, 3))
    (folder,) = (tmp_path / "results" / "runs").iterdir()
    assert stopped.status == status
    assert "Traceback" not in stopped.err
    assert stopped.err.endswith(f"Stopped. To go on, run the same command with output_dir=results/runs/{folder.name}\n")
    assert (read_run(folder).summary["status"], len(read_run(folder).records)) == ("stopped", 2)

    assert forked.command(*overrides, stopped.err.split()[-1], cwd=tmp_path).status == 0
    assert_same(folder, undisturbed)


def test_ctrl_c_inside_a_checkpoint_is_a_stop_not_a_full_disk(overrides, tmp_path):
    result = forked.command(*overrides, f"output_dir={tmp_path}", mishap=mishaps.interrupt_checkpoint)
    assert (result.status, result.err.strip()) == (130, "Stopped. To go on, run the same command.")
    assert read_run(tmp_path).summary["status"] == "stopped"


def test_a_full_disk_is_one_message_and_loses_no_round(overrides, settings, undisturbed, tmp_path):
    free = (undisturbed / "checkpoint.pt").stat().st_size // 2
    result = forked.command(*overrides, f"output_dir={tmp_path}", mishap=partial(mishaps.fill_disk_in_round, 2, free))
    assert result.status == 1
    assert f"Error: Cannot write {tmp_path / 'checkpoint.pt'}: [Errno 27] File too large" in result.err
    assert "Traceback" not in result.err
    failed = read_run(tmp_path)
    assert failed.summary["status"] == "failed"
    assert timeless(failed.records) == timeless(read_run(undisturbed).records[:2])

    assert "Going on after round 1." in forked.run(settings, tmp_path).out
    assert_same(tmp_path, undisturbed)
