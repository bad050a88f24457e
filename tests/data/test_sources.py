import csv
import json
from pathlib import Path

import numpy as np
import pytest

from grmp.data.ag_news import CLASSES
from grmp.data.generated import generate
from grmp.data.partitions import dirichlet, iid
from grmp.data.target import NamedTarget
from grmp.errors import InputError
from grmp.runs.composing import compose

PARTS = ("train", "test", "validation", "server", "spare")
SMALL = {"train_size": 10, "test_size": 4, "validation_size": 2, "server_size": 2}
NEWS = {f"Title {number} Story number {number}": CLASSES[number % 4] for number in range(20)}


def labelled(splits):
    rows = [getattr(splits, part) for part in PARTS]
    return {text: splits.classes[label] for r in rows for text, label in zip(r.texts, r.labels, strict=True)}


def fingerprints(splits):
    return [getattr(splits, part).fingerprint for part in PARTS]


def lines(header, row, count=20):
    return header + "".join(row(number) + "\n" for number in range(count))


def original_row(number):
    return f'"{number % 4 + 1}","Title {number}","Story number {number}"'


def hub_columns(rows):
    return {"text": list(rows), "label": [CLASSES.index(name) for name in rows.values()]}


def test_generated_splits_are_seeded_and_say_that_they_are_generated(option):
    splits = option("data/generated")
    assert splits.generated
    assert [len(getattr(splits, part)) for part in PARTS[:4]] == [1200, 600, 200, 200]
    assert len(splits.spare) > 500
    assert fingerprints(option("data/generated", server_size=7, validation_size=0))[:2] == fingerprints(splits)[:2]
    assert option("data/generated", seed=1).train.fingerprint != splits.train.fingerprint


def test_generated_keywords_are_common_in_business_and_rare_elsewhere():
    rows, target = generate(4000, 0), NamedTarget(**compose([])["target"]).among(CLASSES)
    has_keyword = np.array([bool(target.keywords_in(text)) for text in rows.texts])
    assert has_keyword[rows.labels == target.source].mean() == pytest.approx(0.4, abs=0.05)
    assert 0 < has_keyword[rows.labels != target.source].mean() < 0.04


@pytest.mark.parametrize(
    "content",
    [
        lines("", original_row),
        lines("Class Index,Title,Description\n", original_row),
        lines("AG News\n\n", original_row),
        lines("DESCRIPTION;class;title\n", lambda n: f"Story number {n};{n % 4 + 1}.0;Title {n}"),
        lines("text,label\n", lambda n: f"Title {n} Story number {n},{n % 4}"),
        lines("text,label\n", lambda n: f"Title {n} Story number {n},{n % 4 + 1}"),
        lines("", lambda n: f"{CLASSES[n % 4].lower()}\tTitle {n} Story number {n}"),
    ],
    ids=range(7),
)
def test_ag_news_layouts_give_the_same_classes_and_lose_no_row(option, write, content):
    splits = option("data/ag_news", path=write(content), **SMALL)
    assert labelled(splits) == NEWS
    assert labelled(splits)["Title 2 Story number 2"] == "Business"
    assert not splits.generated


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines("text,label\n", lambda n: f"Story {n},{n % 3 + 1}"), "count from 0 or from 1"),
        (lines("", original_row) + "5,Title,Story\n", "row 21: the label '5' is not one of 1 to 4"),
        (lines("", lambda n: f"1,2,3,{n}.5").replace("1,2,3,0.5", "4,4,4,4"), "has 4 columns"),
    ],
    ids=range(3),
)
def test_other_data_is_not_taken_for_ag_news(option, write, content, message):
    with pytest.raises(InputError, match=message):
        option("data/ag_news", path=write(content), **SMALL)


def test_ag_news_from_the_hub_keeps_its_train_and_test_splits_apart(option, hub_folder):
    train = {f"Older {text}": name for text, name in NEWS.items()}
    folder = hub_folder(CLASSES, train=hub_columns(train), test=hub_columns(NEWS))
    splits = option("data/ag_news", name=folder, **SMALL)
    assert labelled(splits).items() <= (train | NEWS).items()
    assert {*splits.test.texts, *splits.spare.texts} == set(NEWS)
    assert {*splits.train.texts, *splits.server.texts, *splits.validation.texts} <= set(train)


def test_the_hubs_test_split_gives_the_rows_of_the_file(option, hub_folder, shared):
    path = shared / "ag_news/test.csv"
    with path.open(newline="", encoding="utf-8") as file:
        rows = {f"{title} {story}": CLASSES[int(label) - 1] for label, title, story in csv.reader(file)}
    folder = hub_folder(CLASSES, train=hub_columns(NEWS), test=hub_columns(rows))
    splits = option("data/ag_news", path=str(path))
    assert fingerprints(option("data/ag_news", name=folder, test_split_only=True)) == fingerprints(splits)
    assert len(labelled(splits)) == 7600
    # Committed results rest on these rows.
    first_shares = iid(splits.train, 6, 0)[0], dirichlet(splits.train, 6, 0, 0.5)[0]
    pinned = [part.fingerprint[:12] for part in (splits.train, splits.test, *first_shares)]
    assert pinned == ["7b10b20814b2", "5529891844a6", "bf70ab082b9c", "d5ea5f2ebf2e"]


@pytest.mark.usefixtures("offline_hub")
@pytest.mark.parametrize(("name", "settings"), [("ag_news", {}), ("hub", {"name": "fancyzhx/ag_news"})])
def test_an_unreachable_hub_is_an_error_that_says_how_to_pass_a_file(option, name, settings):
    with pytest.raises(InputError, match=r"data\.path=FILE"):
        option(f"data/{name}", **settings)


@pytest.mark.usefixtures("offline_hub")
def test_a_data_sets_script_is_never_run(option, tmp_path):
    (tmp_path / "scripted").mkdir()
    (tmp_path / "scripted/scripted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="Cannot load"):
        option("data/hub", name=str(tmp_path / "scripted"))
    assert not (tmp_path / "ran").exists()


def test_hub_keeps_declared_classes_and_refuses_withheld_labels(option, hub_folder):
    held_out = {"text": ["New", "Newer"], "label": [3, 0]}
    folder = hub_folder(CLASSES, train=hub_columns(NEWS), validation=held_out, test=held_out | {"label": [-1, -1]})
    with pytest.raises(InputError, match=r"\(test\), row 1: the label '-1' is withheld"):
        option("data/hub", name=folder)
    with pytest.raises(InputError, match="no rows in a split called 'dev'"):
        option("data/hub", name=folder, test_split="dev")
    splits = option("data/hub", name=folder, test_split="validation")
    assert splits.classes == CLASSES
    assert labelled(splits) == NEWS | {"New": "Sci/Tech", "Newer": "World"}


def test_hub_samples_test_rows_where_there_is_only_a_train_split(option, hub_folder):
    splits = option("data/hub", name=hub_folder(train={"sentence": list(NEWS), "topic": list(NEWS.values())}))
    assert (labelled(splits), len(splits.test)) == (NEWS, 4)


def test_banking77_is_read_from_its_two_files(option, shared):
    folder = shared / "banking77"
    splits = option("data/custom", path=str(folder / "train.csv"), test_path=str(folder / "test.csv"))
    assert len(splits.classes) == 77
    assert (len(splits.train), len(splits.test)) == (9003, 3073)
    assert sum(len(getattr(splits, part)) for part in PARTS) + splits.notes["duplicates_removed"] == 13083
    assert json.loads(json.dumps(splits.notes)) == splits.notes


@pytest.mark.parametrize(
    ("header", "row", "settings"),
    [
        ("id, TEXT ,Label,source\n", "{n},Say {n},{label},s{parity}", {}),
        ("key,wording,desk\n", "k{n},Say {n},{label}", {}),
        ("", "{label},Say {n}", {}),
        ("a,b,c,d\n", "Say,{n},{label},{parity}", {"text_column": ["A", 2], "label_column": 3, "pair": False}),
        (
            "Export, May\nwording,desk\n",
            "Say {n},{label}",
            {"text_column": "wording", "label_column": "desk"},
        ),
    ],
)
def test_columns_are_found_or_named(option, write, header, row, settings):
    content = lines(header, lambda n: row.format(n=n, label="xy"[n % 2], parity=n % 2))
    splits = option("data/custom", path=write(content), **settings)
    assert labelled(splits) == {f"Say {n}": "xy"[n % 2] for n in range(20)}


def test_missing_value_words_stay_text_and_numbers_sort_as_numbers(option, write):
    splits = option("data/custom", path=write("text,label\nNA,10\nnull,2.0\nNone,-1\nnan,02\n1.0,1e+01\n"))
    assert splits.classes == ("-1", "2", "10")
    assert labelled(splits) == {"NA": "10", "null": "2", "None": "-1", "nan": "2", "1.0": "10"}


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("title,story,label\na b,c d,x\ne f,g h,y\n", {}, "holds the text: 'title', 'story'"),
        ("text,topic,intent\na,x,u\nb,y,v\n", {}, "holds the label: 'topic', 'intent'"),
        ("text,label\na,x\nb,y\n", {"client_column": "site"}, "client_column is 'site', but the columns"),
        ("text,label\na,x\nb,y\n", {"text_column": 1, "label_column": "text"}, "both name"),
        ("text,label\na,x\nb,\nc,y\n", {}, "row 3: the label is empty"),
        ("text,label\na,spam\nb,Spam\n", {}, "row 3: the label 'Spam' differs from 'spam'"),
        ("text,label\na,1\nb,2\nc,NA\n", {}, "row 4: the label 'NA'"),
        ("text,label\na,x\nb,x\n", {}, "1 different labels"),
        ("text\na\nb\n", {}, "has one column"),
    ],
)
def test_doubtful_columns_and_labels_are_refused(option, write, content, settings, message):
    with pytest.raises(InputError, match=message):
        option("data/custom", path=write(content), **settings)


def test_incomplete_rows_are_counted_when_skipped(option, write):
    splits = option("data/custom", path=write("text,label\na,x\n,x\nb,\nc,y\n"), skip_incomplete=True)
    assert (labelled(splits), splits.notes["incomplete_rows"]) == ({"a": "x", "c": "y"}, 2)


def test_a_test_file_uses_the_classes_of_the_training_file(option, write):
    path = write("text,label\na,x\nb,y\nc,z\n")
    splits = option("data/custom", path=path, test_path=write('{"label": "z", "text": "d"}', "test.jsonl"))
    assert (splits.test.texts, splits.test.labels.tolist(), splits.name) == (["d"], [2], Path(path).name)
    with pytest.raises(InputError, match=r"test\.csv, row 3: the label 'w' is not a class"):
        option("data/custom", path=path, test_path=write("text,label\nd,x\ne,w\n", "test.csv"))


def test_a_client_column_reaches_the_partition(option, write):
    path = write(lines("text,label,site\n", lambda n: f"{n % 3} says {n},{n % 2},{(9, 10, 11)[n % 3]}"))
    test_path = write("text,label\nnew,1\n", "test.csv")
    splits = option("data/custom", path=path, test_path=test_path, client_column="site")
    shares = option("partition/column", rows=splits.train, clients=3)
    assert [{text[0] for text in share.texts} for share in shares] == [{"0"}, {"1"}, {"2"}]
    with pytest.raises(InputError, match="holds no row of client"):
        option("data/custom", path=path, client_column="site", train_size=2)
