"""The notebook's cells, run in turn on a tiny model."""

import json
from pathlib import Path

from forked import BRIEF

NOTEBOOK = Path(__file__).parents[1] / "docs" / "tour.ipynb"
LEARNING = ["data.train_size=480", "federation.rounds=5", "attack.start_round=5", "cache.enabled=true"]


def test_the_tour_runs(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    first, *others = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = {"__name__": "__main__"}
    exec(first, names)
    names["COMMON"] += [*quick, *LEARNING, BRIEF]
    for source in others:
        exec(source, names)

    assert len(names["mine"]) == 5
    assert sum(names["mine"].poisoned[-1]) == 2
    assert (names["verdict"]["status"], names["verdict"]["defense"]) == ("complete", "even_layers")
    assert r"Attack & FedAvg & Median & Ours \\" in names["table"].latex()
