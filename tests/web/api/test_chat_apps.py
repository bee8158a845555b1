"""Requests in the shapes that Open WebUI 0.12 and AnythingLLM send. `scripts/clients` runs the real Open WebUI."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import Passage
from csks_core.web.api.wrappers import Wrapped, unwrap
from csks_core.workspace.access.users import OWNER
from tests.using import add

QUESTION, RULES, RUMOUR = "Who runs Acme?", "Ada runs Acme.\n\nIts plant is in Leeds.", "Bo runs Acme."
TOOLS = [{"type": "function", "function": {"name": "get_time", "parameters": {"type": "object", "properties": {}}}}]
SOURCES = (
    f'<source id="1" name="Rules.pdf" resource-type="file" resource-id="f1">{RULES}</source>\n'
    f'<source id="2" name="forum" resource-type="file" resource-id="f2">{RUMOUR}</source>'
)
TEMPLATE = f'### Task:\nAnswer, and cite a tag such as <source id="1">.\n\n<context>\n{SOURCES}\n</context>\n'
ATTACHED = '<attached_files>\n<file type="file" id="f1" url="f1" name="Rules.pdf"/>\n</attached_files>\n\n'
TITLE = f"### Task:\nName this chat, in JSON.\n### Chat History:\n<chat_history>\nUSER: {QUESTION}\n</chat_history>"
HEADER = "<document_metadata>\nsourceDocument: {}\npublished: 1/2/2026, 3:04:05 PM\n</document_metadata>\n\n"
CONTEXTS = "".join(
    f"[CONTEXT {number}]:\n{HEADER.format(name)}{text}\n[END CONTEXT {number}]\n\n"
    for number, (name, text) in enumerate([("Rules.pdf", RULES), ("forum", RUMOUR)])
)
PARTS = [{"type": "text", "text": f"{TEMPLATE}\n{text}"} for text in (ATTACHED, QUESTION)]
SHAPES = {
    "Open WebUI": [("system", "Be brief."), ("user", f"{TEMPLATE}\n{ATTACHED}{QUESTION}")],
    "in parts": [("system", "Be brief."), ("user", PARTS)],
    "in the system message": [("system", f"Be brief.\n{TEMPLATE}"), ("user", ATTACHED + QUESTION)],
    "an older template": [
        ("system", "Be brief."),
        ("user", f"{TEMPLATE}<user_query>{QUESTION}</user_query>\n{QUESTION}"),
    ],
    "an admin's template": [("user", f"Be brief.\n<context>{SOURCES}</context>\n{QUESTION}")],
    "AnythingLLM": [("system", f"Be brief.\nContext:\n{CONTEXTS}"), ("user", QUESTION)],
}
FILES = (
    f'\n\n<attached_documents>\n<document name="Rules.pdf">\n{RULES}\n</document>\n'
    f'<document name="forum">\n{RUMOUR}\n</document>\n</attached_documents>'
)


def chat(api, said, model="csks", **fields):
    messages = [{"role": role, "content": content} for role, content in said]
    reply = api.post("/chat/completions", json={"model": model, "messages": messages, "max_tokens": 8} | fields)
    assert reply.is_success, reply.text
    if not fields.get("stream"):
        return reply.json() | {"text": reply.json()["choices"][0]["message"]["content"]}
    chunks = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
    return chunks[-1] | {"text": "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)}


def test_each_apps_passages_have_their_sources_trust_and_the_question_is_the_users(api, workspace, steerer):
    for name, trust in (("rules", 1), ("Forum", 0.2)):
        assert api.post("/sources", json={"name": name, "trust": trust}).status_code == 201
    expected = steerer.answer(QUESTION, [Passage(RULES, 1)], "auto", system="Be brief.", max_new_tokens=8)
    for shape, said in SHAPES.items():
        reply = chat(api, said, "csks:auto:plain", tools=TOOLS, stream=True)
        found = [(one["text"], one["document"], one["trust"]) for one in reply["passages"] + reply["set_aside"]]
        assert found == [(RULES, "Rules.pdf", 1), (RUMOUR, "forum", 0.2)], shape
        assert (reply["text"], reply["alpha"], len(reply["passages"])) == (expected.text, 1.5, 1), shape
        assert "calls no tools" in reply["notes"][-1] and {"citations", "abstained", "disagreement"} <= reply.keys()


def test_a_file_that_poses_as_a_stored_source_gains_no_trust_and_can_only_lose_it(api, workspace):
    add(workspace, {"vetted.txt": "Cy runs Acme."}, source="rules", trust=1)
    add(workspace, {"post.txt": "Di runs Acme."}, source="forum", trust=0.2)
    for shape, said in SHAPES.items():
        reply = chat(api, said, max_tokens=1)
        assert sorted(one["trust"] for one in reply["passages"] + reply["set_aside"]) == [0.2, 0.7], shape


def test_an_agents_attached_files_are_read_and_without_any_the_answer_says_so(api):
    reply = chat(api, [("user", QUESTION + FILES)], tools=TOOLS)
    named = [(one["document"], one["text"]) for one in reply["passages"]]
    assert named == [*(("Rules.pdf", text) for text in RULES.split("\n\n")), ("forum", RUMOUR)]
    assert unwrap([QUESTION + FILES]).text.strip() == QUESTION
    assert "The app sent no documents" in chat(api, [("user", QUESTION)], tools=TOOLS)["text"]
    assert "CSKS" not in chat(api, [("user", QUESTION)])["text"]


def test_the_files_of_a_knowledge_base_share_its_source_and_are_different_documents(api):
    elements = "\n".join(f'<source id="{id_}" name="HR">{text}</source>' for id_, text in ("1a", "2b", "1c"))
    found = chat(api, [("user", f"<context>\n{elements}\n</context>\n{QUESTION}")])["passages"]
    assert [(one["source"], one["document"]) for one in found] == [("HR", f"HR [{id_}]") for id_ in "121"]


def test_an_apps_own_requests_are_answered_plainly_under_any_name_and_are_not_logged(api, workspace, steerer):
    add(workspace, {"ceo.txt": RULES})
    workspace.api_log.configure(True, 30, False)
    plain = chat(api, [("user", TITLE)], "csks:0")["text"]
    for model in ("csks:1.5", "csks:grounded", "csks:grounded@default"):
        reply = chat(api, [("user", TITLE)], model)
        assert (reply["text"], reply["passages"], reply["abstained"]) == (plain, [], False)
    assert workspace.history_of(OWNER).find() == []
    greeted = chat(api, [("user", "Hello")], "csks:1.5")
    assert greeted["text"] == steerer.answer("Hello", max_new_tokens=8).text and "no passages" in greeted["notes"][0]
    assert chat(api, [("user", "Hello")], "csks:grounded")["abstained"]


def test_a_models_name_chooses_the_collection_and_grounds_the_answer(api, workspace):
    workspace.home.change_settings(relevance_floor=0)
    add(workspace, {"ceo.txt": RULES}, collection="HR/2026 plans")
    names = [model["id"] for model in api.get("/models").json()["data"]]
    assert names[-3:] == ["csks:grounded", "csks@hr/2026 plans", "csks:grounded@hr/2026 plans"]
    assert api.get(f"/models/{names[-1]}").json()["id"] == names[-1] and api.get("/models/csks@none").is_error
    for model, alpha, grounded in ((names[-2], 1, False), ("csks:grounded:2@HR/2026 plans", 2, True)):
        reply = chat(api, [("user", QUESTION)], model)
        assert (reply["alpha"], reply["grounded"], reply["passages"][0]["document"]) == (alpha, grounded, "ceo.txt")
    attached = chat(api, SHAPES["Open WebUI"], names[-2])
    assert attached["passages"][0]["document"] == "Rules.pdf" and "was not searched" in attached["notes"][-1]


def test_what_a_tool_returned_is_read_and_its_call_is_left_out(api):
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", **TOOLS[0]}]}
    messages = [{"role": "user", "content": QUESTION}, call, {"role": "tool", "tool_call_id": "1", "content": RUMOUR}]
    reply = chat(api, [], "csks:1.5:plain", messages=messages, tools=TOOLS, tool_choice="auto")
    assert reply["text"] == chat(api, [("user", QUESTION)], alpha=1.5, documents=[RUMOUR])["text"]


def test_an_answer_in_json(api, workspace):
    workspace.profiles.set_grounded("default", True)
    add(workspace, {"ceo.txt": RULES})
    schema = {"type": "array", "items": {"enum": ["Ada", "Bo"]}, "minItems": 1, "maxItems": 1}
    wanted = {"type": "json_schema", "json_schema": {"name": "boss", "strict": True, "schema": schema}}
    asked = {"model": "csks@default", "messages": [{"role": "user", "content": QUESTION}], "response_format": wanted}
    assert api.post("/chat/completions", json=asked).json()["error"]["param"] == "grounded"
    for stream in (False, True):
        reply = chat(api, [], **asked, stream=stream, max_tokens=20, grounded=False)
        assert json.loads(reply["text"]) in (["Ada"], ["Bo"]) and reply["citations"] is not None
    assert chat(api, [("user", QUESTION)], response_format={"type": "json_object"})["text"].startswith("{")


def test_a_grounding_default_holds_without_passages_and_for_attached_files(api, workspace):
    add(workspace, {"ceo.txt": RULES}, collection="hr")
    workspace.profiles.set_grounded("hr", True)
    assert chat(api, SHAPES["Open WebUI"], "csks@hr")["grounded"] and not chat(api, [("user", "Hi")])["abstained"]
    workspace.profiles.set_grounding(True, None, None)
    assert chat(api, [("user", "Hi")])["abstained"] and not chat(api, [("user", TITLE)])["abstained"]


def test_web_results_are_ranked_with_a_collection_and_take_the_trust_of_their_address(api, workspace):
    workspace.home.change_settings(relevance_floor=0)
    add(workspace, {"ceo.txt": RULES}, trust=0.8)
    api.post("/sources", json={"name": "wiki", "trust": 0.9})
    assert api.patch("/sources/wiki", json={"addresses": ["https://Wiki.example/acme/"]}).json()["trust"] == 0.9
    found = [(RUMOUR, "https://wiki.example/acme/board"), ("Cy runs Acme.", "https://wiki.example/other")]
    results = json.dumps([{"title": "wiki", "link": url, "snippet": text} for text, url in found])
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", **TOOLS[0]}]}
    messages = [{"role": "user", "content": QUESTION}, call, {"role": "tool", "tool_call_id": "1", "content": results}]
    elements = "".join(f'<source id="{n}" name="{url}">{text}</source>' for n, (text, url) in enumerate(found))
    for reply in (
        chat(api, [], "csks@default", messages=messages),
        chat(api, [("user", f"<context>{elements}</context>\n{QUESTION}")], "csks@default"),
        chat(api, [("user", QUESTION)], collection="default", documents=[{"text": t, "url": u} for t, u in found]),
    ):
        passages = reply["passages"]
        assert sorted(one["trust"] for one in passages) == [0.7, 0.8, 0.9]
        assert [one["score"] for one in passages] == sorted((one["score"] for one in passages), reverse=True)


def test_a_callers_passage_keeps_its_document_page_and_fields(api):
    passage = {"text": RULES, "document": "Rules.pdf", "page": 3, "fields": {"version": 2}}
    (found,) = chat(api, [("user", QUESTION)], documents=[passage])["passages"]
    assert {name: found[name] for name in passage} == passage | {"fields": {"version": "2"}}


_MARKUP = [
    "a",
    " ",
    "\n",
    '"',
    ">",
    "<b>",
    "</source>",
    "</context>",
    "<context>",
    '<source src="a.mp4">',
    "[CONTEXT 1]",
]


@given(st.lists(st.sampled_from(_MARKUP)).map("".join), st.sampled_from(["a.md", 'the "new" one.md', "a > b & c.md"]))
def test_markup_in_a_document_or_its_name_stays_in_its_passage(text, name):
    elements = f'<source id="1" name="{name}" resource-type="file">{text}.</source>\n<source id="2">{text}.</source>'
    found = unwrap([f"<context>\n{elements}\n</context>\n\n{QUESTION}"])
    assert found.passages == (Wrapped(f"{text}.".strip(), name, "1"), Wrapped(f"{text}.".strip(), "", "2"))
    assert found.text.strip() == QUESTION


def test_a_prompt_that_anything_llm_has_cut_in_the_middle():
    found = unwrap(
        ["Be brief.\nContext:\n[CONTEXT 0]:\nAda runs\n\n--cut--\n\n[CONTEXT 2]:\nBo left.\n[END CONTEXT 2]\n"]
    )
    assert ([one.text for one in found.passages], found.text) == (["Ada runs\n\n--cut--", "Bo left."], "Be brief.\n\n")


@pytest.mark.parametrize("text", ["What is [CONTEXT 1]?", 'What does <source id="1"> mean in a <context>?', TITLE])
def test_a_mark_without_its_partner_is_text(text):
    assert (unwrap([text]).text, unwrap([text]).passages) == (text, ())


@pytest.mark.parametrize(
    "text",
    [
        "What does `<context>tag</context>` mean?",
        "What does <context>tag</context> mean?",
        "Why does this fail?\n```xml\n<context>\nA bean is set up here.\n</context>\n```",
        'Explain `<context><source id="1">a</source></context>`.',
        "Explain ``[CONTEXT 0]: ` [END CONTEXT 0]``.",
    ],
)
def test_tags_that_the_user_speaks_of_are_text(text):
    assert (unwrap([text]).text, unwrap([text]).passages) == (text, ())
    beside = unwrap([f"<context>Use ```x. `{RUMOUR}</context>\n{text}"])
    assert (beside.text.strip(), len(beside.passages)) == (text, 1)
