"""Citations and grounding, from a collection to the history, the command and the page's HTML."""

from dataclasses import replace

import pytest
from lxml import html

from csks_core import CsksError, Passage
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
    assert reply.citation_lines()[1] == "Bo has 40 dogs. → unsupported: no passage has “Bo”, “40”"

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
    assert "old.txt" not in [hit.document for hit in retrieving.retrieve(question, scripted.search_of(OWNER))]
    assert retrieving.retrieve(replace(question, grounded=True), scripted.search_of(OWNER))[0].document == "old.txt"
    assert [hit.document for hit in ask(scripted, question.text, k=1, grounded=True).used()] == ["old.txt"]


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


def test_a_grounded_question_that_names_a_row_reads_that_and_not_its_table(scripted):
    add(
        scripted,
        {"a.md": "# Sales\n\n| Product | Sold | Price |\n|---|---|---|\n| Water | 90 | 11 |\n| Milk | 80 | 13 |"},
    )

    def reads_the_table(text, grounded):
        return any(
            "|" in hit.text for hit in retrieving.retrieve(Question(text, grounded=grounded), scripted.search_of(OWNER))
        )

    assert reads_the_table("What is the price of water?", False) and reads_the_table("Which sold most?", True)
    assert not reads_the_table("What is the price of water?", True)
