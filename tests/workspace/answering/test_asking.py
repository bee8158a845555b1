import csv
import io

import pytest

from csks_core import Passage, TrustCurve, errors
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import SWEEP, Question
from csks_core.workspace.workspace import Workspace
from tests import samples
from tests.using import add, ask


def test_a_reply_is_what_the_library_gives_for_its_passages(workspace, steerer):
    add(workspace, {"a.pdf": samples.pdf("", "Ada runs Acme.")})
    reply = ask(workspace, "Who runs Acme?", alpha=1.5, sweep=True)
    assert [(hit.document, hit.page) for hit in reply.used()] == [("a.pdf", 2)]
    steerer.forget()
    both = steerer.compare("Who runs Acme?", ["Ada runs Acme."], [1.5, *SWEEP], max_new_tokens=8)
    shown = [reply.steered, reply.unsteered, reply.closed_book, *(answer for _, answer in reply.sweep)]
    expected = [both.answers[1.5], both.answers[0], both.closed_book, *(both.answers[alpha] for alpha in SWEEP)]
    assert [answer.text for answer in shown] == [answer.text for answer in expected]
    assert reply.prompt == both.prompt


def test_a_passage_keeps_its_id_and_place_in_the_answer_and_the_history(workspace, steerer):
    add(workspace, {"a.pdf": samples.pdf("Anvils are heavy.", "Ada runs Acme.")})
    document = workspace.documents.named("a.pdf")
    id_ = str(workspace.documents.passages(document.id, user=OWNER)[1].id)
    reply = ask(workspace, "Ada runs Acme")
    for passages in (reply.comparison()["passages"], workspace.history_of(OWNER).latest().record()["passages"]):
        assert (id_, document.id, 2) in [(one["id"], one["document_id"], one["position"]) for one in passages]
    given = reply.used()
    assert id_ in [passage.id for passage in steerer.answer("Who?", given, 1, max_new_tokens=1).passages]
    assert [hit.id for hit in ask(workspace, "Who?", documents=(Passage("Ada.", id="mine"),)).used()] == ["mine"]


def test_many_forum_posts_do_not_crowd_out_the_handbook(workspace):
    add(workspace, {f"{n}.txt": f"Who runs Acme? Bo {n} runs Acme." for n in range(9)}, source="forum", trust=0.2)
    add(workspace, {"a.txt": "The head of Acme is Ada."}, source="handbook", trust=1)
    reply = ask(workspace, "Who runs Acme?", k=2)
    assert ([hit.source for hit in reply.used()], len(reply.used("set aside"))) == (["handbook"], 9)
    assert reply.steered.alpha == 1.5


def test_the_edited_curve_sets_alpha_in_every_process(workspace, settings):
    workspace.profiles.set_curve(TrustCurve(((0, 0), (1, 2))))
    assert ask(Workspace(settings), "Who?", alpha="source", context="Ada.", context_trust=0.25).steered.alpha == 0.5
    workspace.profiles.set_curve(None)
    assert workspace.profiles.curve() == TrustCurve()


def test_with_nothing_relevant_the_answer_is_from_memory_and_says_so(settings):
    workspace = Workspace(settings.changed(relevance_floor=0.99))
    add(workspace, {"a.txt": "Anvils are heavy."})
    reply = ask(workspace, "Who runs the Acme company?")
    assert reply.steered.tokens == reply.closed_book.tokens
    assert "No passage is relevant" in reply.steered.alpha_reason
    assert reply.steered.passage_uses == ("not relevant",)


def test_a_follow_up_keeps_the_steered_answer(workspace):
    first = ask(workspace, "Who?", alpha=2, context="Ada.", method="csks-paper")
    assert first.steered.text != first.unsteered.text
    assert first.steered.text in ask(workspace, "Why?", context="Ada.", history=first.conversation()).prompt


def test_a_stopped_answer_is_logged_as_stopped(workspace):
    replies = workspace.ask(Question("Who?", 1, context="Ada."), OWNER)
    partial = next(reply for reply in replies if reply.steered.text)
    replies.close()
    (entry,) = workspace.history_of(OWNER).find()
    assert (entry.reply.status, entry.reply.steered) == ("stopped", partial.steered)


def test_a_refused_question_is_not_logged(workspace):
    for options in ({}, {"context": " "}, {"context": "Ada.", "alpha": float("nan")}):
        with pytest.raises(errors.CsksError):
            ask(workspace, "Who?", **options)
    assert workspace.history_of(OWNER).find() == []


def test_an_entry_reads_the_same_after_its_document_changes(workspace, settings):
    add(workspace, {"a.txt": "Ada runs Acme."}, source="wiki")
    reply = ask(workspace, "Who runs Acme?", temperature=1.0)
    workspace.documents.set_trust(workspace.documents.named("a.txt").id, 0.1)
    entry = Workspace(settings).history_of(OWNER).latest()
    assert entry.reply.steered == reply.steered and entry.reply.comparison() == reply.comparison()
    assert reply.used()[0].text == "Ada runs Acme."


def test_the_history_is_searched_by_words_and_marks(workspace):
    for text in ("Où est le CAFÉ?", "Is it 100% sure?"):
        ask(workspace, text, context="Ada.")
    entry = workspace.history_of(OWNER).find("café où")[0]
    workspace.history_of(OWNER).mark(entry.id, "unsteered", " Next door ")
    (marked,) = workspace.history_of(OWNER).find("next door")
    assert (marked.id, marked.better, marked.right_answer) == (entry.id, "unsteered", "Next door")
    assert [entry.reply.question.text for entry in workspace.history_of(OWNER).find("0% sure")] == ["Is it 100% sure?"]
    assert workspace.history_of(OWNER).find("o%e") == []


@pytest.mark.parametrize("formula", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", '=HYPERLINK("x","y"),\n=2'])
def test_the_export_keeps_formulas_as_text_and_alpha_as_a_number(workspace, formula):
    ask(workspace, formula, alpha=-1, context="Ada.")
    workspace.history_of(OWNER).mark(workspace.history_of(OWNER).latest().id, None, formula)
    (row,) = csv.DictReader(io.StringIO("".join(workspace.history_of(OWNER).csv_lines()), newline=""))
    assert (row["question"], row["right_answer"], row["alpha"]) == (f"'{formula}", f"'{formula}", "-1.0")
