"""Responses, embeddings and the ordinary fields of a request, through the official client."""

import json

import numpy as np
import openai
import pytest

from csks_core.web.api.chat_request import ChatRequest
from csks_core.workspace.encoders import load_embedder

QUESTION, PASSAGES = "Who runs Acme?", ["Ada runs Acme, from a plant in Leeds."]
ASKED = {"model": "csks", "messages": [{"role": "user", "content": QUESTION}]}


@pytest.fixture
def client(api):
    return openai.OpenAI(base_url=str(api.base_url), api_key="none", max_retries=0)


def test_a_response_is_the_librarys_answer_whole_or_streamed(client, steerer):
    said = [{"role": "user", "content": [{"type": "input_text", "text": "Hello"}]}]
    said += [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}]
    asked = {"model": "csks", "instructions": "Be brief.", "input": [*said, {"role": "user", "content": QUESTION}]}
    asked |= {"max_output_tokens": 8, "store": False, "extra_body": {"documents": PASSAGES, "alpha": 1.5}}
    own = steerer.answer(QUESTION, PASSAGES, 1.5, system="Be brief.", history=[("Hello", "Hi")], max_new_tokens=8)
    whole = client.responses.create(**asked)
    assert (whole.output_text, whole.status, whole.usage.output_tokens, whole.alpha) == (own.text, "incomplete", 8, 1.5)
    with client.responses.stream(**asked) as stream:
        events = list(stream)
    assert "".join(one.delta for one in events if one.type == "response.output_text.delta") == own.text
    assert [one.sequence_number for one in events] == list(range(len(events)))
    assert events[-1].response.output_text == own.text

    schema = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"], "additionalProperties": False}
    held = {"format": {"type": "json_schema", "name": "a", "schema": schema}}
    with client.responses.stream(model="csks", input=QUESTION, text=held) as stream:
        assert json.loads(stream.get_final_response().output_text) == {"a": 1}
    with pytest.raises(openai.BadRequestError, match="Send the whole conversation"):
        client.responses.create(model="csks", input=QUESTION, previous_response_id="resp_1")
    with pytest.raises(openai.BadRequestError, match="image"):
        client.responses.create(model="csks", input=[{"role": "user", "content": [{"type": "input_image"}]}])


def test_embeddings_are_the_embedders_and_a_long_text_counts_to_its_end(client, settings):
    texts, long = ["Ada runs Acme.", "Bo"], "Ada runs Acme. " * 100
    for form in ({}, {"encoding_format": "float"}):
        found = [one.embedding for one in client.embeddings.create(model="any", input=texts, **form).data]
        np.testing.assert_allclose(found, load_embedder(settings).embed_passages(texts), atol=1e-6)
    one, other = (client.embeddings.create(model="any", input=text) for text in (long, long + "99999 " * 50))
    assert one.data[0].embedding != other.data[0].embedding and 1200 < one.usage.total_tokens < other.usage.total_tokens
    for wrong, words in (({"input": [[1, 2]]}, "not tokens"), ({"input": "a", "dimensions": 5}, "32 dimensions")):
        with pytest.raises(openai.BadRequestError, match=words):
            client.embeddings.create(model="any", **wrong)


def test_ordinary_fields_sample_or_are_harmless_and_a_length_beyond_the_context_is_clamped(client):
    def written(**fields):
        return client.chat.completions.create(**ASKED, extra_body={"max_tokens": 12} | fields)

    def text(**fields):
        return written(**fields).choices[0].message.content

    plain, hot = text(), {"temperature": 2, "seed": 1}
    assert plain == text(store=True, verbosity="low", top_k=-1, reasoning_effort="none", repetition_penalty=1)
    assert plain == text(**hot, top_k=1) == text(**hot, min_p=1) != text(**hot)
    assert text(frequency_penalty=-2) != plain != text(presence_penalty=-2)
    assert "not applied" in written(repetition_penalty=1.1).notes[0]
    endless = written(max_tokens=100_000, frequency_penalty=-2, alpha=0, documents=PASSAGES)
    assert endless.passages and 256 < endless.usage.completion_tokens < endless.usage.total_tokens <= 512


@pytest.mark.parametrize(
    ("fields", "thinks"),
    [
        ({"reasoning_effort": "low"}, 256),
        ({"reasoning_effort": "minimal"}, False),
        ({"reasoning_effort": "high", "thinking": False}, False),
    ],
)
def test_an_effort_sets_the_thinking(workspace, fields, thinks):
    question = ChatRequest.model_validate(ASKED | fields).asked(workspace).question
    assert (question.thinking and question.max_thinking_tokens) == thinks
