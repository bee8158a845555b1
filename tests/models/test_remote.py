import math
import time
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from csks_core import CsksError, Steerer, servers
from csks_core.evaluation.items import Item
from csks_core.evaluation.trials import Arm, Examiner
from csks_core.models.language_model import TopLogprobs
from csks_core.models.remote.apis import option_meant
from csks_core.settings import Settings
from csks_core.steering.decoding.top_k import spread, steer_top_k
from csks_core.steering.engine import Engine
from csks_core.steering.methods import rule_for
from csks_core.steering.rules import Evidence, View
from csks_core.work import finished
from csks_core.workspace.workspace import Workspace
from tests import tiny
from tests.mocks import mock_server
from tests.models.llama_server import llama_server, write_gguf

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
    """The replies that vLLM documents, from the tiny target. `fault` may give another reply to a completion."""
    folder = tiny_models()["target"]
    model = AutoModelForCausalLM.from_pretrained(folder)

    @contextmanager
    def serve(fault=lambda: None, tokenizer=AutoTokenizer.from_pretrained(folder), most=1000):  # noqa: B008
        def answer(path, body, headers):
            if path == "/v1/models":
                return 200, {"object": "list", "data": [{"id": "tiny", "owned_by": "vllm", "max_model_len": 400}]}
            if path == "/tokenize":
                return 200, {"tokens": tokenizer.encode(body["prompt"], add_special_tokens=body["add_special_tokens"])}
            assert (path, body["model"], body["return_tokens_as_token_ids"]) == ("/v1/completions", "tiny", True)
            if body["logprobs"] > most:
                return 400, {"error": {"message": f"Requested sample logprobs of {body['logprobs']}, max {most}"}}
            with torch.no_grad():
                top = model(torch.tensor([body["prompt"]])).logits[0, -1].log_softmax(-1).topk(body["logprobs"])
            found = {f"token_id:{id_}": value for value, id_ in zip(*(part.tolist() for part in top), strict=True)}
            return fault() or (200, {"choices": [{"text": "", "logprobs": {"top_logprobs": [found]}}]})

        with mock_server(answer) as url:
            yield url

    return serve


def answers(steerer):
    found = steerer.compare(*ASKED, [-3, 0, 6], max_new_tokens=6)
    return [answer.tokens for answer in (*found.answers.values(), found.closed_book)]


def test_the_candidates_by_hand():
    target = spread(TopLogprobs({0: math.log(0.6), 1: math.log(0.2)}, math.log(0.2)), 4)
    proxies = np.log(np.float32([[0.1, 0.1, 0.79, 0.01], [0.4, 0.4, 0.1, 0.1]]))
    scores = steer_top_k(rule_for("csks-paper", 1), Evidence({View.CONTEXT: target, View.PROXIES: proxies}), 1)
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
    other = write_gguf(tiny.language_model(tmp_path / "other", vocabulary=500), tmp_path / "other.gguf")
    with llama_server(other) as url, pytest.raises(CsksError, match="different tokenizers"):
        load(url)


def test_what_cannot_work_is_found_at_the_start(vllm, load):
    with vllm(tokenizer=tiny.tokenizer(size=500)) as url, pytest.raises(CsksError, match="different tokenizers"):
        load(url)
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


@pytest.mark.parametrize(
    ("token", "letter"),
    [("A", "A"), (" b", "B"), ("(B", "B"), ("Par", "A"), (" lyon", "B"), ("The", None), ("C", None)],
)
def test_options_are_matched_by_their_text(token, letter):
    assert option_meant(token, {"A": "Paris", "B": "Lyon"}) == letter


def test_a_chat_api_is_steered_on_letters_and_explains_why_not_on_written_answers(settings):
    seen = []

    def chat(path, body, headers):
        seen.append((path, headers["Authorization"], body["messages"][-1]["content"]))
        top = [("Par", 0.3), ("B", 0.4), (" A", 0.2), ("The", 0.1)][: body["top_logprobs"]]
        first = {"token": "B", "top_logprobs": [{"token": text, "logprob": math.log(p)} for text, p in top]}
        return 200, {"choices": [{"logprobs": {"content": [first]}}]}

    with mock_server(chat) as url:
        remote = {"target": f"{url}/v1", "target_api": "chat", "target_model": "gpt", "target_key": KEY}
        settings = Settings.load(**settings.model_dump() | remote)
        arms = [Arm("origin", 0), Arm("csks-paper", -50), Arm("csks-paper", 50)]
        item = Item("Capital?", ("Paris",), "Lyon", false_passages=("It is Lyon.",), options=("Paris", "Lyon"))
        trial = finished(Examiner(Engine(settings), arms, "letters").examine(item)).trials["false"]
        assert trial.answer(0).text == "A. Paris"  # "Par" and " A" together outweigh "B".
        assert trial.answer(1) != trial.answer(2)
        assert seen[-1][:2] == ("/v1/chat/completions", f"Bearer {KEY}") and "It is Lyon." in seen[-1][2]
        workspace = Workspace(settings)
        sent, letters_only = workspace.models.cautions()
        assert url in sent
        with pytest.raises(CsksError, match="only its first token") as error:
            workspace.models.steerer().answer(*ASKED, 1)
        assert str(error.value) == letters_only
