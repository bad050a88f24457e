import csv
import io

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from grmp.errors import InputError
from grmp.lab import figures
from grmp.lab.decimals import parse_numbers
from grmp.lab.results import suspects_table


def numbers(*cells, decimal=None):
    return parse_numbers(pd.DataFrame({"x": cells}, range(2, len(cells) + 2)), decimal, "f.csv")[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (
            ["1.5", " -2 ", ".5", "1e-3", "\u22124", "0.1234567890123456789"],
            [1.5, -2, 0.5, 1e-3, -4, 0.1234567890123456789],
        ),
        (["1,5", "1,234", "1.234", "1,5E+02"], [1.5, 1.234, 1234, 150]),
        (["1,234.5", "1,234", "1\u00a0234"], [1234.5, 1234, 1234]),
        (["0,125", "1,125"], [0.125, 1.125]),
    ],
)
def test_numbers(cells, values):
    assert numbers(*cells) == values


@pytest.mark.parametrize("cell", ["", "NA", "nan", "inf", "?", "-", ".", "e5", "1e999", "1,5", "1.2.3", "5%", "1 2"])
def test_what_is_no_number_is_named_by_row_and_column(cell):
    with pytest.raises(InputError, match=r"f\.csv, row 3, column 'x': .* is not a number"):
        numbers("1.5", cell, "2.5")


def test_an_ambiguous_mark_is_not_guessed():
    with pytest.raises(InputError, match=r"row 3, column 'x': '1,234' may have a decimal mark"):
        numbers("7", "1,234")
    assert numbers("7", "1,234", decimal="comma") == [7, 1.234]
    assert numbers("7", "1,234", decimal="point") == [7, 1234]


@pytest.fixture
def csv_file(tmp_path):
    def write(text):
        (tmp_path / "rows.csv").write_text(text, encoding="utf-8")
        return ["data=csv", f"data.path='{tmp_path / 'rows.csv'}'"]

    return write


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a,b,kind\n1.5,2,x\n3,4.5,y\n5,6,x\n7,9,y\n", [2, 3, 4, 5]),
        ("kind;a;b\nx;1,5;2\ny;3;4,5\n\nx;5;6\ny;7;9\n", [2, 3, 5, 6]),
        ("1.5,2,2.0\n3,4.5,10\n5,6,2.0\n7,9,10\n", [1, 2, 3, 4]),
        (",Id,a,Label,b\n0,17,1.5,0,2\n1,4,3,1,4.5\n2,9,5,0,6\n3,30,7,1,9\n", [2, 3, 4, 5]),
    ],
)
def test_tables(load, csv_file, text, rows):
    samples = load(*csv_file(text))
    assert samples.features.tolist() == [[1.5, 2], [3, 4.5], [5, 6], [7, 9]]
    assert samples.labels.tolist() == [0, 1, 0, 1]
    assert samples.rows.tolist() == rows


def test_classes_are_found_beside_grouped_numbers_and_in_either_unicode_form(load, csv_file):
    samples = load(
        *csv_file("a;kind\n1.234,5;ros\u00e9\n2.000,5;red\n1.234,5;rose\u0301\n2.000,5;red\n" + "2.000,5;red\n" * 2)
    )
    assert samples.classes == ("red", "ros\u00e9")
    assert samples.features[:2, 0].tolist() == [1234.5, 2000.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,label\n1.5,x\n2,\n7,y\n", "row 3 has no class"),
        ("a,label\n1.5,x\n2,x\n7,y\n", "'y' is only in row 4"),
        ("a,b\n0,1\n1,1\n0,0\n1,0\n", "Cannot tell which column"),
        ("name,a,label\nAda,1.5,x\n7,2,y\n", "row 2, column 'name': 'Ada' is not a number"),
    ],
)
def test_tables_that_cannot_be_used(run, csv_file, text, message):
    with pytest.raises(InputError, match=message):
        run(*csv_file(text))


def test_users_text_stays_text(run, csv_file):
    lines = [f"n{row},{row % 2 - row / 99},{['=1+1', '$x^{$'][row % 2]}" for row in range(40)]
    outcome = run(*csv_file("\n".join(["name,@a,label", *lines])), "data.ignore=[name]")
    header, *rows = csv.reader(io.StringIO(suspects_table(outcome).csv()))
    assert header == ["row", "reason", "label", "suggested_label", "'@a"]
    assert {row[2] for row in rows} == {"'=1+1", "$x^{$"}
    assert all(lines[int(row[0]) - 2].split(",")[1:] == [row[4], row[3].lstrip("'")] for row in rows)
    figures.confusion_matrices(outcome.summary).draw_without_rendering()  # Would raise on the broken formula.


@pytest.fixture
def image_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")

    def write(images):
        for number, (name, pixels) in enumerate(images):
            (tmp_path / "images" / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / "images" / name / f"{number}.png")
        return ["data=images", f"data.path='{tmp_path / 'images'}'"]

    return write


def test_colour_backdoor_on_an_image_folder(run, image_folder):
    noise = np.random.default_rng(0).integers(0, 60, (80, 16, 24, 3), dtype=np.uint8)
    colours = [("green", np.uint8([0, 150, 0])), ("blue", np.uint8([0, 0, 150]))] * 40
    data = image_folder((name, pixels + colour) for pixels, (name, colour) in zip(noise, colours, strict=True))
    attack = ["attack=backdoor", "attack.value=[1,0,0]", "attack.target=green", "attack.rate=0.3"]
    outcome = run(*data, *attack, "data.max_side=12", "model.batch_size=8")
    assert outcome.clean.features.shape == (60, 8, 12, 3)
    assert outcome.clean.classes == ("blue", "green")
    assert [outcome.summary[stage]["trigger_success"] for stage in ("baseline", "poisoned")] == [0, 1]
    assert outcome.summary["poisoned"]["accuracy"] == 1
    shown = figures.draw(outcome)["samples"].axes[-1].images[0].get_array()
    assert (shown[-2:, -2:] == [1, 0, 0]).all()


def test_grey_images_of_any_depth_and_size_keep_one_channel(load, image_folder):
    images = [("a", np.full((4, 4), 51, np.uint8)), ("b", np.full((6, 5), 51 * 257, np.uint16))]
    samples = load(*image_folder(images))
    assert samples.features == pytest.approx(np.full((2, 4, 4, 1), 0.2))
