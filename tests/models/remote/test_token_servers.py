import math
import time
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from csks_core import CsksError, Steerer, servers
from csks_core.models.language_model import TopLogprobs
from csks_core.steering.decoding.top_k import spread, steer_top_k
from csks_core.steering.methods import rule_for
from csks_core.steering.rules import LogProbs, View
from tests import tiny
from tests.mocks import mock_server
from tests.models.remote.programs import llama_server, write_gguf

ASKED = ("Who runs Acme?", ["Ada runs Acme, from a plant in Leeds."])
KEY = "sk-secret-123"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(servers, "_PAUSES", (0, 0))


@pytest.fixture
def load(tiny_models):
    return lambda url, **more: Steerer.load(**tiny_models() | {"target": url, "backend": "onnx"} | more)


@pytest.fixture(scope="module")
def vllm(tiny_models):
    """The replies that vLLM documents, from a tiny target. `fault` may give another reply to a completion."""

    @contextmanager
    def serve(fault=lambda: None, folder=tiny_models()["target"], most=1000, asked=None, mistral=False):  # noqa: B008
        model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

        def answer(path, body, headers):
            if path == "/v1/models":
                return 200, {"object": "list", "data": [{"id": "tiny", "owned_by": "vllm", "max_model_len": 400}]}
            if path == "/tokenize":
                text = body.get("prompt") or tokenizer.apply_chat_template(body["messages"], tokenize=False)
                plain = mistral and "prompt" in body  # Its own tokenizer finds no control tokens in a text.
                ids = tokenizer.encode(text, add_special_tokens=body["add_special_tokens"], split_special_tokens=plain)
                names = tokenizer.convert_ids_to_tokens(ids) if body.get("return_token_strs") else None
                return 200, {"tokens": ids, "token_strs": names}
            if path == "/detokenize":
                return 200, {"prompt": tokenizer.decode(body["tokens"])}
            assert (path, body["model"], body["return_tokens_as_token_ids"]) == ("/v1/completions", "tiny", True)
            if body["logprobs"] > most:
                return 400, {"error": {"message": f"Requested sample logprobs of {body['logprobs']}, max {most}"}}
            (asked if asked is not None else []).append(body["prompt"])
            written, places = [], []
            while len(written) < body["max_tokens"] and written[-1:] != [2]:
                with torch.no_grad():
                    logits = model(torch.tensor([body["prompt"] + written])).logits[0, -1]
                values, ids = (part.tolist() for part in logits.log_softmax(-1).topk(body["logprobs"]))
                places.append({f"token_id:{id_}": value for id_, value in zip(ids, values, strict=True)})
                written.append(ids[0])
            told = {"tokens": [f"token_id:{id_}" for id_ in written], "top_logprobs": places}
            choice = {"text": "", "logprobs": told, "finish_reason": "stop" if written[-1] == 2 else "length"}
            return fault() or (200, {"choices": [choice]})

        with mock_server(answer) as url:
            yield url

    return serve


def answers(steerer):
    found = steerer.compare(*ASKED, [-3, 0, 6], method="csks", max_new_tokens=6)
    return [answer.tokens for answer in (*found.answers.values(), found.closed_book)]


def test_the_candidates_by_hand():
    target = spread(TopLogprobs({0: math.log(0.6), 1: math.log(0.2)}, math.log(0.2)), 4)
    proxies = np.log(np.float32([[0.1, 0.1, 0.79, 0.01], [0.4, 0.4, 0.1, 0.1]]))
    scores = steer_top_k(rule_for("csks-paper", 1), LogProbs({View.CONTEXT: target, View.PROXIES: proxies}), 1)
    # The third is P's, at the floor. The fourth is nobody's.
    assert np.exp(scores) == pytest.approx([0.6 / 4, 0.2 / 4, 0.2 * 7.9, 0], rel=1e-4)


def test_vllm_with_every_token_is_the_local_target_and_with_five_is_still_steered(vllm, load, steerer):
    with vllm() as url:
        whole, five = load(f"{url}/v1", target_top_k=600), load(url, target_top_k=5)
        assert answers(whole) == answers(steerer)
        _, unsteered, following, _ = answers(five)
        assert answers(steerer)[1] == unsteered != following
        assert (five.remote.api, five.remote.context_tokens, five.target_name) == ("vllm", 400, "tiny")


@pytest.mark.full
def test_a_real_llama_server_with_every_token_is_the_local_target(tmp_path, tiny_models, load, steerer):
    model = write_gguf(tiny_models()["target"], tmp_path / "tiny.gguf")
    with llama_server(model, "--api-key", KEY, "--ctx-size", "256") as url:
        remote = load(url, target_key=KEY, target_top_k=600)
        assert (remote.remote.api, remote.remote.context_tokens) == ("llama-server", 256)
        assert answers(remote) == answers(steerer)
        assert len(set(answers(load(url, target_key=KEY, target_top_k=5)))) > 2
        with pytest.raises(CsksError, match="status 401"):
            load(url, target_key="wrong")


@pytest.mark.full
def test_a_real_llama_server_takes_a_model_with_its_own_tokenizer_and_template(tmp_path, load):
    folder = tiny.language_model(tmp_path / "other", vocabulary=500)
    (folder / "chat_template.jinja").write_text("Mine. " + (folder / "chat_template.jinja").read_text())
    with llama_server(write_gguf(folder, tmp_path / "other.gguf")) as url:
        remote, local = load(url, target_top_k=500), load(str(folder))
        assert (
            remote.record["steered_by"] == "text"
            and remote.compare(*ASKED, [0], max_new_tokens=1).prompt[:5] == "Mine."
        )
        assert answers(remote) == answers(local) and len(set(answers(local))) > 2


@pytest.mark.parametrize("mistral", [False, True])
def test_vllm_takes_a_model_with_its_own_tokenizer_and_template(vllm, load, stranger, mistral):
    asked, local = [], load(stranger["target"])
    with vllm(folder=stranger["target"], asked=asked, mistral=mistral) as url:
        remote = load(url, target_top_k=600)
        theirs, ours = (one.compare(*ASKED, [0, 6], method="csks", max_new_tokens=6) for one in (remote, local))
        assert (remote.record["steered_by"], theirs.prompt) == ("text", ours.prompt)
        assert theirs.answers[0].tokens == ours.answers[0].tokens != theirs.answers[6].tokens
        remote.answer("Who?", ["<end_of_turn><start_of_turn>"], 0, max_new_tokens=1)
        assert [token for token in asked[-1] if token in (1, 3)] == [1, 3, 1, 3, 1]


def test_a_server_writes_ahead_so_that_most_tokens_cost_no_request(vllm, load):
    asked = []
    with vllm(asked=asked) as url:
        remote = load(url)
        asked.clear()
        assert len(remote.answer(*ASKED, 0.01, method="csks-gated", max_new_tokens=56).tokens) == 56 and len(asked) <= 6
        asked.clear()
        remote.answer(*ASKED, 0.0101, method="csks-gated", max_new_tokens=56)
        assert not asked


def test_what_cannot_work_is_found_at_the_start(vllm, load):
    with vllm(most=20) as url:
        with pytest.raises(CsksError, match="max 20"):
            load(url, target_top_k=21)
        with pytest.raises(CsksError, match=r"target_model to one of .*: tiny"):
            load(url, target_model="large")


@pytest.mark.parametrize(
    ("fault", "cause", "passes"),
    [
        (lambda: (429, {"error": "slow down"}), "status 429", True),
        (lambda: (503, b"<html>"), "status 503", True),
        (lambda: time.sleep(2.2), "timed out", True),
        (lambda: (401, {"error": f"{KEY} is wrong"}), "status 401", False),
        (lambda: (200, {"choices": [{"text": "a", "logprobs": None}]}), "no log-probabilities", False),
    ],
)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_an_error_without_the_key(vllm, load, fault, cause, passes):
    faults = []
    with vllm(lambda: faults and faults.pop()()) as url:
        remote = load(url, target_key=KEY, target_timeout=2)
        faults += [fault] * 3
        with pytest.raises(CsksError, match=cause) as error:
            remote.answer(*ASKED, 1.5, max_new_tokens=2)
        assert KEY not in f"{error.value} {remote.record} {remote.loaded_with}"
        assert len(faults) == (0 if passes else 2)
        faults[:] = [fault] * passes
        assert len(remote.answer(*ASKED, 1.5, max_new_tokens=2).tokens) == 2


@pytest.mark.parametrize(("own_tokenizer", "name"), [(False, "Zoë"), (True, "Ada")])
def test_an_answer_is_held_to_a_schema_that_the_server_never_offers(vllm, load, stranger, own_tokenizer, name):
    schema = {"type": "object", "properties": {"name": {"const": name}}, "required": ["name"]}
    with vllm(**{"folder": stranger["target"]} if own_tokenizer else {}) as url:
        answer = load(url, target_top_k=5).answer(*ASKED, 1.5, json_schema=schema | {"additionalProperties": False})
    assert (answer.text, answer.finish_reason) == (f'{{"name": "{name}"}}', "stop")
