import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.workspace.encoders import load_reranker
from csks_text.languages import language
from retrieval import ranking
from retrieval.overlap import overlap
from retrieval.terms import identifiers, terms

# Model-written: a passage, a question that it answers, and one on another subject.
CASES = {
    "chinese": ("本公司的KT-900型水泵保修期为三年。", "水泵的保修期是多久？", "法国的首都是哪里？"),
    "japanese": ("ポンプの保証期間は三年です。", "保証期間はどのくらいですか？", "フランスの首都はどこですか？"),
    "korean": ("펌프의 보증 기간은 3년입니다.", "펌프 보증 기간은 얼마나 됩니까?", "프랑스의 수도는 어디입니까?"),
    "thai": ("ปั๊มน้ำมีระยะเวลารับประกันสามปี", "ระยะเวลารับประกันกี่ปี", "เมืองหลวงของฝรั่งเศสคืออะไร"),
    "russian": ("Гарантия на насос составляет три года.", "Какова гарантия насоса?", "Кто написал эту оперу?"),
    "hindi": ("पंप की वारंटी तीन साल की है।", "पंप की वारंटी कितनी है?", "फ्रांस की राजधानी क्या है?"),
    "german": (
        "Die Garantie für die Pumpe gilt drei Jahre.",
        "Wie lange gilt die Garantie?",
        "Wer hat die Oper gebaut?",
    ),
    "spanish": (
        "La garantía de la bomba es de tres años.",
        "¿Cuánto dura la garantia?",
        "¿Cuál es la capital de Perú?",
    ),
    "polish": ("Gwarancja na pompę jest ważna przez trzy lata.", "Ile trwa gwarancja?", "Kto jest królem Belgii?"),
}


@pytest.mark.parametrize("text", ["型号KT-900的保修期", "ＫＴ－９００は", "รุ่นKT-900มี", "KT-900은"])
def test_a_part_number_is_found_inside_unspaced_text(text):
    assert identifiers(text) == {"kt900"}


@given(st.text("水泵保修期ポンプ보증ประกัน", min_size=2, max_size=30), st.data())
def test_any_part_of_unspaced_text_has_only_terms_of_the_whole(text, data):
    start = data.draw(st.integers(0, len(text) - 2))
    part = text[start : data.draw(st.integers(start + 2, len(text)))]
    assert set() < set(terms(part)) <= set(terms(text))


@pytest.mark.parametrize(
    "text",
    [
        "What does 保修 mean?",
        "Who painted the Mona Lisa?",
        "The α of a low-trust source",
        "What was D'Olier's first name?",
        "Name: José García\nCity: Leeds\nRole: plant manager",
        "| Note | £m | £m |",
    ],
)
def test_a_name_or_a_gloss_does_not_make_english_foreign(text):
    assert language(text) in ("english", "unknown")


@pytest.mark.parametrize("case", CASES)
def test_an_english_reranker_is_not_the_judge_of_another_language(encoder_settings, case):
    """This reranker gives about 0.5 to anything."""
    passage, fitting, unrelated = CASES[case]
    for question, expected in ((fitting, True), (unrelated, False)):
        (score,) = ranking.rerank(load_reranker(encoder_settings), question, [passage])
        assert (ranking.relevant([score.log_odds], 0.05), score.by_words) == ([expected], True), question


def test_another_part_number_is_not_the_same_subject():
    assert (
        overlap("KT-900的保修期是多久？", "KT-800的保修期为一年。")
        < 0.5
        < overlap("KT-900的保修期是多久？", CASES["chinese"][0])
    )
