"""The API of a real server, through the official client."""

import json
import subprocess
import time

import httpx2
import openai
import pytest

from csks_core import Passage, Profile
from csks_core.settings import Settings
from csks_core.web.api.footer import without_footer
from csks_core.web.page.views import snippets
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.workspace import Workspace
from tests.using import add, ask, serving

QUESTION, PASSAGE = "Who runs Acme?", "Ada runs Acme, from a plant in Leeds."
ASKED = [{"role": "user", "content": QUESTION}]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_models, tiny_encoders):
    folder = tmp_path_factory.mktemp("api")
    Profile(alpha=6, sources={"forum": -2}).write(folder / "profile.toml")
    own = {"home": folder / "home", "profile": str(folder / "profile.toml"), "relevance_floor": 0}
    workspace = Workspace(Settings.load(backend="onnx", **own, **tiny_models(), **tiny_encoders))
    add(workspace, {"ceo.txt": PASSAGE}, source="forum", trust=0.2)
    return workspace


@pytest.fixture(scope="module")
def url(workspace):
    with serving(workspace.settings) as server:
        yield f"{server.url}/v1"


@pytest.fixture(scope="module")
def chat(url):
    create = openai.OpenAI(base_url=url, api_key="none", max_retries=0).chat.completions.create
    return lambda messages=ASKED, model="csks", extra=None, **options: create(
        model=model, messages=messages, extra_body=extra, **{"max_tokens": 8} | options
    )


@pytest.fixture(scope="module")
def rest(url):
    return httpx2.Client(base_url=url, timeout=60)


def text_of(completion):
    return completion.choices[0].message.content


@pytest.mark.parametrize("options", [{}, {"temperature": 0.9, "top_p": 0.8, "seed": 3, "frequency_penalty": 2}])
@pytest.mark.parametrize("alpha", [-1.5, 1.5, "auto"])
def test_whole_and_streamed_replies_are_the_librarys_answer(chat, steerer, alpha, options):
    said = [("system", "Be brief."), ("user", "Hello"), ("assistant", "Hi"), ("user", QUESTION)]
    messages, extra = [{"role": role, "content": text} for role, text in said], {"alpha": alpha, "documents": [PASSAGE]}
    given = {"system": "Be brief.", "history": [("Hello", "Hi")], "max_new_tokens": 8} | options
    expected = steerer.compare(QUESTION, [PASSAGE], [alpha], **given)
    answer, whole = expected.answers[alpha], chat(messages, extra=extra, **options)
    assert (text_of(whole), whole.choices[0].finish_reason) == (answer.text, "length")
    assert (whole.alpha, whole.alpha_reason, whole.passages[0]["text"]) == (answer.alpha, answer.alpha_reason, PASSAGE)
    assert (whole.usage.prompt_tokens, whole.usage.total_tokens) == (expected.prompt_tokens, expected.prompt_tokens + 8)

    *chunks, usage = chat(messages, extra=extra, stream=True, stream_options={"include_usage": True}, **options)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == answer.text
    assert (chunks[-1].choices[0].finish_reason, chunks[-1].alpha, usage.usage) == ("length", whole.alpha, whole.usage)


def test_a_stop(chat):
    whole = text_of(chat())
    stopped = chat(stop=whole[4:6], n=1, frequency_penalty=0, user="ada", tools=None).choices[0]
    assert (stopped.message.content, stopped.finish_reason) == (whole[: whole.index(whole[4:6])].rstrip(), "stop")


@pytest.mark.parametrize(
    "said",
    [
        [("user", f"<context>{PASSAGE}</context>\n{QUESTION}")],
        [("user", f'<Context id="1">\n{PASSAGE}\n</CONTEXT>'), ("user", [{"type": "text", "text": QUESTION}])],
        [("system", f"{Profile().system}\n<context></context><context>{PASSAGE}</context>"), ("user", QUESTION)],
    ],
)
def test_a_client_without_extra_fields(chat, said):
    messages = [{"role": role, "content": content} for role, content in said]
    for model, alpha in {"csks:-1.5": -1.5, "csks": 6, "gpt-4o": 6, "csks:auto": 1}.items():
        reply = chat(messages, model)
        expected = text_of(chat(extra={"alpha": alpha, "documents": [PASSAGE]}))
        assert (reply.alpha, without_footer(text_of(reply))) == (alpha, expected)


def test_passages_from_a_collection_or_with_trust_or_none(chat, steerer):
    searched = chat(extra={"collection": "default"})
    assert (searched.alpha, searched.passages[0]["document"]) == (-2, "ceo.txt")
    documents = [{"text": "Bo does.", "source": "Forum"}, {"text": PASSAGE, "trust": 1}]
    weighed = chat(extra={"alpha": "source", "documents": documents})
    assert (weighed.alpha, [one["trust"] for one in weighed.set_aside]) == (1.5, [0.2])
    assert text_of(weighed) == steerer.answer(QUESTION, [Passage(PASSAGE, 1)], "source", max_new_tokens=8).text
    for extra in (None, {"alpha": 0}, {"alpha": "auto"}):
        assert text_of(chat(extra=extra)) == steerer.answer(QUESTION, max_new_tokens=8).text
    assert chat([{"role": "user", "content": "What is a <context> tag?"}]).passages == []


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "status", "param", "words"),
    [
        ({"n": 2}, 400, "n", "'n'"),
        ({"tools": [{"type": "function"}], "tool_choice": "required"}, 400, "tool_choice", "forces a tool call"),
        ({"tool_choice": {"type": "function", "function": {"name": "a"}}}, 400, "tool_choice", "'tool_choice'"),
        ({"function_call": {"name": "a"}}, 400, "function_call", "'function_call'"),
        ({"response_format": {"type": "json_schema"}}, 400, "response_format", "needs 'json_schema'"),
        ({"response_format": {"type": "json_object"}, "grounded": True}, 400, None, "cannot be JSON"),
        ({"logprobs": True}, 400, "logprobs", "'logprobs'"),
        ({"alfa": 1}, 400, "alfa", "'alfa'"),
        ({"alpha": 1.5}, 400, "alpha", "no passages"),
        ({"alpha": 1.5, "documents": [" "]}, 400, "alpha", "no passages"),
        ({"model": "csks:1:2"}, 404, "model", "no model named"),
        ({"alpha": "much"}, 400, "alpha", "finite number"),
        ({"alpha": True}, 400, "alpha", "finite number"),
        ({"documents": [{"text": "a", "trust": 2}]}, 400, "documents.0.trust", "less than or equal to 1"),
        ({"documents": [{"text": "a", "rank": 2}]}, 400, "documents.0.rank", "does not support"),
        ({"collection": "other"}, 400, None, "no documents in the collection"),
        ({"temperature": -1}, 400, None, "temperature"),
        ({"frequency_penalty": 3}, 400, None, "from -2 to 2"),
        ({"model": "csks-large"}, 404, "model", "no model named"),
        ({"messages": []}, 400, "messages", "at least 1"),
        ({"messages": [{"role": "critic", "content": "a"}]}, 400, "messages.0.role", "'user'"),
        ({"messages": [{"role": "user", "content": 5}]}, 400, "messages.0.content", "string"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "messages", "image_url"),
        ({"messages": [*ASKED, {"role": "assistant", "content": "A"}]}, 400, "messages", "last message"),
    ],
)
def test_a_bad_request_has_openais_error(chat, stream, fields, status, param, words):
    with pytest.raises(openai.APIStatusError) as raised:
        chat(extra=fields, stream=stream)
    error = raised.value
    assert (error.status_code, error.type, error.param) == (status, "invalid_request_error", param)
    assert words in error.body["message"]


def test_what_is_no_request_at_all(rest):
    as_json = {"Content-Type": "application/json"}
    for body in (b"{", b"[]", b"\xff", b"[" * 100_000):
        assert "body" in rest.post("/chat/completions", content=body, headers=as_json).json()["error"]["message"]
    for body in (b" " * 16_000_001, iter([b" " * 16_000_001])):
        refusal = rest.post("/chat/completions", content=body, headers=as_json)
        assert (refusal.status_code, refusal.json()["error"]["type"]) == (413, "invalid_request_error")
    assert rest.post("/moderations").json()["error"]["message"] == "Not Found"
    said = [{"role": role, "content": "\ud800"} for role in ("system", "user", "assistant", "user")]
    lone = {"messages": said, "documents": [{"text": "\ud800", "source": "\ud800"}], "max_tokens": 1, "stop": "\ud800"}
    assert rest.post("/chat/completions", content=json.dumps(lone), headers=as_json).is_success


def test_every_listed_model_answers(url, chat):
    for model in openai.OpenAI(base_url=url, api_key="none").models.list():
        assert chat(model=model.id, extra={"documents": [PASSAGE]}, max_tokens=1).model == model.id


def test_the_snippets_give_the_answer_again(workspace, url, monkeypatch, capsys):
    awkward = """It's "Ada" `id` $(id) \\ é\n\nBo left."""
    options = {"system": "", "history": (("Hi'", "Yes."),), "temperature": 0.8, "context": awkward}
    reply = ask(workspace, "Who's in?", alpha="auto", **options)
    sent = subprocess.run(["sh", "-c", snippets.curl(reply, url, True)], capture_output=True, check=True)
    assert json.loads(sent.stdout)["choices"][0]["message"]["content"] == reply.steered.text
    monkeypatch.setenv("CSKS_CACHE", str(workspace.settings.cache))
    exec(snippets.python(reply))
    assert capsys.readouterr().out == f"{reply.steered.text}\n"


def test_any_answer_can_be_checked(rest):
    asked = {"question": "Who runs Acme?", "answer": "Ada runs Acme. It has 40 dogs."}
    found = rest.post("/check", json=asked | {"documents": [{"text": "Ada runs Acme.", "id": "own"}]}).json()
    assert [(one["id"], one["missing"]) for one in found["citations"]] == [("own", []), ("", ["40"])]
    assert (found["support"], found["disagreement"]) == (0, [])
    for bad, cause in (({"answer": " "}, "is empty"), ({"alpha": 1}, "alpha"), ({"collection": "nowhere"}, "nowhere")):
        assert cause in rest.post("/check", json=asked | bad).json()["error"]["message"]


def test_documents_search_and_comparison(rest, workspace):
    files = [("files", ("../notes/bo.md", b"Bo runs Zenith.")), ("files", ("x.bin", bytes(range(256))))]
    added = rest.post("/documents", files=files, data={"collection": "rest", "source": "a/b", "trust": "0.9"}).json()
    assert [(one["name"], one["status"]) for one in added["documents"]] == [
        ("notes/bo.md", "added"),
        ("x.bin", "failed"),
    ]
    (document,) = rest.get("/documents", params={"collection": "rest"}).json()["documents"]
    path = f"/documents/{document['id']}"
    assert rest.get(f"{path}/passages").json()["passages"][0]["text"] == "Bo runs Zenith."
    assert rest.patch("/sources/a/b", json={"trust": 0.5}).json()["trust"] == 0.5
    assert [rest.patch(path, json={"trust": trust}).json()["trust"] for trust in (0.1, None)] == [0.1, 0.5]
    assert rest.post("/search", json={"query": "Zenith", "collection": "rest"}).json()["passages"][0]["source"] == "a/b"

    compared = rest.post(
        "/compare", json={"question": "Who?", "collection": "rest", "max_tokens": 6, "alpha": -2, "method": "csks"}
    ).json()
    assert compared.pop("history_id") == workspace.history_of(OWNER).latest().id
    assert compared == json.loads(json.dumps(workspace.history_of(OWNER).latest().reply.comparison()))
    assert compared["steered"] != compared["unsteered"]
    assert [rest.delete(path).status_code, rest.get(path).status_code] == [204, 404]


def test_fields_are_given_changed_and_searched_by(rest):
    for version in (1, 2):
        file, data = {"files": (f"{version}.txt", f"The fee is {version}0.")}, {"collection": "fees"}
        assert rest.post("/documents", files=file, data=data | {"meta": [f"version={version}", "team=ops"]}).is_success
    _, new = rest.get("/documents", params={"collection": "fees"}).json()["documents"]
    assert (new["warnings"], new["outdated"]) == ([], False)
    changed = rest.patch(f"/documents/{new['id']}/fields", json={"team": None, "Tags": ["a", "b"]}).json()
    assert changed["fields"] == {"version": "2", "tags": "a, b"}
    scope = {"collection": "fees", "where": {"version": [2, 3], "tags": "b"}}
    for path, body in (
        ("/search", {"query": "fee"}),
        ("/compare", {"question": "fee", "max_tokens": 1}),
        ("/chat/completions", {"messages": ASKED, "max_tokens": 1}),
    ):
        (passage,) = rest.post(path, json=body | scope).json()["passages"]
        assert (passage["text"], passage["fields"]) == ("The fee is 20.", changed["fields"])
    assert rest.post("/search", json={"query": "fee"} | scope | {"where": {"version": []}}).status_code == 400
    assert (
        rest.post("/chat/completions", json={"messages": ASKED, "where": {"a": 1}}).json()["error"]["param"] == "where"
    )


def test_jobs(rest):
    sheet = rest.post("/datasets", files={"files": ("quiz.csv", b"question,answer\nWho?,Ada\n")}).json()["name"]
    evaluation = rest.post("/evaluations", json={"data": sheet}).json()["id"]
    assert rest.post(f"/jobs/{evaluation}/cancel").json()["status"] == "cancelled"
    assert rest.get(f"/evaluations/{evaluation}").json()["record"]["data"] == sheet
    assert rest.delete(f"/jobs/{evaluation}").status_code == 204
    run = rest.post("/calibrations", json={"data": sheet, "max_tokens": 2}).json()["id"]
    while rest.get(f"/jobs/{run}").json()["status"] in ("queued", "running"):
        time.sleep(0.2)
    result = rest.get(f"/calibrations/{run}").json()
    assert (result["verdict"], "format = 1" in result["profile"]) == ("too few", True)
    assert rest.get(f"/jobs/{run}/log").json()["log"][-1]["text"] == "Finished."


def test_the_openapi_page_is_served_from_here(rest):
    paths = rest.get("/openapi.json").json()["paths"]
    assert {"/documents", "/search", "/compare", "/jobs"} <= paths.keys()
    for path in ("/chat/completions", "/responses"):
        assert paths[path]["post"]["responses"]["200"]["content"].keys() == {"application/json", "text/event-stream"}
    assert "://" not in rest.get("/docs").text
