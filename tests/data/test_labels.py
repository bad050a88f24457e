"""Ordinary files, and the classes that they hold."""

import bz2
import gzip
import json
import lzma

import pandas as pd
import pytest

from grmp.data.reading import tables
from grmp.data.rows import PAIR_MARK, Rows
from grmp.errors import InputError

ROWS = [(f"Parcel {at} came {'late' if at % 2 else 'on time'}", "bad" if at % 2 else "good") for at in range(40)]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])
CSV = FRAME.to_csv(index=False)


@pytest.fixture
def load(option, write):
    return lambda content, name="rows.csv", **settings: option("data/custom", path=write(content, name), **settings)


def rows_of(splits):
    rows = Rows.join([splits.train, splits.test, splits.validation, splits.server])
    return sorted(zip(rows.texts, (splits.classes[label] for label in rows.labels), strict=True))


def with_labels(*labels):
    return pd.DataFrame({"text": [text for text, _ in ROWS], "label": (list(labels) * 40)[:40]}).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", FRAME.to_json(orient="records")),
        ("a.json", FRAME.to_json(orient="records", indent=2)),
        ("a.json", FRAME.to_json()),
        ("a.json", json.dumps({"version": 1, "data": FRAME.to_dict("records")})),
        ("a.jsonl", FRAME.assign(label=[[label] for _, label in ROWS]).to_json(orient="records", lines=True)),
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.TSV.BZ2", bz2.compress(FRAME.to_csv(index=False, sep="\t").encode())),
        ("a.jsonl.xz", lzma.compress(FRAME.to_json(orient="records", lines=True).encode())),
        ("a.train", "".join(f"__label__{label} {text}\r\n" for text, label in ROWS)),
        ("a.csv", CSV.replace("text,label", "Tweet,Mood")),
        ("a.csv", CSV.replace("text,label", "col_1,col_2")),
        ("a.csv", CSV.replace("good\n", "good\u200b\n", 3)),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_every_form_gives_the_same_rows(load, name, content):
    assert rows_of(load(content, name)) == sorted(ROWS)


def test_a_compressed_file_is_held_to_the_limit_and_to_its_checksum(load, monkeypatch):
    with pytest.raises(InputError, match="cut short or damaged"):
        load(gzip.compress(CSV.encode())[:-20], "a.csv.gz")
    monkeypatch.setattr(tables, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="past the limit"):
        load(gzip.compress(CSV.encode() * 20), "a.csv.gz")


@pytest.mark.parametrize("first", ["Hard to say,unsure", "Meh,unsure"])
def test_a_first_row_that_may_be_data_is_never_taken_for_a_header(load, first):
    with pytest.raises(InputError, match=r"data\.header"):
        load(CSV.replace("text,label", first))
    assert len(rows_of(load(CSV.replace("text,label", first), header=False))) == 41


@pytest.mark.parametrize("header", ["kind,body,,\n", ""])
def test_a_text_that_spilled_into_padding_is_whole_again(load, header):
    splits = load(header + "".join(f"{label},{text},,\n" for text, label in ROWS) + "bad,Wet, torn, and late\n")
    assert (rows_of(splits), splits.notes["spilled_rows"]) == (sorted([*ROWS, ("Wet, torn, and late", "bad")]), 1)


def test_a_spill_that_shifts_the_label_is_refused(load):
    with pytest.raises(InputError, match="row 42"):
        load(CSV.replace("\n", ",\n") + "Wet, torn,bad\n")


@pytest.mark.parametrize("slip", ["very good.", "very  good", "\uff56ery good"])
def test_a_mistyped_label_is_not_a_class(load, slip):
    with pytest.raises(InputError, match=r"row 4: .* differs from 'very good'"):
        load(with_labels("very good", "bad", slip))


def test_accents_stored_either_way_are_one_class(load):
    assert load(with_labels("s\u00fcss", "su\u0308ss", "sauer")).classes == ("sauer", "s\u00fcss")


@pytest.mark.parametrize("several", ['["a", "c"]', "['a', 'c']", "['a' 'c']", "a|b", "a; b"])
def test_several_labels_in_a_row_are_refused(load, several):
    with pytest.raises(InputError, match=r"row 4: .* Multi-label"):
        load(with_labels("a", "b", several))


@pytest.mark.parametrize(
    "labels",
    [("+", "-"), ("+", "-", "0"), ("-1", "1"), ("Arts", "Arts, Crafts"), ("1", "1,5", "5"), ("[0, 5)", "[5, 9)")],
)
def test_classes_that_only_look_odd_stay(load, labels):
    assert set(load(with_labels(*labels)).classes) == set(labels)


@pytest.mark.parametrize("mark", ["-", "?", "N/A", "\u2014"])
def test_unlabelled_rows_are_left_out_and_counted(load, mark):
    splits = load(with_labels("1.0", "2", "1", mark))
    assert (splits.classes, splits.notes["unlabelled_rows_left_out"]) == (("1", "2"), 10)
    assert mark in load(with_labels("a", "b", mark), unlabelled=[]).classes


def test_minus_one_in_a_file_is_a_class_until_the_user_says_otherwise(load):
    splits = load(with_labels(0, 1, -1))
    assert (splits.classes, "data.unlabelled=" in splits.notes["label"]) == (("-1", "0", "1"), True)
    assert load(with_labels(0, 1, -1), unlabelled=[-1]).classes == ("0", "1")


def test_minus_one_beside_a_hubs_class_names_is_no_class(option, hub_folder, tmp_path):
    name = hub_folder(["bad", "good"], train={"text": list(FRAME.text), "label": [0, 1, 1, -1] * 10})
    splits = option("data/hub", name=name)
    assert (len(rows_of(splits)), splits.notes["unlabelled_rows_left_out"]) == (30, 10)
    assert not splits.public
    assert not list(tmp_path.glob("cache/**/*.arrow"))


def test_two_texts_are_a_pair_or_a_question(load):
    pairs = FRAME.assign(second=["I would order from them again", "I would not order from them"] * 20)
    named = pairs.rename(columns={"text": "sentence1", "second": "sentence2"}).to_csv(index=False)
    assert (f"Parcel 0 came on time {PAIR_MARK} I would order from them again", "good") in rows_of(load(named))
    unnamed = pairs.rename(columns={"text": "first"}).to_csv(index=False)
    with pytest.raises(InputError, match="'first', 'second'"):
        load(unnamed)
    assert rows_of(load(unnamed, text_column=["first", "second"])) == rows_of(load(named))
