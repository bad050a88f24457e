import csv
import json
import resource
import subprocess
import sys
import warnings

import pytest

from grmp.commands import manifest as manifest_command
from grmp.errors import InputError
from grmp.lab import curves, figures
from grmp.lab.folder import run_into
from grmp.reporting import fonts, style
from grmp.reporting.intervals import mean_interval

COMMAND = "import sys; from grmp.commands.lab import main; main(); assert 'torch' not in sys.modules"


def command(folder, *arguments):
    return subprocess.run([sys.executable, "-c", COMMAND, *arguments], cwd=folder, capture_output=True, text=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_bare_command(tmp_path):
    result = command(tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    printed = " ".join(result.stdout.split())
    for part in ("450 labels flipped", "450 found", "93.2% 90.0% 93.2%", "0 of 500 30 of 500 0 of 500"):
        assert part in printed
    (folder,) = (tmp_path / "results" / "runs").iterdir()
    assert all(folder in path.parents for path in contents(tmp_path))
    summary = json.loads((folder / "summary.json").read_text())
    assert [summary[stage]["accuracy"] for stage in ("baseline", "poisoned", "recovered")] == [
        0.932,
        0.9,
        0.932,
    ]
    assert summary["poison"]["labels_flipped"] == summary["repair"]["found"] == 450
    assert summary["poisoned"]["changed_predictions"] == 30
    assert {path.name for path in folder.rglob("*.png")} == {"accuracy.png", "confusion.png"}
    assert len((folder / "suspects.csv").read_text().splitlines()) == 451


def test_an_error_is_one_message(tmp_path):
    result = command(tmp_path, "attack.rate=30")
    assert result.returncode == 1
    assert "rate must be a number of at least 0 and at most 1, not 30" in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_sweep(tmp_path):
    result = command(tmp_path, "-m", "data=iris", "attack.rate=0.4", "seed=0,1", "output_dir=out")
    assert result.returncode == 0, result.stderr
    cells = [json.loads(path.read_text()) for path in tmp_path.glob("out/*/summary.json")]
    with (tmp_path / "out" / "poison_rate.csv").open() as file:
        rows = {(row["measure"], float(row["rate"])): row for row in csv.DictReader(file)}
    row = rows["poisoned accuracy", 0.4]
    assert row["seeds"] == "2"
    expected = mean_interval(cell["poisoned"]["accuracy"] for cell in cells)
    assert [float(row[key]) for key in ("mean", "low", "high")] == pytest.approx(list(expected))
    assert (tmp_path / "out" / "poison_rate.png").exists()
    assert result.stdout.count("The sweep's curves") == 1


def test_a_sweep_pools_seeds_and_nothing_else(run):
    cells = ["seed=0", "seed=1", "seed=1", "attack.rate=0.1", "+model.C=9", "attack=noise"]
    experiments = curves.group([run("data=iris", cell).summary for cell in cells])
    seeds = [{rate: len(runs) for rate, runs in series.items()} for series in experiments.values()]
    assert seeds == [{0.1: 1, 0.3: 2}, {0.3: 1}, {0.3: 1}]
    assert ["model.C=9" in name for name in experiments] == [False, True, False]
    poisoned = curves.curves(experiments).axes[0].lines[1]
    assert poisoned.get_xdata().tolist() == [0.1, 0.3]
    assert poisoned.get_ydata()[0] == run("data=iris", "attack.rate=0.1").summary["poisoned"]["accuracy"]


def test_a_run_is_never_overwritten(tmp_path, settings_of, capsys):
    table, folder = tmp_path / "rows.csv", tmp_path / "out"
    table.write_text("a,label\n" + "".join(f"{row / 7},{row // 10}\n" for row in range(20)))
    data = ["data=csv", f"data.path='{table}'"]
    run_into(settings_of(*data), folder, None)
    (folder / "suspects.csv").write_text("reviewed")
    before = contents(folder)
    run_into(settings_of(*data), folder, None)
    assert "left as it is" in capsys.readouterr().out
    with pytest.raises(InputError, match="holds a run with other settings or data"):
        run_into(settings_of(*data, "seed=1"), folder, None)
    table.write_text(table.read_text() + "9.5,1\n")
    with pytest.raises(InputError, match="holds a run with other settings or data"):
        run_into(settings_of(*data), folder, None)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "output", "in_sweep"),
    [
        ("summary.json", ".", False),
        ("notes", "notes", False),
        ("notes", "notes/run", False),
        ("poison_rate.csv", "cell", True),
    ],
)
def test_other_files_are_never_overwritten(tmp_path, settings_of, name, output, in_sweep):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(InputError, match="output_dir"):
        run_into(settings_of("data=iris"), tmp_path / output, tmp_path if in_sweep else None)
    assert contents(tmp_path) == {tmp_path / name: b"[1]"}


def test_a_run_that_was_stopped_while_writing_goes_on(tmp_path, settings_of, monkeypatch):
    def interrupt(figure, path):
        raise KeyboardInterrupt

    monkeypatch.setattr(style, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_into(settings_of("data=iris"), tmp_path, None)
    monkeypatch.setattr(style, "save", lambda figure, path: [])
    with pytest.raises(InputError, match="other files"):
        run_into(settings_of("data=iris", "seed=1"), tmp_path, None)
    run_into(settings_of("data=iris"), tmp_path, None)
    assert json.loads((tmp_path / "summary.json").read_text())["poison"]["rows"] > 0


def test_an_edited_model_does_not_reuse_the_old_result(tmp_path, settings_of, modules, monkeypatch):
    def run(strategy, *more):
        modules(guess=f"from sklearn import dummy\ndef make(): return dummy.DummyClassifier(strategy={strategy!r})")
        return run_into(settings_of("data=iris", "model._target_=guess.make", *more), tmp_path / "out", None)

    monkeypatch.setattr(style, "save", lambda figure, path: [])
    old = run("prior")
    with pytest.raises(InputError, match=r"guess\.make.* has changed"):
        run("uniform")
    assert run("uniform", "on_code_change=restart") != old
    assert json.loads((tmp_path / "out/set-aside/1/summary.json").read_text())["recovered"]["accuracy"] == old


def test_a_manifest_is_whole_or_absent(tmp_path):
    (table := tmp_path / "rows.csv").write_text("size,label\n" + "".join(f"{at},a\n" for at in range(99)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    full = subprocess.run(
        [sys.executable, "-c", COMMAND, "manifest", table],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1])),
        capture_output=True,
    )
    assert (full.returncode, list(tmp_path.iterdir())) == (2, [table])
    assert manifest_command.main(["manifest", str(table)]) == 0


def test_class_names_in_any_script_are_drawn_without_boxes(tmp_path, run):
    names = ("良い", "나쁨", "ठीक")
    (table := tmp_path / "rows.csv").write_text(
        "a,label\n" + "".join(f"{at / 7},{names[at % 3]}\n" for at in range(30))
    )
    figure = figures.confusion_matrices(run("data=csv", f"data.path={table}").summary)
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each glyph that it lacks.
        style.save(figure, tmp_path / "confusion")
    assert len({label.get_text() for label in figure.axes[0].get_yticklabels()} - {""}) == 3
    assert fonts.legible("Größe, размер") == "Größe, размер"


def test_unlabelled_rows_are_left_out_of_a_table(tmp_path, load):
    (table := tmp_path / "rows.csv").write_text("a,label\n" + "".join(f"{at / 7},{'xy-'[at % 3]}\n" for at in range(6)))
    samples = load("data=csv", f"data.path={table}")
    assert (samples.classes, samples.rows.tolist(), len(samples.features)) == (("x", "y"), [2, 3, 5, 6], 4)


def test_a_column_of_remarks_is_left_out_with_a_note(tmp_path, load):
    (table := tmp_path / "rows.csv").write_text("a,label,remark\n\uff11.5,x,fine\n4,y,\n2.5,x,odd\n", encoding="utf-8")
    samples = load("data=csv", f"data.path={table}")
    assert (samples.features.tolist(), "'remark' is left out" in samples.notes[-1]) == ([[1.5], [4], [2.5]], True)
