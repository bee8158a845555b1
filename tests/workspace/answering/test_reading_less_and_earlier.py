from threading import Event

import pytest

from csks_core import CsksError
from csks_core.answering.compression import Compressor
from csks_core.answering.profiles import Profile
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.preparing import Preparer
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.workspace import Workspace
from tests.using import add, ask

ASKED, SAID = "Which port is used?", "The port is 81."
TEXT = " ".join([*(f"The canteen on floor {number} serves soup at noon." for number in range(7)), SAID])


@pytest.fixture
def stocked(settings, monkeypatch):
    monkeypatch.setattr(Compressor, "_score", lambda _, q, own: [9.0 if "port" in one else -9.0 for one in own])
    monkeypatch.setattr("csks_core.answering.compression._WORTH_CUTTING", 0)
    workspace = Workspace(settings.changed(relevance_floor=0))
    add(workspace, {"notes.txt": f"The canteen is shut. {SAID}"})
    workspace.models.steerer().forget()
    return workspace


def is_cut(workspace, **options):
    return "floor 0" not in ask(workspace, ASKED, max_new_tokens=1, **options).prompt


def test_found_passages_are_cut_and_the_reply_has_them_whole(stocked):
    reply = ask(stocked, ASKED, max_new_tokens=1, compress=True)
    shown = next(one for one in reply.steering()["passages"] if one["read"] and SAID in one["text"])
    assert SAID in [shown["text"][start:end] for start, end in shown["read"]] and "canteen" in shown["text"]
    assert stocked.history_of(OWNER).latest().reply.steered == reply.steered


def test_the_request_the_setting_and_an_older_calibration_each_decide(stocked):
    def compresses(**options):
        return stocked.profiles.question(ASKED, **options).compress

    assert not is_cut(stocked, context=TEXT) and is_cut(stocked, context=TEXT, compress=True)
    assert compresses() and not compresses(compress=False) and not compresses(documents=())
    stocked.profiles.apply(Profile(measured_with={"target": "any"}))
    assert not compresses() and compresses(compress=True)
    stocked.profiles.apply(Profile(measured_with={"target": "any"}, compress=True))
    assert compresses()
    stocked.home.change_settings(compress=False)
    assert not compresses()


def test_a_question_that_was_prepared_for_has_nothing_left_to_read_and_is_not_logged(stocked, monkeypatch):
    for question in (Question("A bad one here", k=0), asked := Question(ASKED, method="csks-gated")):
        stocked.prepare(question, OWNER)
        if thread := stocked._preparer.thread:
            thread.join()
    with pytest.raises(CsksError):
        stocked.history_of(OWNER).latest()
    monkeypatch.setattr(stocked.models.steerer()._runner.target.weights, "extend", None)
    assert next(reply for reply in stocked.answer(asked, OWNER) if reply.steered.tokens)


def test_preparing_keeps_the_latest_text_and_gives_way_to_a_real_question():
    done, started, go = [], Event(), Event()

    def work(question, _):
        for step in range(2):
            started.set()
            go.wait()
            done.append((question.text, step))
            yield

    def run(meanwhile):
        for collected in (done, started, go):
            collected.clear()
        preparer.submit(Question("one two three"), OWNER)
        started.wait()
        meanwhile(preparer.thread)

    def typing(thread):
        for text in ("one two three f", "one two three four", "two"):
            preparer.submit(Question(text), OWNER)
        go.set()
        thread.join()

    def asking(thread):
        with preparer.paused():
            typing(thread)

    preparer = Preparer(work)
    run(typing)
    assert [*dict(done)] == ["one two three", "one two three four"] and done[-1][1] == 1
    run(asking)
    assert done == [("one two three", 0)]
