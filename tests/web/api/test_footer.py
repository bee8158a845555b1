from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from csks_core import Answer, Citation, Claim, Passage
from csks_core.web.api.footer import annotations, footer, without_footer
from csks_core.workspace.answering.replies import Question, Reply
from tests.using import add
from tests.web.api.test_chat_apps import QUESTION, RULES, SHAPES, TITLE, chat

MARK = "Checked by CSKS"
TEXT = "Ada runs Acme. Call `export_to_protobuf`. It is in York. It is old."
PASSAGES = (
    Passage(RULES, document="handbook.pdf", page=3, fields={"url": "https://acme.test/handbook"}),
    Passage("Bo runs it.", document="forum.md"),
)
ANSWER = Answer(
    TEXT,
    passages=PASSAGES,
    passage_uses=("used", "used"),
    citations=(
        Citation(start=0, end=14, supported=True, passage=0),
        Citation(start=15, end=41, missing=("export_to_protobuf",)),
        Citation(start=42, end=56, contradicted=True, passage=0, quote="Its plant is in Leeds."),
        Citation(start=57, end=67),
    ),
    disagreement=(Claim(answer="Ada", trust=0.7, passage=0), Claim(answer="Bo", trust=0.7, passage=1)),
    low_trust=True,
)


def reply(**changes):
    return Reply(Question(QUESTION), steered=replace(ANSWER, **changes))


def test_it_lists_the_sources_and_then_the_warnings():
    assert footer(reply()).splitlines()[3:] == [
        f"*{MARK}*",
        "",
        "1. `handbook.pdf, page 3` <https://acme.test/handbook>",
        "",
        "- Not in your documents: `export_to_protobuf`",
        "- No passage supports: `It is old.`",
        "- `handbook.pdf, page 3` says otherwise: `Its plant is in Leeds.`",
        "- The documents disagree: `handbook.pdf, page 3` says `Ada`; `forum.md` says `Bo`",
        "- From a low-trust source.",
    ]
    assert without_footer(TEXT + footer(reply())) == TEXT and not footer(reply(abstained=True))
    assert [one["url_citation"] for one in annotations(reply())] == [
        {"start_index": 0, "end_index": 14, "url": "https://acme.test/handbook", "title": "handbook.pdf, page 3"}
    ]


@pytest.mark.parametrize("text", [TEXT, f"{TEXT}\n```python\ncut("])
def test_a_documents_text_stays_text_and_cut_code_is_closed(text):
    name = "` ![a](https://b.test/c.png)\n\n<img src=x> **b** `"
    passages = tuple(replace(one, document=name, fields={"url": "javascript:alert(1)"}) for one in PASSAGES)
    html = MarkdownIt().render(text + footer(reply(text=text, passages=passages)))
    assert f"<em>{MARK}</em>" in html and not any(tag in html for tag in ("<img", "<a ", "<strong"))


@pytest.mark.parametrize("stream", [False, True])
def test_only_a_chat_app_that_has_passages_gets_it(api, workspace, stream):
    add(workspace, {"ceo.txt": RULES})
    workspace.home.change_settings(relevance_floor=1)
    asked = [("user", QUESTION)]
    assert chat(api, asked, "csks@default", stream=stream, temperature=0)["text"].endswith("from the model's memory.")
    for said, model, fields in (
        (asked, "csks", {}),
        (asked, "csks:plain@default", {}),
        (asked, "csks@default", {"alpha": 1}),
        (asked, "csks@default", {"response_format": {"type": "json_object"}}),
        ([("user", TITLE)], "csks@default", {}),
    ):
        assert MARK not in chat(api, said, model, stream=stream, **fields)["text"]


def test_the_model_never_reads_an_earlier_one(api):
    def prompt_tokens(earlier):
        return chat(api, [*SHAPES["AnythingLLM"], ("assistant", earlier), ("user", "Where?")])["usage"]["prompt_tokens"]

    assert prompt_tokens(TEXT + footer(reply())) == prompt_tokens(TEXT)
