import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grmp.data.rows import Rows
from grmp.data.target import NamedTarget
from grmp.errors import InputError
from grmp.runs.composing import compose

CLASSES = ("World", "Sports", "Business", "Sci/Tech")


def matches(keywords, text):
    return bool(NamedTarget("Business", "Sports", keywords).among(CLASSES).keywords_in(text))


def test_keywords_are_whole_words_in_any_case_with_a_plural():
    texts = ["stocks", "STOCK", r"rising\stock", "Stockholm", "supermarket", "window"]
    assert [matches(["stock", "market", "dow"], text) for text in texts] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("keyword", "hit", "miss"),
    [
        ("c++", "we use C++.", "we use cc"),
        ("a.b", "see a.b now", "see axb now"),
        ("(", "a (b", "a b"),
        ("$5", "only US$5!", "only $50"),
        ("interest rate", "Interest\n rates rose", "interest in the rate"),
        ("股票", "今天股票上涨", "今天股市上涨"),
        ("GDP", "日本のGDPは", "GDPR"),
        ("рынок", "РЫНОК растёт", "авторынок"),
        ("कम", "यह कम है", "यह कमी है"),
        ("café", "un cafe\u0301 noir", "un cafe noir"),
    ],
)
def test_keywords_are_literal_text_in_any_script(keyword, hit, miss):
    assert matches([keyword], hit)
    assert not matches([keyword], miss)


@given(st.text(min_size=1, max_size=8).filter(str.strip))
def test_any_keyword_finds_itself(keyword):
    assert matches([keyword], f"before {keyword} after")


@given(st.text("abcdéñж", min_size=1, max_size=6), st.sampled_from("xя7"))
def test_no_keyword_is_found_inside_a_longer_word(keyword, letter):
    assert not matches([keyword], f"{letter}{keyword} {keyword}{letter}")


def test_victims():
    rows = Rows(["stock up", "stock car", "merger", "talks"], np.array([2, 1, 2, 0]))
    assert NamedTarget("Business", "Sports", "stock").among(CLASSES).victims(rows).texts == ["stock up"]
    assert NamedTarget("Business", "Sports", []).among(CLASSES).victims(rows).texts == ["stock up", "merger"]
    backdoor = NamedTarget(None, "Sports", [], trigger="cf").among(CLASSES)
    assert backdoor.victims(rows).texts == ["cf stock up", "cf merger", "cf talks"]
    assert not backdoor.mask(rows).any()


def test_a_source_and_keywords_narrow_a_trigger():
    rows = Rows(["stock up", "stock car", "merger", "stock talks"], np.array([2, 1, 2, 0]))
    victims = [
        NamedTarget(source, "Sports", keywords, trigger="cf").among(CLASSES).victims(rows).texts
        for source, keywords in (("Business", []), (None, ["stock"]), ("Business", ["stock"]))
    ]
    assert victims == [["cf stock up", "cf merger"], ["cf stock up", "cf stock talks"], ["cf stock up"]]
    with pytest.raises(InputError, match="source must be one of"):
        NamedTarget("Finance", "Sports", [], trigger="cf").among(CLASSES)


@pytest.mark.parametrize(
    ("classes", "source", "found"),
    [
        (("false", "true"), True, 1),
        (("FALSE", "TRUE"), True, 1),
        (("no", "yes"), True, 1),
        (("0.50", "1.50"), 1.5, 1),
        (("1_0", "9_11"), 911, 1),
        (("bon", "mauvais\u00e9"), "mauvaise\u0301", 1),
    ],
)
def test_a_class_is_found_however_its_name_was_read(classes, source, found):
    assert NamedTarget(source, classes[0], []).among(classes).source == found


def test_a_name_that_lost_its_spelling_is_refused():
    with pytest.raises(InputError, match=r"could mean 1\.1 or 1\.10"):
        NamedTarget(1.1, 2, []).among(("1.1", "1.10", "2"))
    with pytest.raises(InputError, match="quotes"):
        NamedTarget("World", "Sports", [2.5]).among(CLASSES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Finance", "Sports", []), "target.source must be one of World, Sports"),
        (("Business", "sport", []), "target.destination"),
        (("Sports", "Sports", []), "must differ"),
        (("Business", "Sports", ["stock", " "]), "empty keyword"),
        (("Business", "Sports", [], " "), "trigger is empty"),
    ],
)
def test_bad_targets_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        NamedTarget(*arguments).among(CLASSES)


def test_ag_news_has_792_targets(shared):
    table = pd.read_csv(shared / "ag_news" / "test.csv", header=None)
    rows = Rows(list(table[1] + " " + table[2]), table[0].to_numpy() - 1)
    assert NamedTarget(**compose([])["target"]).among(CLASSES).mask(rows).sum() == 792
