import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.workspace.encoders import load_embedder
from csks_text.structure import Structure
from retrieval import ranking
from retrieval.sections import Section
from retrieval.splitting import fingerprint, split
from retrieval.terms import identifiers


def test_fusion_favours_what_both_searches_found():
    assert list(ranking.fuse([[1, 2, 3], [4, 3, 5]]))[:3] == [3, 1, 4]


@pytest.mark.parametrize("typed", ["XK-4471-B", "xk4471b", "part XK‑4471/B?", "xk_4471.b"])
def test_a_part_number_is_one_term_however_it_is_typed(typed):
    assert identifiers(typed) == {"xk4471b"}


def test_the_row_that_a_question_names_gains_on_prose_and_on_other_rows():
    texts = ["Net sales\n2019: 5", "Sales | 7\nCosts | 2", "Net sales rose in 2019.", "Net sales of parts\n2019: 3"]
    named, partly, prose, other = (
        ranking.label_bonus("What were the net sales in 2019?", Structure.of(text).labels) for text in texts
    )
    assert named > partly > prose == other == 0


def test_a_relevant_passage_is_above_the_floor_and_near_the_best():
    assert ranking.relevant([9, 4, 2], 0.05) == [True, True, False]
    assert ranking.relevant([-2, -4], 0.05) == [True, False]
    assert ranking.relevant([9, -11], 0) == [True, True]


def test_only_case_and_white_space_make_no_difference_to_a_passage():
    variants = ["The fee is 40.", "The fee is not 40.", "The fee is 41.", "The fee is 4.0.", "The fee is -40."]
    assert len(set(map(fingerprint, variants))) == len(variants)
    assert fingerprint(" the  FEE\nis 40. ") == fingerprint(variants[0])


@given(st.lists(st.sampled_from([" ", ". ", "\n", "\n\n"]), min_size=1, max_size=120), st.integers(32, 100))
def test_splitting_loses_no_word_and_keeps_to_the_size(encoder_settings, gaps, size):
    text = "".join(f"w{index}{gap}" for index, gap in enumerate(gaps))
    splitter = load_embedder(encoder_settings).splitter(size)
    passages = [passage.text.split("\n", 1) for passage in split([Section(text, "Title")], splitter)]
    assert {heading for heading, _ in passages} == {"Title"}
    assert "".join("".join(body.split()) for _, body in passages) == "".join(text.split())
    assert all(len("".join(body.split())) <= size for _, body in passages)  # This embedder's tokens are letters.


def test_every_part_of_a_long_row_names_the_row(encoder_settings):
    row = Section("Part: XK-1\n" + "\n".join(f"Field {n}: value {n}" for n in range(20)), kind="row")
    passages = list(split([row], load_embedder(encoder_settings).splitter(40)))
    assert len(passages) > 3
    assert all(passage.text.startswith("Part: XK-1\n") for passage in passages)
