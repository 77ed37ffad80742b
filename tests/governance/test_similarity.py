import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.similarity import rank, terms


def found(query, documents):
    return [index for index, _ in rank(query, documents)]


def test_a_rare_word_outweighs_a_common_one_and_strangers_are_left_out():
    assert (
        found("python parser", ["python code", "parsing code", "python tips", "python news", "cats"])[0] == 1
    )
    assert found("the cat", ["the dog", "Cats!"]) == [1]


@pytest.mark.parametrize(
    "forms",
    [
        "movie movies",
        "cookie cookies",
        "library libraries",
        "copy copies copied copying",
        "filter filters filtered filtering",
        "parse parser parses parsing",
    ],
)
def test_the_forms_of_a_word_meet(forms):
    assert len(set(terms(forms))) == 1


def test_chinese_is_searchable():
    documents = ["一个命令行计算器", "我的猫很可爱", "用Python写爬虫"]
    assert [found(query, documents) for query in ("计算器", "猫", "python")] == [[0], [1], [2]]


@given(st.text(), st.lists(st.text(), max_size=5))
def test_scores_are_cosines_in_order(query, documents):
    scores = [score for _, score in rank(query, documents)]
    assert scores == sorted(scores, reverse=True)
    assert all(0 < score <= 1 for score in scores)


@given(st.text("abc xyz计算", min_size=1).filter(lambda text: terms(text) and text.isascii()))
def test_a_text_matches_itself_in_full(text):
    assert rank(text, ["unrelated", text]) == [(1, pytest.approx(1))]
