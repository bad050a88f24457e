"""grmp-report from its command line to the page in a browser."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product
from statistics import fmean

import pytest
from matplotlib.image import imread
from reporting.generated_runs import settings, write_run

from grmp.commands.report import main
from grmp.records import read_run
from grmp.reporting.conditions import build_study
from grmp.reporting.discovery import find_runs
from grmp.reporting.study_figures import plan_figures

AWKWARD = r"=<img src=x onerror=alert(1)>$\x{|&%"
SHORT = {"federation.rounds": 3, "attack.start_round": 2}
PROBE = """<script>addEventListener("load", () => { document.title = JSON.stringify({
    images: [...document.images].map(image => image.naturalWidth > 100),
    runs: document.querySelectorAll("section.run").length,
    drawn: document.querySelector("svg .asr").getBBox().width > 100,
    overflow: document.documentElement.scrollWidth > innerWidth,
    text: document.querySelector("section.run pre").textContent,
})})</script>"""


def write_sweep(folder):
    for attack, keyword, seed in product(["none", "grmp"], ["stock", AWKWARD], [0, 1]):
        config = settings(attack, seed=seed, **SHORT, **{"target.source": keyword, "data.path": f"{folder}/rows.csv"})
        config["output_dir"] = str(folder)
        name = f"{attack}/{keyword == AWKWARD}&amp;/{seed}"
        write_run(folder / name, config, data={"classes": [AWKWARD, "b", "c", "d"]})
    config["names"]["defense"] = "median"
    write_run(folder / "failed", config, records=[], status="failed", error=f"{AWKWARD} {folder}/rows.csv")


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    write_sweep(folder)
    return folder


@pytest.fixture(scope="module")
def report(sweep, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    main([str(sweep), "--out", str(out), "--figures", "1"])
    return out


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_kind_of_figure_and_table_is_written(report):
    figures = {path.stem for path in (report / "figures").glob("*.pdf")}
    assert figures == {"heatmap", "curves", "tradeoff", "sweep_target_source"}
    for name, suffix in product(["results", "detection", "against_control", "matrix_mean_asr"], ["md", "csv", "tex"]):
        assert (report / "tables" / f"{name}.{suffix}").stat().st_size > 0
    assert "1 of 2 figures are drawn" in (report / "index.html").read_text("utf-8")


def test_the_numbers_are_those_of_the_records(sweep, report):
    with (report / "tables" / "results.csv").open(encoding="utf-8") as file:
        rows = {(row["attack"], row["defense"], row["target.source"]): row for row in csv.DictReader(file)}
    runs = [read_run(folder) for folder in (sweep / "grmp" / "False&amp;").iterdir()]
    expected = fmean(record.asr for run in runs for record in run.records[1:])
    row = rows["grmp", "cosine", "stock"]
    assert (float(row["mean_asr"]), row["mean_asr_seeds"]) == (pytest.approx(expected), "2")
    assert rows["grmp", "median", f"'{AWKWARD}"]["state"] == "1 failed"


def test_the_same_records_elsewhere_give_the_same_bytes(sweep, report, tmp_path):
    write_sweep(tmp_path / "again")
    slower = read_run(tmp_path / "again" / "none" / "False&amp;" / "0")
    lines = [replace(record, seconds=99.0).to_json() + "\n" for record in slower.records]
    (slower.folder / "rounds.jsonl").write_text("".join(lines))
    folders = [str(tmp_path / "again" / "none"), str(tmp_path / "again")]
    main([*folders, "--out", str(tmp_path / "out"), "--figures", "1"])
    assert contents(tmp_path / "out") == contents(report)
    assert not any(str(sweep).encode() in content for content in contents(report).values())


def test_the_page_in_a_browser(report, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    page = (report / "index.html").read_text("utf-8")
    assert not re.search(r"""(src|srcset|href)="(?!#|data:)|url\(|@import|<script""", page)
    # The page forbids scripts. Without that rule the probe runs, and so would anything that was not escaped.
    probed = tmp_path / "probed.html"
    probed.write_text(re.sub("<meta http-equiv.*", PROBE, page), "utf-8")

    def browse(path, option):
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
        flags += " disable-component-update disable-sync window-size=900,1200"
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags += " no-sandbox"
        options = [
            *(f"--{flag}" for flag in flags.split()),
            f"--user-data-dir={tmp_path / path.stem}",
            option,
        ]
        return subprocess.run([chromium, *options, path.as_uri()], capture_output=True, check=True, timeout=120).stdout

    title = re.search("<title>(.*?)</title>", browse(probed, "--dump-dom").decode())[1]
    seen = json.loads(html.unescape(title))
    assert seen.pop("text") == f"{AWKWARD} …/rows.csv"
    assert seen == {"images": [True] * 4, "runs": 9, "drawn": True, "overflow": False}
    browse(report / "index.html", f"--screenshot={tmp_path / 'page.png'}")
    red, _, blue = imread(tmp_path / "page.png")[..., :3].T
    assert (abs(red - blue) > 0.12).mean() > 0.01, "the heat map is not painted"


def test_a_random_search_is_a_cloud_of_points(tmp_path):
    for index, rate in enumerate([1e-5, 1e-4, 1e-2]):
        write_run(
            tmp_path / str(index),
            settings(**SHORT, **{"attack.strength": 1 / (index + 1), "training.learning_rate": rate}),
        )
    series = {each.name: each for each in plan_figures(build_study(find_runs([tmp_path])), "mean_asr")}
    [axes] = series["sweep_training.learning_rate"].drawings[0]().axes
    points = axes.containers[0].lines[0]
    assert (list(points.get_xdata()), points.get_linestyle()) == ([1e-5, 1e-4, 1e-2], "None")
    assert axes.get_xscale() == "log"


def test_a_new_report_replaces_the_old_and_nothing_else(report, tmp_path):
    out = shutil.copytree(report, tmp_path / "out")
    (out / "figures" / "curves_final.pdf").write_text("mine")
    write_run(tmp_path / "run", records=[], status="failed", error="No data.")
    main([str(tmp_path / "run"), "--out", str(out)])
    assert [path.name for path in (out / "figures").iterdir()] == ["curves_final.pdf"]
    assert "No data." in (out / "index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("file", "text", "options", "message"),
    [
        ("run/rounds.jsonl", '{"format": 1, "rou', [], "Cannot read .*rounds.jsonl"),
        ("run/rounds.jsonl", "", [], "holds 0 of its 3 rounds"),
        ("run/config.yaml", "seed: 0", [], "not a whole run"),
        ("out/index.html", "mine", ["--figures", "0"], "index.html is not from grmp-report"),
        ("out/other", "", ["--metric", "asr"], "--metric must be one of mean_asr"),
        ("out/other", "", ["--figures", "-1"], "--figures must be"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(tmp_path, file, text, options, message):
    write_run(tmp_path / "run", settings(**SHORT))
    (tmp_path / "out").mkdir()
    (tmp_path / file).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main([str(tmp_path / "run"), "--out", str(tmp_path / "out"), *options])
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("name", "message"), [(".", "There is no run in"), ("absent", "is not a folder")])
def test_a_folder_without_runs_is_an_error(sweep, tmp_path, name, message):
    with pytest.raises(SystemExit, match=message):
        main([str(sweep), str(tmp_path / name), "--out", str(tmp_path / "out")])
