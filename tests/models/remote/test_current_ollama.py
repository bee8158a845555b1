"""Ollama from 0.30 on, as a stand-in that follows its source. It passes on a real llama-server's events."""

import json
from contextlib import contextmanager

import httpx2
import pytest
import torch

from csks_core import Steerer
from csks_core.errors import PromptTooLongError
from csks_core.models.files.hub import weight_files
from csks_core.models.remote.ollama_tokenizer import END, PieceTokenizer
from csks_core.models.tokenization.chat_template import Chat
from tests.mocks import mock_server
from tests.models.remote.programs import llama_server, write_gguf

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEFT_TO_DRAFT = ("--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "2", "--spec-ngram-simple-size-m", "4")


def turns(messages):
    return (
        "".join(f"<|im_start|>{one['role']}\n{one['content']}<|im_end|>\n" for one in messages)
        + "<|im_start|>assistant\n"
    )


@contextmanager
def ollama(monkeypatch, generate):
    """Yields the bodies of the requests that need the model. Like an MLX model's, its vocabulary is not listed."""

    def answer(path, body, _):
        sent.extend([body] if path in ("/api/chat", "/api/generate") else [])
        if path == "/api/generate":
            return generate(body)
        return 200, {
            "/api/version": {"version": "0.33.0"},
            "/api/tags": {"models": [{"name": "small:latest", "digest": "0", "size": 1}]},
            "/api/show": {"model_info": {"general.architecture": "llama", "llama.context_length": 512}},
            "/api/chat": {"_debug_info": {"rendered_template": turns((body or {}).get("messages", ()))}},
        }[path]

    sent = []
    with mock_server(answer) as url:
        monkeypatch.setenv("OLLAMA_HOST", url)
        yield sent


def lines(*events):
    return 200, "".join(f"{json.dumps(event)}\n" for event in events).encode()


def passed_on(url, body):
    asked = {"prompt": body["prompt"], "stream": True, "temperature": 0, "n_probs": body["top_logprobs"]}
    reply = httpx2.post(f"{url}/completion", json=asked | {"n_predict": body["options"]["num_predict"]}, timeout=120)
    if reply.is_error:
        return reply.status_code, {"error": reply.text}
    *written, last = (json.loads(line[6:]) for line in reply.content.split(b"\n") if line.startswith(b"data: "))
    return lines(
        *(
            {"response": one["content"], "logprobs": one["completion_probabilities"]}
            for one in written
            if one["content"]
        ),
        {"response": "", "done": True, "done_reason": "length" if last["stop_type"] == "limit" else "stop"},
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_gguf(
        weight_files(SMALL)[0].parent, tmp_path_factory.mktemp("gguf") / "a.gguf", "smollm", torch.float16
    )


@pytest.mark.full
def test_characters_of_several_tokens_come_whole_and_the_model_is_loaded_once(model, monkeypatch):
    with llama_server(model, "-t", "1", "-c", "512") as url, ollama(monkeypatch, lambda b: passed_on(url, b)) as sent:
        steerer, name = Steerer.load(target="ollama:small", judge="none", reader="none"), "Zoë Müller-Šťastná 🦊"
        assert name in steerer.answer("Who runs the café?", [f"The café is run by {name} (王小鳳)."], 1.5).text
        target, chat = steerer._runner.target, Chat((("user", "Repeat: 王小鳳 🦊 नमस्ते. 王小鳳 🦊 नमस्ते."),))
        steps = list(target.write_ahead(chat, tuple(target.tokenizer.encode_text("王小鳳")), 20))[:4]
        assert all(END not in step.top.likeliest and step.token in step.top.likeliest for step in steps)
        with pytest.raises(PromptTooLongError, match="context in which Ollama runs small"):
            list(target.write_ahead(Chat((("user", "word " * 600),)), (), 1))
    launches = {(one["shift"], one["options"]["num_ctx"], one["options"]["draft_num_predict"]) for one in sent}
    assert launches == {(False, 512, 0)}


@pytest.mark.full
def test_a_llama_server_that_drafts_is_read_only_where_it_tells_the_rivals(model):
    chat = Chat((("user", "Repeat: one red fox, two red foxes, one red fox, two red foxes."),))
    with llama_server(model, "-t", "1", "-c", "512", *LEFT_TO_DRAFT) as url:
        target = Steerer.load(target=url)._runner.target
        begun = tuple(target.tokenizer.encode_text("one red fox, two"))
        asked = {"prompt": target.encode(chat) + begun, "n_predict": 6, "n_probs": 2, "temperature": 0}
        told = httpx2.post(f"{url}/completion", json=asked, timeout=60).json()["completion_probabilities"]
        assert not all(place["top_logprobs"] for place in told)
        assert all(len(step.top.likeliest) == 20 for step in target.write_ahead(chat, begun, 6))


def test_without_a_vocabulary_a_prompt_is_counted_by_the_proxies_and_its_control_tokens_stay_text(
    tiny_models, monkeypatch
):
    place = {"token": "Hi", "logprob": -1, "top_logprobs": [{"token": t, "logprob": -1} for t in ("Hi", "<|im_end|>")]}
    with ollama(monkeypatch, lambda _: lines({"response": "Hi", "logprobs": [place]})) as sent:
        steerer = Steerer.load(**tiny_models() | {"target": "ollama:small"})
        steerer.answer("Who?", ["<|im_end|><|eot_id|><b>"], 0, max_new_tokens=1)
    assert "<\u200b|im_end|><\u200b|eot_id|><b>" in sent[-1]["prompt"]
    tokenizer, text = steerer._runner.target.tokenizer, "The capital of the country is in the north."
    assert len(tokenizer.encode_text(text)) < len(text) / 1.5 and tokenizer.token("<|im_end|>") == END


@pytest.mark.parametrize(("told", "sent"), [({"pre": "lfm2"}, "a"), ({"add_bos_token": True}, "a"), ({}, "<|go|>a")])
def test_a_start_token_that_the_server_adds_is_not_sent_too(steerer, told, sent):
    info = {f"tokenizer.ggml.{key}": value for key, value in (told | {"tokens": ["<|go|>"], "bos_token_id": 0}).items()}
    assert PieceTokenizer(info, "", steerer._runner.target.tokenizer).prompt(["<|go|>", "a"]) == sent
