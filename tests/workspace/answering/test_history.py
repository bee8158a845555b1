"""What the history keeps, finds, marks and erases."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from csks_core.settings import Settings
from csks_core.verifying.findings import Citation, Claim
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.history import NOT_LOGGED
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.runs.calibrations import Asking, Spec
from csks_core.workspace.workspace import Workspace
from storage.errors import StorageError
from tests.using import add, ask

SECRET = "The vault opens with zebra crossing."


@pytest.fixture
def workspace(settings):
    return Workspace(settings.changed(relevance_floor=0))


def on_disk(workspace):
    return b"".join(path.read_bytes() for path in workspace.home.folder.glob("csks.db*"))


def test_a_removed_documents_text_leaves_the_history_its_export_and_the_disk(workspace):
    add(workspace, {"vault.txt": SECRET, "plant.txt": "The plant is in Leeds."})
    history, reply = workspace.history_of(OWNER), ask(workspace, "What opens the vault?")
    place = next(n for n, one in enumerate(reply.steered.passages) if one.text == SECRET)
    quote = {"passage": place, "document": "vault.txt", "quote": SECRET[4:], "quote_start": 4, "quote_end": len(SECRET)}
    cited = {
        "citations": (Citation(start=0, end=1, **quote),),
        "disagreement": (Claim(answer="zebra", trust=1, **quote),),
    }
    history.log(reply := replace(reply, steered=replace(reply.steered, **cited)))
    assert "zebra" in "".join(history.csv_lines())
    workspace.documents.remove(workspace.documents.named("vault.txt").id, OWNER)
    assert b"zebra" not in on_disk(workspace)
    history.log(replace(reply, history_id=None))  # as one that was being written meanwhile
    exported = "".join(history.csv_lines())
    assert "zebra" not in exported + repr(history.find()) and "The plant is in Leeds." in exported
    assert [one.reply.steered.passages[place].remarks() for one in history.find()] == [
        ["deleted with its document"]
    ] * 2


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_so_it_does_in_an_older_releases_entries_which_are_found_by_a_files_name(release, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "releases" / release / "home.zip", tmp_path)
    workspace = Workspace(Settings.load(home=tmp_path))
    entries = workspace.history_of(OWNER).find("handbook.md")
    assert "plant is in Leeds" in entries[-1].reply.prompt
    workspace.documents.remove(workspace.documents.named("handbook.md").id, OWNER)
    left = workspace.history_of(OWNER).get(entries[-1].id).reply
    assert left.used()[0].removed and "plant is in Leeds" not in repr(left.steered.passages) + left.prompt


def test_an_answer_is_in_the_history_while_it_is_written_and_is_given_even_if_it_cannot_be(workspace, monkeypatch):
    history, replies = (
        workspace.history_of(OWNER),
        workspace.ask(Question("Who?", context="Ada.", max_new_tokens=8), OWNER),
    )
    next(reply for reply in replies if reply.steered.text)
    assert [(one.reply.question.text, one.reply.status) for one in history.find()] == [("Who?", "stopped")]
    *_, last = replies
    assert [(one.id, one.reply.steered) for one in history.find()] == [(last.history_id, last.steered)]

    @contextmanager
    def full():
        raise StorageError("The disk is full.")
        yield

    monkeypatch.setattr(workspace.home.database, "writing", full)
    unlogged = ask(workspace, "Who?", context="Ada.")
    assert (unlogged.steered.text, unlogged.history_id, unlogged.notes[-1]) == (last.steered.text, None, NOT_LOGGED)


def test_a_mark_goes_by_whole_words_and_a_follow_up_keeps_its_conversation(workspace):
    history, turns = workspace.history_of(OWNER), (("Tell me of the Kestrel.", "It is a kettle."),)
    reply = ask(workspace, "And its warranty?", context="Eight months.", history=turns)
    history.log(replace(reply, steered=replace(reply.steered, text="It is 18 months.")))
    for right, wrong in (("18 Months", False), ("8 months", True)):
        history.mark(reply.history_id, None, right)
        assert history.get(reply.history_id).wrong == wrong
    assert len(history.find("kestrel kettle")) == 1 and reply.models in "".join(history.csv_lines())
    run = workspace.calibrations.start(workspace.datasets.add_marked(history.marked()), Asking(), {})
    assert workspace.jobs.spec(run, Spec).cases[0].question.history == turns


def test_the_command_deletes_entries(csks, workspace):
    first, *_ = (ask(workspace, f"Who is {name}?", context="Ada.").history_id for name in ("Ada", "Bo", "Zebra"))
    assert "Say which" in csks("history", "delete", status=1)
    for arguments in ([str(first)], ["--words", "zebra"], ["--all"]):
        assert csks("history", "delete", *arguments) == "Entries deleted: 1.\n"
    assert b"Zebra" not in on_disk(workspace)
