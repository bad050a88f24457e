"""What users stored must open in every later version. Never make these fixtures again: migrate instead."""

import shutil
from pathlib import Path

import grmp
from grmp.lab import integrity
from grmp.records import read_run
from grmp.reporting.cli import main as report

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"


def test_records_of_format_1_are_read_whole(tmp_path):
    run = read_run(FORMAT_1 / "run")
    assert [record.to_json() for record in run.records] == (run.folder / "rounds.jsonl").read_text().splitlines()
    assert [record.strength for record in run.records] == [0, 1, 1]
    report([str(run.folder), "--out", str(tmp_path), "--figures", "0"])
    assert "dual_audit" in (tmp_path / "tables" / "results.md").read_text()


def test_a_checkpoint_of_format_1_goes_on(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    stored_floor = "defense.semantic.threshold.floor=0.6"  # A run goes on with its own settings only.
    run = grmp.run(*Path("overrides.txt").read_text().split(), stored_floor, "federation.rounds=4")
    assert run.records[:3] == read_run(FORMAT_1 / "run").records
    assert run.records[3].attack["alignment"] > 0


def test_a_manifest_of_format_1_verifies_its_table(tmp_path):
    manifest, edited = FORMAT_1 / "table.csv.manifest.json", tmp_path / "edited.csv"
    edited.write_text((FORMAT_1 / "table.csv").read_text().replace("9.0", "9.5"))
    assert [integrity.main(["verify", str(file), str(manifest)]) for file in (FORMAT_1 / "table.csv", edited)] == [0, 1]
