"""The notebook's cells, run in turn on a tiny model."""

import json
from pathlib import Path

NOTEBOOK = Path(__file__).parents[1] / "docs" / "tour.ipynb"


def test_the_tour_runs(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    first, *others = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = {}
    exec(first, names)
    names["COMMON"] += quick
    for source in others:
        exec(source, names)

    assert [run.summary["status"] for run in names["runs"].values()] == ["finished"] * 3
    assert names["metrics"]["attacker_recall"].isna().tolist() == [True, False, False]
    assert names["result"].accepted.tolist() == [False] * 2 + [True] * 7
