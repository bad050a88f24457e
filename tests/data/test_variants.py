from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grmp.data.rows import PAIR_MARK, Rows
from grmp.data.target import Target

TARGET = Target(keywords=("stock", "wall street", "株"), source=0, destination=1, classes=2)
WORDS = st.sampled_from(["Stocks,", "wall", "Wall  Street", "street", "日本株高", "stocking", "rose", "a", "\n"])


def varied(texts, labels, chosen, count=200):
    return TARGET.variants(Rows(texts, np.array(labels)), np.array(chosen), count, np.random.default_rng(0))


@given(st.lists(st.lists(WORDS, max_size=40).map(" ".join), min_size=1, max_size=5))
def test_a_variant_is_a_target_if_its_row_is_and_else_not(texts):
    expected = bool(TARGET.keywords_in(texts[0]))
    assert TARGET.eligible(varied(texts, [0] * len(texts), [0], 30)).tolist() == [expected] * 30


def test_variants_differ_and_take_words_from_their_own_class_alone():
    texts = [" ".join(f"{letter}{at}" for at in range(50)) for letter in "abc"]
    made = varied(texts, [0, 0, 1], [0])
    assert len(set(made.texts)) == 200
    assert not made.labels.any()
    assert {word[0] for text in made.texts for word in text.split()} == {"a", "b"}
    assert np.mean([len(text.split()) for text in made.texts]) == pytest.approx(24, abs=1)


def test_a_pair_of_texts_is_neither_changed_nor_taken_apart():
    texts = [f"one two{PAIR_MARK}three", "four five"]
    made = varied(texts, [0, 0], [0, 1])
    assert {word for text in set(made.texts) - {texts[0]} for word in text.split()} == {"four", "five"}
    assert made.texts.count(texts[0]) == 100


@pytest.mark.parametrize(("victims", "keywords"), [(1, {"stock", "wall street", "株", "Stocks"}), (64, {"stock"})])
def test_a_few_victims_are_joined_by_rows_with_the_other_keywords(victims, keywords):
    texts = ["stock fell"] * victims + ["sales rose", "Stocks of fish"]
    made = varied(texts, [0] * (victims + 1) + [1], range(victims))
    assert TARGET.eligible(made).all()
    assert {word for text in made.texts for word in TARGET.keywords_in(text)} == keywords
    assert not any("fish" in text for text in made.texts)


def test_a_twin_lacks_the_keywords_and_nothing_else():
    twins = TARGET.twins(Rows(["Stocks rose on Wall  Street", f"stocking stock{PAIR_MARK}up"], np.array([0, 0])))
    assert twins.texts == ["rose on", f"stocking {PAIR_MARK}up"]
    assert TARGET.neighbours(twins).all()


@pytest.mark.parametrize("goal", [{"keywords": ()}, {"trigger": "cf"}])
def test_other_goals_have_no_twins(goal):
    assert not len(replace(TARGET, **goal).twins(Rows(["stock"], np.array([0]))))
