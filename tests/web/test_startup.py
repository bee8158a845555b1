"""A real server, from its first moment to its last."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest
from playwright.sync_api import expect

from csks_core.verifying.extractor import Extractor
from tests import tiny
from tests.using import HEAVY, LISTING_IMPORTS, add, imported, variables, wait_for
from tests.web.browser import chromium

# The models load once a line comes in. Gradio may not parse its own source, as it does to write type stubs.
HELD = """
import ast, sys
from csks_core.cli.main import main
from csks_core.answering.steerer import Steerer

preload, Steerer.preload = Steerer.preload, lambda self: (sys.stdin.buffer.raw.read(1), preload(self))
ast.get_source_segment = None
main(["serve", "--port", "0"])
"""


@contextmanager
def held(settings):
    """A server whose models wait, with its address and its log."""
    log, environment = settings.home.with_suffix(".log"), os.environ | variables(settings) | LISTING_IMPORTS
    with (
        log.open("wb") as output,
        subprocess.Popen([sys.executable, "-c", HELD], env=environment, stdin=subprocess.PIPE, stderr=output) as server,
    ):
        try:
            yield server, wait_for(lambda: re.search(r" at (http\S+)\. ", log.read_text("utf-8")), server)[1], log
        finally:
            server.kill()
    assert not re.search("Traceback|Warning:|ERROR", log.read_text("utf-8"))


def test_a_loading_server_answers_503_and_can_be_stopped(settings):
    with held(settings) as (server, url, _):
        health = httpx2.get(f"{url}/healthz", timeout=60)
        assert (health.status_code, health.json()["status"]) == (503, "starting")
        refused = httpx2.post(f"{url}/v1/chat/completions", json={"messages": "x" * 100_000}, timeout=60)
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "starting")
        assert refused.headers["Retry-After"] == "1"
        server.terminate()
        assert server.wait() == 0


@pytest.mark.full
def test_the_page_turns_into_an_app_that_needs_no_torch_and_ends_quietly(settings, workspace, tmp_path):
    add(workspace, {"ceo.txt": "Ada runs Acme."})
    Extractor(reader := tiny.encoder(tmp_path / "reader", reader=True), settings.cache, 1)
    with held(settings.changed(reader=reader)) as (server, url, log), chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        expect(page.get_by_role("listitem")).to_have_text([re.compile(end) for end in ("loading$", "ready$", "ready$")])
        assert httpx2.get(f"{url}/healthz").status_code == 503
        server.stdin.close()
        expect(page.get_by_role("tab", name="Ask")).to_be_visible()
        assert httpx2.get(f"{url}/healthz").status_code == 200

        asked = {"model": "csks", "messages": [{"role": "user", "content": "Who runs Acme?"}], "max_tokens": 4}
        schema = {"response_format": {"type": "json_object"}}
        for more in ({}, {"model": "csks:grounded"}, schema):
            reply = httpx2.post(f"{url}/v1/chat/completions", json=asked | more, timeout=120)
            assert reply.is_success, reply.text
        server.send_signal(signal.SIGTERM)
        assert server.wait() == 0
    loaded = imported(log.read_text("utf-8"))
    assert {"onnxruntime", "csks_core.verifying.extractor"} <= loaded and not HEAVY & loaded
    assert not (settings.home / "server.json").exists()
