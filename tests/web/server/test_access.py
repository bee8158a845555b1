import httpx2
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from csks_core.settings import Settings
from csks_core.web.server.access import Gate
from csks_core.workspace.workspace import Workspace
from tests.using import serving


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_models, tiny_encoders):
    home = tmp_path_factory.mktemp("served") / "home"
    with serving(Settings.load(home=home, backend="onnx", **tiny_models(), **tiny_encoders)) as link:
        yield link


def test_the_page_may_load_nothing_from_elsewhere(server):
    assert httpx2.get(server.url).headers["content-security-policy"].startswith("default-src 'self'")


@pytest.mark.parametrize("headers", [{"Host": "csks.example"}, {"Origin": "http://csks.example"}, {"Origin": "null"}])
def test_another_sites_page_is_refused(server, headers):
    assert httpx2.get(f"{server.url}/history.csv").status_code == 200
    assert httpx2.get(f"{server.url}/history.csv", headers=headers).status_code == 403


@pytest.mark.parametrize("action", ["ask", "search", "index"])
def test_the_commands_routes_need_the_token(server, action):
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        assert httpx2.post(f"{server.url}/internal/{action}", json={"text": "Who?"}, headers=headers).status_code == 401


def test_the_pages_own_requests_have_a_limit_on_their_size(server):
    assert httpx2.post(f"{server.url}/gradio_api/queue/join", json={"data": ["a" * 17_000_000]}).status_code == 413


def test_the_upload_cache_is_not_served(server):
    (path,) = httpx2.post(f"{server.url}/gradio_api/upload", files={"files": ("a.txt", b"private")}).json()
    assert httpx2.get(f"{server.url}/gradio_api/file={path}").status_code == 403


def test_a_server_on_another_address_does_not_fall_open_when_its_last_account_goes(settings):
    for host, status in (("127.0.0.1", 200), ("0.0.0.0", 403)):
        gate = Gate(PlainTextResponse("the page"), Workspace(settings.changed(host=host)), "token")
        assert TestClient(gate, "http://localhost").get("/").status_code == status
