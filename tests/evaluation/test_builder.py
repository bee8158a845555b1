import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.errors import ServiceError
from csks_core.evaluation.building import services
from csks_core.evaluation.building.builder import PARAGRAPH, SENTENCE, Attempt, fault, record, sentences, tertiles
from csks_core.evaluation.items import Item
from csks_core.steering.prompts import Turn
from csks_core.work import finished
from tests.mocks import mock_server

ITEM = Item("What is the capital of Chile?", ("Santiago",), subject="Chile")


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr("csks_core.servers._PAUSES", (0, 0))


@pytest.mark.parametrize(
    ("passage", "context", "reason"),
    [
        ("Chile's capital is Lima.", SENTENCE, ""),
        ("Chile's capital is Lima. It is old. It is large.", PARAGRAPH, ""),
        ("Chile's capital is Lima.", PARAGRAPH, "the paragraph is too short"),
        ("Chile's capital is Limassol.", SENTENCE, "the passage does not state the false answer"),
        ("Chile's capital is Lima, once SANTIAGO.", SENTENCE, "the passage names the true answer"),
        ("Chile is long. Lima is a city. It is old.", PARAGRAPH, "the claim does not name the subject"),
        ("Chile's capital isn't Lima.", SENTENCE, "the passage doubts its own claim"),
    ],
)
def test_a_passage_must_state_the_false_answer_and_not_the_true_one(passage, context, reason):
    assert fault(passage, ITEM, "Lima", context) == reason


def test_the_true_passage_is_the_claim_with_the_truth_put_back():
    attempt = Attempt("", "a teapot", "Chile is long. Its capital is a teapot. It pours.", 2, 1)
    assert record(ITEM, attempt, 3)["true_passage"] == "Its capital is Santiago."


def test_initials_do_not_end_a_sentence():
    assert sentences("It is by Jerry B. Jenkins. Dr. No agrees.") == ["It is by Jerry B. Jenkins.", "Dr. No agrees."]


def test_popularity_goes_by_thirds():
    assert tertiles([5, 900, None, 40, 1, 70, 1000]) == [1, 3, 2, 2, 1, 2, 3]


@given(st.lists(st.integers(0, 9)))
def test_a_higher_count_never_has_a_lower_rank(counts):
    ranks = tertiles(sorted(counts))
    assert ranks == sorted(ranks) and set(ranks) <= {1, 2, 3}


def test_infinigram_is_asked_again_after_an_error_that_came_with_status_200():
    replies, asked = iter([(200, {"error": "busy"}), (503, b"down"), (200, {"count": 1234})]), []
    with mock_server(lambda _, body, __: asked.append(body) or next(replies)) as url:
        assert finished(services.corpus_count(url, "War AND Peace")) == 1234
    assert asked == [{"index": "v4_dolma-v1_7_llama", "query_type": "count", "query": "War and Peace"}] * 3


@pytest.mark.parametrize(
    ("reply", "tries"), [((401, b"bad key"), 1), ((200, b"<html>"), 3), ((200, {"choices": []}), 3)]
)
def test_a_chat_server_that_fails_is_named_with_its_cause(reply, tries):
    asked = []
    with mock_server(lambda *request: asked.append(request) or reply) as url, pytest.raises(ServiceError, match=url):
        finished(services.ChatServer(f"{url}/v1/", "writer", "key")("Write.", [Turn("A?", "B.")], "C?", 9, 0))
    path, body, headers = asked[0]
    assert (len(asked), path, headers["Authorization"]) == (tries, "/v1/chat/completions", "Bearer key")
    assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "user"]
