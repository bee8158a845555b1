"""Citations and grounding, from a collection to the history, the command and the page's HTML."""

import pytest
from lxml import html

from csks_core import CsksError, Passage
from csks_core.settings import DEFAULT_JUDGE, Settings
from csks_core.web.page.views import replies
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import retrieving
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.workspace import Workspace
from tests.scripted import scripted_steerer
from tests.using import add, ask

ASKED, SAID = "Who runs Acme?", "Ada <b>runs</b> Acme. Bo has 40 dogs."


@pytest.fixture
def scripted(settings, tiny_models, monkeypatch):
    steerer = scripted_steerer(monkeypatch, tiny_models(), lambda _: {SAID: 12}, SAID, SAID)
    return Workspace(settings.changed(backend=steerer.backend, relevance_floor=0))


def test_a_citation_counts_among_the_replys_passages_and_is_kept_and_drawn(scripted):
    cited = Passage("😀 Old news. Ada <b>runs</b> Acme.", 0.9, id="own", document="a.pdf", page=2)
    reply = ask(scripted, ASKED, documents=(Passage("Cy.", 0.1), Passage(" "), cited), max_new_tokens=64)
    assert scripted.history_of(OWNER).latest().reply.steered == reply.steered
    shown = reply.comparison()
    (first, second), (passage,) = shown["citations"], shown["passages"]
    assert (first["passage"], first["id"], first["document"], first["page"]) == (0, "own", "a.pdf", 2)
    assert passage["text"][first["quote_start"] : first["quote_end"]] == first["quote"] == "Ada <b>runs</b> Acme."
    assert shown["unsteered_citations"] == [first, second] and not second["supported"]
    assert reply.citation_lines()[1] == "Bo has 40 dogs. → unsupported: no passage has “40”"

    page = html.fromstring(replies.answers(reply) + replies.passages(reply))
    steered = page.find_class("steered")[0].find_class("text")[0]
    assert steered.text_content() == SAID and steered.find_class("unsupported")[0].text == "Bo has 40 dogs."
    (mark,) = steered.find_class("cite")
    assert page.xpath(f"//span[@data-at={mark.get('data-start')}]")[0].text == first["quote"]


def test_a_declined_reply_shows_the_nearest_passages(scripted):
    reply = ask(scripted, ASKED, context="Acme makes kettles.", grounded=True)
    shown = reply.steering()
    assert shown["abstained"] and [one["text"] for one in shown["nearest"]] == ["Acme makes kettles."]
    assert "Nearest passages" in replies.passages(reply)


def test_a_named_version_is_found_though_a_more_trusted_copy_would_hide_it(scripted):
    add(scripted, {"new.txt": "Ada runs Acme.", "more.txt": "Acme runs."}, trust=1.0, fields=(("version", "2.0"),))
    add(scripted, {"old.txt": "Ada runs Acme."}, source="archive", trust=0.3, fields=(("version", "0.19"),))
    question = Question(f"I am on 0.19. {ASKED}", k=1)
    assert retrieving.retrieve(question, scripted.search_of(OWNER))[0].document == "old.txt"
    for grounded in (False, True):
        assert [hit.document for hit in ask(scripted, question.text, k=1, grounded=grounded).used()] == ["old.txt"]


def test_a_question_comes_before_its_collection_and_that_before_the_profile(csks, workspace):
    def grounded(**given):
        return workspace.profiles.question(ASKED, **given).grounded

    csks("grounding", "on", "--collection", "Manuals")
    assert (grounded(), grounded(collection="manuals")) == (False, True)
    assert not grounded(collection="manuals", grounded=False) and not grounded(collection="manuals", context="Ada.")
    csks("grounding", "off", "--collection", "manuals")
    assert csks("grounding", "on", "--decline", "Ask HR.", "--json")["collections"] == {"manuals": False}
    assert (grounded(), grounded(collection="manuals")) == (True, False)
    csks("grounding", "profile", "--collection", "manuals")
    assert grounded(collection="manuals")
    asked = ("ask", ASKED, "--context", "Kettles.", "--max-new-tokens", "2")
    assert "Ask HR." in csks(*asked) and not csks(*asked, "--no-grounded", "--json")["abstained"]
    with pytest.raises(CsksError, match="from 0 to 1"):
        workspace.profiles.set_grounding(None, None, 50)


def test_the_command_checks_an_answer_by_a_collection_or_by_given_passages(csks, monkeypatch):
    monkeypatch.setenv("CSKS_RELEVANCE_FLOOR", "0")
    monkeypatch.setenv("CSKS_TARGET", "no/such-model")
    csks("ingest", "docs/ceo.txt")
    found = csks("check", ASKED, SAID, "--json")
    assert [(one["document"], one["missing"]) for one in found["citations"]] == [("ceo.txt", []), ("", ["40"])]
    assert found["passages"][found["citations"][0]["passage"]]["text"].endswith("Ada runs Acme.")
    assert "no passage has “40”" in csks("check", ASKED, SAID, "--context", "Ada runs Acme.", "--context", "Dogs bark.")
    assert "without --collection" in csks("check", ASKED, SAID, "--context", "A.", "--collection", "b", status=1)
    assert "The answer is empty" in csks("check", ASKED, " ", status=1)


@pytest.mark.full
def test_a_contradiction_is_drawn_apart_from_a_lack_of_support(settings):
    workspace = Workspace(settings.changed(judge=DEFAULT_JUDGE, cache=Settings.load().cache))
    question, said = Question(ASKED, context="Ada runs Acme."), "Ada runs Acme. Ada does not run Acme. It rains in May."
    *_, reply = workspace.check(question, said, OWNER)
    page = html.fromstring(replies.answers(reply)).find_class("steered")[0]
    assert [mark.get("data-label") for mark in page.xpath(".//*[@data-label]")] == [
        "1",
        "contradicted by 1",
        "unsupported",
    ]
    assert reply.citation_lines()[1] == "Ada does not run Acme. → contradicted by [pasted context] “Ada runs Acme.”"
