"""The queue, on a real server whose target is a mock that answers only when it is let."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import httpx2
import pytest

from csks_core.workspace.workspace import Workspace
from tests import tiny
from tests.mocks import mock_server
from tests.using import api_in_thread

BODY = {"messages": [{"role": "user", "content": "Who?"}], "max_tokens": 200}


@pytest.fixture
def served(settings):
    target, tokenizer = SimpleNamespace(let=Event(), calls=0, status=200), tiny.tokenizer()

    def vllm(path, body, _):
        if path == "/v1/models":
            return 200, {"data": [{"id": "tiny", "owned_by": "vllm"}]}
        if path == "/tokenize":
            return 200, {"tokens": tokenizer.encode(body["prompt"])}
        target.calls += 1
        target.let.wait()
        told = {"tokens": ["token_id:70"], "top_logprobs": [{"token_id:70": -0.1, "token_id:71": -3}]}
        return target.status, {"choices": [{"logprobs": told}]}

    with mock_server(vllm) as target_url:
        workspace = Workspace(settings.changed(target=target_url, max_requests=2))
        target.let.set()
        workspace.models.steerer()
        target.let.clear()
        with api_in_thread(workspace) as url:
            yield f"{url}/chat/completions", target
            target.let.set()


@contextmanager
def waiting(url, **fields):
    """A client that has sent its request, and leaves at the end."""
    request = httpx2.Request("POST", url, json=BODY | fields)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((request.url.host, request.url.port)) as client:
        client.sendall(f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + request.content)
        yield


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def refusal(url):
    """The reply to a request that finds the queue full. One that finds a place gives it up again."""
    try:
        return httpx2.post(url, json=BODY, timeout=1)
    except httpx2.TimeoutException:
        return None


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_is_a_429_and_clients_that_leave_free_their_places_and_the_model(served, stream):
    url, target = served
    with waiting(url, stream=stream):
        until(lambda: target.calls == 2)
        with waiting(url, stream=stream):
            time.sleep(0.5)
            full = until(lambda: refusal(url))
            assert (full.status_code, full.json()["error"]["type"]) == (429, "rate_limit_error")
            assert int(full.headers["Retry-After"]) > 0
        until(lambda: not refusal(url))
    time.sleep(0.2)
    target.let.set()
    assert httpx2.post(url, json=BODY | {"max_tokens": 3}, timeout=60).json()["usage"]["completion_tokens"] == 3
    assert target.calls < 20


def test_a_target_that_fails_is_an_error_even_in_mid_stream(served):
    url, target = served
    target.status = 400
    with ThreadPoolExecutor() as pool:
        streamed = pool.submit(httpx2.post, url, json=BODY | {"stream": True}, timeout=60)
        target.let.set()
        assert '"type": "server_error"' in streamed.result().text and "[DONE]" not in streamed.result().text
    assert httpx2.post(url, json=BODY, timeout=60).status_code == 502


def test_a_short_answer_does_not_wait_for_a_long_one(served):
    url, target = served
    target.let.set()
    with ThreadPoolExecutor() as pool:
        long = pool.submit(httpx2.post, url, json=BODY | {"max_tokens": 400}, timeout=120)
        until(lambda: target.calls > 3)
        assert httpx2.post(url, json=BODY | {"max_tokens": 2}, timeout=60).json()["usage"]["completion_tokens"] == 2
        assert target.calls < 400
        assert long.result().json()["usage"]["completion_tokens"] == 400
