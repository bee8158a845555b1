"""Every handler and route of a real server, called as nobody, as a plain user and as an admin."""

import asyncio
import json
import re
import secrets
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gradio as gr
import httpx2
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from csks_core.settings import Settings
from csks_core.web import roles
from csks_core.web.api.app import api_routes
from csks_core.web.api.queue import RequestQueue
from csks_core.web.page.app import build_page
from csks_core.web.routes import routes
from csks_core.web.server.provider import _PERSONAL_ACCOUNTS, _vouched_for, provider_routes
from csks_core.web.server.sign_in import sign_in_routes
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.syncing.requests import SyncRequest
from csks_core.workspace.workspace import Workspace
from tests.using import add, serving, write
from tests.web import provider
from tests.web.browser import App, chromium

PASSWORD = "correct horse"
OPEN = {"/healthz", "/sign-in", "/sign-out", "/sign-in/oidc", "/sign-in/oidc/callback"}
# What a plain user may call. A handler that is not listed here must be an admin's.
FOR_USERS = {
    "AskTab": "_ask _follow_up _move_dial _set_alpha _ground _sweep _sampler _give_back _upload _store"
    " _prepare _prepare_follow_up",
    "AskForm": "_profile",
    "ReplyPanel": "redraw",
    "ApiTab": "_show _add _revoke",
    "DocumentsTab": "_upload _list _names",
    "DocumentPanel": "_act _show _preview _turn _save_fields _replace",
    "Reports": "_draw _act",
    "HistoryTab": "_list _choose _show _mark _delete _ask_again",
    "SearchTab": "_search",
    "Scope": "choices",
    "Runs": "stop",
    "build_page": "<locals>",
}


@pytest.fixture(scope="module")
def issuer():
    with provider.provider() as running:
        yield running


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_models, tiny_encoders, issuer):
    own = {"home": tmp_path_factory.mktemp("accounts") / "home", "log_api": True, "relevance_floor": 0}
    own |= {"oidc_issuer": issuer.url, "oidc_client_id": provider.CLIENT, "oidc_client_key": provider.SECRET}
    workspace = Workspace(Settings.load(backend="onnx", **own, **tiny_models(), **tiny_encoders))
    for name in ("ada", "bo", "cy", "di"):
        workspace.accounts.add(name, PASSWORD)
    add(workspace, {"rules.txt": "Ada runs Acme."}, source="handbook")
    return workspace


@pytest.fixture(scope="module")
def clients(workspace):
    with serving(workspace.settings) as server:
        made = {name: httpx2.Client(base_url=server.url, timeout=60) for name in ("nobody", "ada", "bo", "di")}
        for name in ("ada", "bo", "di"):
            assert made[name].post("/sign-in", data={"name": name, "password": PASSWORD}).status_code == 303
        yield made


@pytest.fixture(scope="module")
def handlers(workspace):
    """By the index that the server knows them by."""
    page = build_page(workspace)
    return {index: event for index, event in page.fns.items() if event.fn}


def name_of(event):
    return event.fn.__qualname__


def call(client, index, data, session=None, event_data=None):
    """The status, or the handler's last message."""
    session = session or secrets.token_hex()
    body = {"fn_index": index, "data": data, "session_hash": session, "event_data": event_data}
    if (joined := client.post("/gradio_api/queue/join", json=body)).status_code != 200:
        return joined.status_code
    with client.stream("GET", "/gradio_api/queue/data", params={"session_hash": session}) as stream:
        messages = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        return next(message for message in messages if message["msg"] == "process_completed")


def index_of(handlers, name):
    return next(index for index, event in handlers.items() if name_of(event) == name)


def test_every_handler_declares_a_role_and_only_the_listed_ones_are_for_users(handlers):
    for event in handlers.values():
        owner, method, *_ = name_of(event).split(".")
        assert roles.role_of(event) == ("user" if method in FOR_USERS.get(owner, "").split() else "admin"), name_of(
            event
        )


def test_every_route_declares_a_role(workspace):
    def declared(router):
        for route in router.routes:
            if inner := getattr(route, "original_router", None):
                yield from declared(inner)
            else:
                yield route.path, {dependency.call for dependency in route.dependant.dependencies}

    routers = [routes(workspace), sign_in_routes(workspace), provider_routes(workspace)]
    routers += api_routes(workspace, RequestQueue(1, workspace.metrics))
    found = [route for router in routers for route in declared(router)]
    assert len(found) >= 30 and all(calls & {roles.anyone, roles.signed_in, roles.admin} for _, calls in found)
    assert {path for path, calls in found if roles.anyone in calls} == OPEN


def test_every_admin_handler_refuses_a_plain_user_and_every_handler_refuses_nobody(clients, handlers):
    refused = 0
    for index, event in handlers.items():
        data = [None] * len(event.inputs)
        assert call(clients["nobody"], index, data) == 401
        if roles.role_of(event) == "admin":
            assert call(clients["bo"], index, data)["output"]["error"] == roles.ADMINS_ONLY, name_of(event)
            direct = clients["bo"].post("/gradio_api/run/predict", json={"fn_index": index, "data": data})
            assert direct.is_error, name_of(event)
            refused += 1
    assert refused > 20
    assert call(clients["ada"], index_of(handlers, "JobsTab._show"), [None, ""])["success"]


def test_a_handler_without_a_role_is_refused_even_to_an_admin():
    with roles.GuardedBlocks() as page:
        page.load(lambda: None)
    with pytest.raises(Exception, match="declares no role"):
        ThreadPoolExecutor().submit(asyncio.run, page.process_api(0, [], request=gr.Request(user=OWNER))).result()


def test_a_plain_users_upload_goes_to_their_own_source_and_they_cannot_delete_anothers(clients, handlers, workspace):
    bo, session = clients["bo"], secrets.token_hex()
    (path,) = bo.post("/gradio_api/upload", files={"files": ("rules.txt", b"Bo runs Acme.")}).json()
    upload = [{"path": path, "meta": {"_type": "gradio.FileData"}}]
    assert call(
        bo, index_of(handlers, "DocumentsTab._upload"), [upload, "[]", "handbook", "default", "", False, False]
    )["success"]
    reports = index_of(handlers, "Reports._draw"), [""]
    assert any("Dismiss" in json.dumps(call(bo, *reports)) for _ in range(1000))
    assert "rules.txt" not in json.dumps(call(clients["di"], *reports))
    own, handbook = workspace.documents.find(user=OWNER)
    assert (own.source, workspace.documents.passages(handbook.id, user=OWNER)[0].text) == (
        "bo's uploads",
        "Ada runs Acme.",
    )
    for document in (handbook, own):
        act = partial(call, bo, index_of(handlers, "DocumentPanel._act"), [], session)
        act({"action": "choose", "subject": document.id})
        saved = call(bo, index_of(handlers, "DocumentPanel._save_fields"), [None, "version=2"], session)["success"]
        assert saved == bool(workspace.documents.get(document.id, OWNER).fields) == (document is own)
        assert act({"action": "remove", "subject": document.id})["success"] == (document is own)
    assert [document.id for document in workspace.documents.find(user=OWNER)] == [handbook.id]


@pytest.mark.parametrize(
    ("path", "statuses"),
    [
        ("/healthz", [200, 200, 200]),
        ("/", [303, 200, 200]),
        ("/config", [401, 200, 200]),
        ("/history.csv", [401, 200, 200]),
        ("/password", [303, 200, 200]),
        ("/metrics", [401, 401, 401]),
        ("/runs/1/json", [401, 403, 404]),
        ("/pairs/starter.zip", [401, 403, 200]),
        pytest.param(f"/pairs/{'n' * 3004}.zip", [401, 403, 404], id="a long name"),
        ("/calibrations/1/profile.toml", [401, 403, 404]),
        ("/internal/search", [401, 401, 401]),
        ("/v1/models", [401, 401, 401]),
        ("/v1/docs", [303, 200, 200]),
        ("/v1/openapi.json", [401, 200, 200]),
    ],
)
def test_routes_answer_by_role(clients, path, statuses):
    assert [clients[name].get(path).status_code for name in ("nobody", "bo", "ada")] == statuses


def test_with_accounts_any_host_is_served_but_no_other_origin(clients):
    own = {"Host": "csks.example", "Origin": "https://csks.example"}
    assert clients["nobody"].get("/sign-in", headers=own).status_code == 200
    assert clients["ada"].post("/sign-out", headers={"Origin": "https://other.example"}).status_code == 403


def test_failed_sign_ins_are_limited_and_a_name_stays_text(clients):
    sign_in = partial(clients["nobody"].post, "/sign-in")
    statuses = [sign_in(data={"name": "cy", "password": guess}).status_code for guess in [*"abcde", PASSWORD]]
    assert statuses == [401] * 5 + [429]
    assert "<img" not in sign_in(data={"name": '"><img src=x>', "password": "a"}).text
    assert sign_in(content=b"a" * 100_000).status_code == 413


def keyed(clients, workspace, name):
    secret = workspace.keys.add(workspace.accounts.get(name))
    return httpx2.Client(base_url=clients[name].base_url, headers={"Authorization": f"Bearer {secret}"}, timeout=60)


def test_every_route_of_the_api_needs_a_key_and_only_the_listed_ones_are_for_users(clients, workspace):
    for_users = "list_models get_model complete_chat search compare check list_documents add_documents get_document"
    for_users += " list_passages change_fields delete_document list_sources list_collections"
    for_users += " list_history get_entry give_feedback delete_entry list_findings embed create_response"
    bo, allowed = keyed(clients, workspace, "bo"), set()
    for path, operations in clients["ada"].get("/v1/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            call = (method, "/v1" + re.sub("{.*?}", "999", path))
            assert clients["nobody"].request(*call).json()["error"]["code"] == "invalid_api_key"
            allowed |= set() if bo.request(*call).status_code == 403 else {operation["operationId"]}
    assert allowed == set(for_users.split())
    assert keyed(clients, workspace, "ada").get("/v1/jobs").json()["jobs"][0]["kind"] == "upload"
    assert bo.get("/history.csv").status_code == 401


def test_a_plain_users_key_changes_only_their_own_documents(clients, workspace):
    bo, files = keyed(clients, workspace, "bo"), {"files": ("mine.txt", b"Bo runs Acme.")}
    for data in ({"source": "handbook"}, {"trust": "1"}):
        assert bo.post("/v1/documents", files=files, data=data).json()["error"]["type"] == "permission_error"
    assert bo.post("/v1/documents", files=files).is_success
    for one in workspace.documents.find(user=OWNER):
        assert bo.patch(f"/v1/documents/{one.id}/fields", json={"a": "b"}).is_success == (one.source == "bo's uploads")
    statuses = {
        one.source: bo.delete(f"/v1/documents/{one.id}").status_code for one in workspace.documents.find(user=OWNER)
    }
    assert statuses == {"bo's uploads": 204, "handbook": 403}


def test_a_key_is_revoked_by_its_owner_and_by_no_other_plain_user(clients, handlers, workspace):
    for name, status in (("ada", 200), ("bo", 401)):
        client, clicked = keyed(clients, workspace, name), {"action": "revoke"}
        clicked["subject"] = workspace.keys.visible_to(OWNER)[-1].id
        call(clients["bo"], index_of(handlers, "ApiTab._revoke"), [], None, clicked)
        assert client.get("/v1/models").status_code == status


def test_a_number_beyond_a_sliders_range_is_refused_with_the_range(clients, handlers):
    refusal = call(clients["bo"], index_of(handlers, "SearchTab._search"), ["Acme", 99, "default", [], [], "keyword"])
    assert "cannot be 99. Give a number from 1 up to 30." in refusal["output"]["error"]


def test_a_run_that_has_just_left_a_list_is_no_error(clients, handlers):
    names = {f"{tab}Tab._show" for tab in ("Evaluation", "Calibration", "Training")}
    events = {index: event for index, event in handlers.items() if name_of(event) in names}
    assert {name_of(event) for event in events.values()} == names
    for index, event in events.items():
        assert call(clients["ada"], index, [*[99, 99, None][: len(event.inputs) - 1], ""])["success"], name_of(event)


def chat(client, question="Who is paid most?", **fields):
    messages = [{"role": "user", "content": question}]
    return client.post("/v1/chat/completions", json={"messages": messages, "max_tokens": 2} | fields)


def test_an_entry_is_its_askers_and_the_admins(clients, workspace):
    ada, bo, di = (keyed(clients, workspace, name) for name in ("ada", "bo", "di"))
    path = f"/v1/history/{chat(bo, documents=['Ada is.']).json()['history_id']}"
    assert di.get("/v1/history").json()["history"] == di.get("/v1/history?user=bo").json()["history"] == []
    for client, status in ((di, 404), (bo, 200), (ada, 200)):
        assert client.get(path).status_code == status
        assert client.post(f"{path}/feedback", json={"wrong": True}).status_code == status
    assert [entry["user"] for entry in ada.get("/v1/history?user=BO&flag=wrong&words=paid").json()["history"]] == ["bo"]
    assert [client.delete(path).status_code for client in (di, bo)] == [404, 204]


def test_a_limited_collection_shows_nothing_of_itself_to_others(clients, handlers, workspace, tmp_path):
    ada, bo, di = (keyed(clients, workspace, name) for name in ("ada", "bo", "di"))
    assert ada.patch("/v1/collections/Payroll", json={"members": ["BO", "di"]}).json()["members"] == ["bo", "di"]
    folder = write(tmp_path / "ledger", {"salaries.txt": "Zed is paid most."})
    to = Destination("payroll", "accounting", fields=(("team", "wages"),))
    list(workspace.syncs.run(SyncRequest(folder, to)))
    own = di.post("/v1/documents", files={"files": ("claims.txt", "Zed claims.")}, data={"collection": "payroll"})
    entry = chat(di, collection="payroll").json()["history_id"]
    synced, uploaded = (document.id for document in workspace.documents.find("payroll", user=OWNER))
    assert own.is_success and "Zed" in di.get(f"/v1/history/{entry}").text
    ada.patch("/v1/collections/payroll", json={"members": ["bo"]})

    def shown(name, api):
        """By each way in which something of it could be listed or read."""
        page, session = clients[name], secrets.token_hex()
        lists = ["models", "collections", "documents", "documents?collection=payroll", "sources"]
        lists += [f"documents/{synced}", f"documents/{synced}/passages"]
        found = {path: api.get(f"/v1/{path}").text for path in lists}
        found["others"] = api.post("/v1/search", json={"query": "paid", "collection": "none"}).text
        found["source"] = api.post("/v1/search", json={"query": "paid", "sources": ["none"]}).text
        call(page, index_of(handlers, "DocumentPanel._act"), [], session, {"action": "choose", "subject": synced})
        panels = (
            "Scope.choices",
            "DocumentsTab._list",
            "DocumentsTab._names",
            "DocumentPanel._show",
            "DocumentPanel._preview",
        )
        for handler in panels:
            blank = [""] * len(handlers[index := index_of(handlers, handler)].inputs)
            found[handler] = json.dumps(call(page, index, blank, session))
        secret = re.compile("payroll|salaries|accounting|wages|Zed")
        return {way: bool(secret.search(text)) for way, text in found.items()}

    assert [way for way, seen in shown("bo", bo).items() if not seen] == []
    assert [way for way, seen in shown("di", di).items() if seen] == []
    for client, status in ((bo, 200), (di, 403)):
        replies = [
            chat(client, collection=" PAYROLL"),
            chat(client, model="csks@payroll", stream=True),
            chat(client, model="csks:grounded@payroll"),
            client.get("/v1/models/csks@payroll"),
            client.post("/v1/compare", json={"question": "Who?", "collection": "payroll", "max_tokens": 2}),
            client.post("/v1/check", json={"question": "Who?", "answer": "Ada.", "collection": "payroll"}),
            client.post("/v1/search", json={"query": "paid", "collection": "payroll"}),
            client.post("/v1/documents", files={"files": ("a.txt", "A.")}, data={"collection": "payroll"}),
        ]
        assert [reply.status_code for reply in replies] == [status] * len(replies)
    searching = index_of(handlers, "SearchTab._search"), ["paid", 3, "payroll", [], [], "keyword"]
    assert ["Zed" in json.dumps(call(clients[name], *searching)) for name in ("bo", "di")] == [True, False]
    assert ["Zed" in clients[name].get("/history.csv").text for name in ("bo", "di")] == [True, False]
    theirs = [di.get(f"/v1/history/{entry}"), di.delete(f"/v1/documents/{uploaded}")]
    theirs.append(di.patch(f"/v1/documents/{uploaded}/fields", json={"a": "b"}))
    assert [reply.status_code for reply in theirs] == [404] * 3 and di.get("/v1/history").json()["history"] == []
    ada.patch("/v1/collections/payroll", json={"members": None})
    assert di.get(f"/v1/history/{entry}").is_success


def test_the_metrics_are_for_an_admins_key_and_hold_no_users_text(clients, workspace):
    ada, bo = (keyed(clients, workspace, name) for name in ("ada", "bo"))

    def read():
        text = ada.get("/metrics").raise_for_status().text
        assert "heron" not in text.lower()
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return Counter({" ".join([one.name[5:], *one.labels.values()]): one.value for one in samples})

    before = read()
    usage = chat(bo, "A heron?", documents=["A heron."], alpha=-1.5).json()["usage"]
    chat(bo, "A heron?", model="csks:grounded")
    chat(bo, collection="heron")
    for method, path in (("GET", "/v1/models/heron"), ("HERON", "/heron"), ("GET", "/v1/heron"), ("GET", "/metrics")):
        bo.request(method, path)
    after = read()
    counted = {
        "requests_total POST /v1/chat/completions 200": 2,
        "requests_total POST /v1/chat/completions 400": 1,
        "requests_total GET /v1/models/{name} 200": 1,
        "requests_total GET /metrics 403": 1,
        "answers_total finished chat": 2,
        "errors_total EmptyCollectionError": 1,
        "abstentions_total": 1,
        "alpha_bucket -1.5": 1,
        "time_to_first_token_seconds_count": 2,
        "queue_seconds_count": 3,
    }
    assert {name: (after - before)[name] for name in counted} == counted
    assert (after - before)["tokens_total prompt"] > usage["prompt_tokens"]
    assert {"queue_requests waiting", "conflicts_total memory", "conflicts_total documents"} <= after.keys()


def test_a_user_changes_their_own_password(clients, workspace):
    workspace.accounts.add("ed", PASSWORD)
    here, elsewhere = (httpx2.Client(base_url=clients["ada"].base_url) for _ in range(2))
    for client in (here, elsewhere):
        client.post("/sign-in", data={"name": "ed", "password": PASSWORD})
    form = {"old": PASSWORD, "new": "battery staple", "again": "battery staple", "name": "ada"}
    assert clients["nobody"].post("/password", data=form).headers["location"] == "/sign-in"
    for change, status in (({"old": "a guess"}, 403), ({"again": "other"}, 400), ({"new": "a", "again": "a"}, 400)):
        assert here.post("/password", data=form | change).status_code == status
    assert "is changed" in here.post("/password", data=form).text
    assert [client.get("/config").status_code for client in (here, elsewhere, clients["ada"])] == [200, 401, 200]
    assert workspace.accounts.sign_in("ed", form["new"], "") and workspace.accounts.sign_in("ada", PASSWORD, "")


@pytest.mark.parametrize(
    ("more", "name"),
    [
        ({}, "flo@example.org"),
        ({"xms_edov": True}, "typed@example.org"),
        ({"idp": "https://sts.example/another-tenant/"}, None),
        ({"tid": "another-tenant"}, None),
        ({"tid": _PERSONAL_ACCOUNTS, "iss": f"https://login.example/{_PERSONAL_ACCOUNTS}/v2.0"}, None),
    ],
)
def test_a_member_of_an_entra_tenant_is_known_by_the_name_that_its_admins_gave(more, name):
    claims = {"iss": "https://login.example/ours/v2.0", "tid": "ours", "preferred_username": "flo@example.org"}
    assert _vouched_for(claims | {"email": "typed@example.org"} | more, "email") == name


def test_a_user_signs_in_at_the_provider(clients, workspace, issuer, monkeypatch):
    browser, stranger = (httpx2.Client(base_url=clients["ada"].base_url, timeout=60) for _ in range(2))
    flo = {"sub": "1", "email": "flo@example.org", "email_verified": True}

    def way_back(claims, who=browser):
        issuer.claims = claims
        return who.get(who.get("/sign-in/oidc").headers["location"]).headers["location"]

    assert 'href="/sign-in/oidc"' in browser.get("/sign-in").text
    assert "There is no account for flo" in browser.get(way_back(flo)).text
    workspace.accounts.add("flo@example.org", None)
    assert "no verified name" in browser.get(way_back(flo | {"email_verified": False})).text
    assert "signs in another way" in browser.get(way_back(flo | {"email": "ada"})).text
    faults = [{"aud": "another"}, {"iss": "another"}, {"nonce": "old"}, {"exp": 1}]
    for claims in ({}, *(flo | fault for fault in faults)):
        assert "did not sign you in" in browser.get(way_back(claims)).text, claims
    with monkeypatch.context() as patch:
        patch.setattr(issuer, "key", provider.new_key())
        assert "did not sign you in" in browser.get(way_back(flo)).text
    issuer.info, back = flo, way_back({"sub": "1"})
    assert stranger.get(back).status_code == 403 and browser.get("/config").status_code == 401
    assert browser.get(back).headers["location"] == "/" and browser.get("/config").status_code == 200
    assert (browser.get("/runs/1/json").status_code, browser.get("/password").status_code) == (403, 303)
    assert stranger.get(back).status_code == stranger.get(way_back(flo | {"sub": "2"}, stranger)).status_code == 403


@pytest.mark.full
def test_an_admin_logs_marks_and_limits_in_the_browser(clients, workspace):
    bo = keyed(clients, workspace, "bo")
    with chromium() as browser:
        app = App(browser, str(bo.base_url), ("ada", PASSWORD))
        app.tab("History")
        app.page.get_by_text("Answers through the API").click()
        expect(app.field("Days to keep them")).to_have_value("30")
        app.field("Days to keep them").fill("9")
        app.press("Save")
        expect(app.page.get_by_text("kept for 9 days")).to_be_visible()
        chat(bo, "<img src=x> Who keeps the light?", documents=["Maud keeps the light."])
        app.field("Find").fill("keeps the light")
        expect(app.page.locator("#history")).to_contain_text("bo (API)")
        app.page.locator("#history").get_by_text("Who keeps the light?").last.click()
        app.field("Or the right answer").fill("Maud")
        app.press("Save the mark")
        expect(app.field("The steered answer is wrong")).to_be_checked()

        app.tab("Monitor")
        expect(app.page.locator("#overview")).to_contain_text(re.compile("<img src=x> Who keeps the light.*Maud", re.S))
        app.press("Make a calibration set of the marks")
        expect(app.page.locator("#marked-set")).to_contain_text("has 1 question")

        app.tab("Documents")
        app.page.get_by_text("Who may use a collection").click()
        expect(app.page.locator("#limits")).not_to_be_empty()
        app.choose("The collection to limit", "Board")
        app.choose("Its accounts", "di")
        app.field("Its accounts").blur()
        app.page.get_by_label("It has no documents yet").check()
        app.press("Limit it")
        expect(app.page.locator("#limits")).to_contain_text(re.compile("board.*di"))
        assert chat(bo, collection="board").status_code == 403
        app.page.get_by_role("link", name="Password").click()
        expect(app.field("Present password")).to_be_focused()
    assert app.errors == [] and Settings.load(home=workspace.home.folder).log_api_days == 9
