"""The committed tables and headline figures follow from the committed records."""

import runpy
from pathlib import Path

import pytest

from grmp.reporting.discovery import find_runs

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["paper_tiny", "audits"])
def test_the_table_is_that_of_the_records(name):
    folder, table = ROOT / "results" / name, runpy.run_path(ROOT / "scripts" / "publish.py")["tables"]
    assert table(folder / "runs") == (folder / "table.md").read_text(encoding="utf-8")


def test_grmp_passes_the_filter_at_an_honest_norm_on_every_seed():
    runs = [
        run for run in find_runs([ROOT / "results" / "paper_tiny"]).values() if run.config["names"]["attack"] == "grmp"
    ]
    assert sorted(run.config["seed"] for run in runs) == [0, 1, 2]
    for run in runs:
        assert run.summary["metrics"]["trust_asr"] < 0.02
        assert run.summary["metrics"]["peak_asr"] >= 0.6
        for record in run.records[5:]:
            honest = [client.norm for client in record.clients if not client.attacking]
            poisoned = [client for client in record.clients if client.attacking]
            assert len(poisoned) == 2
            assert all(client.accepted and min(honest) <= client.norm <= max(honest) for client in poisoned)
