"""Tables and figures for a paper."""

import shutil
import subprocess
from itertools import product

import pytest
from matplotlib.image import imread
from reporting.generated_runs import record, settings, write_run

import grmp
from grmp.commands.report import main

ASRS = {"cosine": (0.5, 0.7, 0.9), "median": (0.4, 0.59, 0.81)}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for attack, defense, seed in product(["none", "grmp"], ASRS, range(3)):
        config = settings(attack, defense, seed, **{"federation.rounds": 2, "attack.start_round": 2})
        records = [record(1), record(2, ASRS[defense][seed] * (attack == "grmp"))]
        write_run(folder / f"{attack}{defense}{seed}", config, records=records)
    return folder


def test_chosen_rows_and_columns_with_their_names_and_the_best_in_bold(sweep):
    table = grmp.table(sweep, attacks=["grmp"], defenses=["median", "cosine"], names={"median": "M"}, spread="std")
    assert table.markdown().splitlines()[0:3:2] == [
        "| Attack | M | cosine |",
        "| grmp | **60.0 ± 20.5** | 70.0 ± 20.0 |",
    ]


def test_a_comparison_is_paired_by_seed(sweep):
    [row] = grmp.table(sweep, attacks=["grmp"], defenses=["median"], baseline="cosine").rows
    assert row[1] == "\N{MINUS SIGN}10.0 ± 2.5*"


def test_every_round_is_a_row(sweep):
    rounds = grmp.rounds(sweep)
    assert len(rounds) == 24
    assert sorted(rounds.query("attack == 'grmp' and defense == 'median' and round == 2")["asr"]) == [*ASRS["median"]]


@pytest.mark.parametrize("choice", [{"defenses": ["krum"]}, {"baseline": "krum"}, {"names": {"krum": "Krum"}}])
def test_a_name_that_no_run_has_is_refused(sweep, choice):
    with pytest.raises(grmp.InputError, match="krum"):
        grmp.table(sweep, **choice)


def test_the_command_writes_them_and_the_latex_compiles(sweep, tmp_path):
    options = ["--names", "median=50% & $more_", "--baseline", "cosine", "--width", "one", "two", "--figures", "1"]
    main([str(sweep), "--out", str(tmp_path), *options])
    one, two = (imread(tmp_path / "figures" / f"{width}_column.png").shape[1] for width in ("one", "two"))
    assert two / one == pytest.approx(6.9 / 3.3, rel=0.02)
    assert len((tmp_path / "tables" / "rounds.csv").read_text().splitlines()) == 25
    if shutil.which("pdflatex"):
        body = r"\input{tables/paper}\par\input{tables/paired}"
        (tmp_path / "main.tex").write_text(
            rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "main.tex"], cwd=tmp_path, check=True, capture_output=True)
