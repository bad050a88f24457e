"""Edited code never reuses old numbers."""

import subprocess
import sys
from pathlib import Path

import pytest
from tiny import timeless

from grmp.errors import InputError
from grmp.records import read_run, shipped
from grmp.reporting.conditions import build_study
from grmp.reporting.discovery import find_runs
from grmp.runs.fingerprints import code_of

RULE = """
    import torch
    from grmp import Aggregation, Defense

    class Shrink(Defense):
        def __call__(self, updates):
            from kit.numbers import FACTOR
            return Aggregation(FACTOR * updates.mean())
"""
MINE = ["defense=fedavg", "defense._target_=shrink.Shrink", "federation.rounds=2"]


@pytest.fixture
def edit(modules):
    modules(shrink=RULE, kit__numbers="from .base import FACTOR", kit__base="FACTOR = 1.0")
    return lambda: modules(kit__base="FACTOR = 0.5")


def conditions(folder):
    study = build_study(find_runs([folder]))
    return {each.label.defense: [trial.seed for trial in each.finished] for each in study.conditions}


def test_an_edit_in_an_imported_module_is_refused_by_name(play, edit):
    folder = play(*MINE).folder
    before = {path: path.read_bytes() for path in folder.iterdir()}
    edit()
    with pytest.raises(InputError, match=r"(?s)shrink\.Shrink.* in kit\.base .*=restart.*=continue"):
        play(*MINE)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_comments_and_layout_are_no_change(play, edit, modules, capsys):
    play(*MINE)
    modules(kit__base='"""Numbers."""\r\n\r\nFACTOR = (1.0)  # As it was.')
    play(*MINE)
    assert "finished already" in capsys.readouterr().out


def test_an_edit_that_python_has_not_imported_is_refused(play, edit, tmp_path):
    play(*MINE)
    (tmp_path / "modules" / "shrink.py").write_text(Path(sys.modules["shrink"].__file__).read_text() + "MORE = 1")
    with pytest.raises(InputError, match="old code would run"):
        play(*MINE, out="other")


def test_a_restart_sets_the_old_records_aside(play, edit, tmp_path):
    old = play(*MINE)
    edit()
    new = play(*MINE, "on_code_change=restart")
    assert timeless(new.records) == timeless(play(*MINE, out="../fresh").records) != timeless(old.records)
    assert read_run(new.folder / "set-aside" / "1").records == old.records
    assert len(find_runs([tmp_path])) == 1
    assert play(*MINE, "on_code_change=restart").records == new.records


def test_reports_keep_versions_and_their_mixtures_apart(play, edit, tmp_path):
    play(*MINE, "seed=0", out="0")
    first = play(*MINE, "seed=1", "federation.rounds=1", out="1")
    edit()
    play(*MINE, "seed=1", "federation.rounds=1", "on_code_change=continue", out="1")  # It plays no round.
    mixed = play(*MINE, "seed=1", "on_code_change=continue", out="1")
    assert mixed.summary["earlier_code"] == [{"until_round": 1, "code": first.summary["code"]}]
    for seed in (2, 3):
        play(*MINE, f"seed={seed}", out=str(seed))
    found = conditions(tmp_path)
    assert sorted(found.values()) == [[0], [1], [2, 3]]
    assert ["to round 1" in label for label, seeds in found.items() if seeds == [1]] == [True]


def test_a_rule_inside_a_wrapper_is_covered(edit):
    settings = {
        "defense": {"_target_": "grmp.defenses.nnm.NearestNeighbourMixing", "inner": {"_target_": "shrink.Shrink"}}
    }
    code = code_of(settings)
    assert (code["defense"], set(code["defense.inner"])) == ({"revision": 1}, {"shrink", "kit.numbers", "kit.base"})


def test_a_shipped_rule_changes_with_its_revision_alone(play, monkeypatch):
    play("federation.rounds=1")
    monkeypatch.setitem(shipped.REVISIONS, "CosineFilter", 2)
    with pytest.raises(InputError, match=r"CosineFilter.* in grmp itself"):
        play("federation.rounds=1")


def test_a_class_in_a_script_is_known_by_what_it_uses(tmp_path):
    script = """
from grmp.runs.fingerprints import code_of
FACTOR = {factor}
def scaled(value): return FACTOR * value
class Mine:
    def __call__(self, value): return scaled(value)
for seed in {seeds}: pass
print(code_of({{"model": {{"_target_": "__main__.Mine"}}}}))
"""
    printed = [
        subprocess.check_output([sys.executable, "-c", script.format(factor=factor, seeds=seeds)], cwd=tmp_path)
        for factor, seeds in ((1, [0]), (1, [0, 1]), (2, [0]))
    ]
    assert printed[0] == printed[1] != printed[2]


def test_a_report_refuses_seeds_of_different_data(play, reviews, tmp_path):
    table = tmp_path / "table.csv"
    text = Path(reviews[1].removeprefix("data.path=")).read_text()
    for seed, content in enumerate([text, text, text.replace("game 7,", "match 7,")]):
        table.write_text(content)
        play(*reviews, f"data.path={table}", f"seed={seed}", "federation.rounds=1", out=f"runs/{seed}")
        if seed == 1:
            assert list(conditions(tmp_path / "runs").values()) == [[0, 1]]
    with pytest.raises(InputError, match="The data changed between"):
        conditions(tmp_path / "runs")


COUNTING = """
    import numpy as np
    from grmp import Attack
    SEEN = []

    class Counting(Attack):
        def __init__(self):
            self.calls, self.scratch = 0, None
        def payload(self, view):
            {count}
            return -count * view.own_updates
        {methods}
"""
ON_SELF = "count = self.calls = self.calls + 1"


@pytest.mark.parametrize(
    ("count", "methods", "replayed"),
    [
        (ON_SELF, "", True),
        ("SEEN.append(1); count = len(SEEN)", "", True),
        (ON_SELF, "def state_dict(self): return {'calls': np.int64(self.calls)}", True),
        (
            ON_SELF,
            "state_dict = lambda self: dict(vars(self)); load_state_dict = lambda self, it: vars(self).update(it)",
            False,
        ),
        ("count = np.random.rand()", "", False),
    ],
)
def test_a_resumed_run_has_the_records_of_an_unbroken_one_whatever_is_remembered(
    play, modules, capsys, count, methods, replayed
):
    def run(rounds, out):
        modules(counting=COUNTING.format(count=count, methods=methods))
        chosen = ["attack._target_=counting.Counting", "attack.start_round=1", "defense=fedavg"]
        return timeless(play(*chosen, f"federation.rounds={rounds}", out=out).records)

    run(1, "broken")
    assert run(2, "broken") == run(2, "unbroken")
    assert ("played again" in capsys.readouterr().out) == replayed


def test_state_that_cannot_be_earned_again_is_refused(play, modules):
    modules(counting=COUNTING.format(count="count = self.calls = np.random.default_rng().random()", methods=""))
    chosen = ["attack._target_=counting.Counting", "attack.start_round=1"]
    first = play(*chosen, "federation.rounds=1")
    with pytest.raises(InputError, match=r"attack\.calls.*state_dict"):
        play(*chosen, "federation.rounds=2")
    assert read_run(first.folder).records == first.records
