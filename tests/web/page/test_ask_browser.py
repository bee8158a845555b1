"""The Ask, History and API tabs keep a user's work and tell the truth about it. Tiny models, in Chromium."""

import csv
import re
from contextlib import ExitStack
from dataclasses import replace
from threading import Event

import gradio as gr
import httpx2
import pytest
from playwright.sync_api import expect

from csks_core.answering.profiles import Profile
from csks_core.settings import Settings
from csks_core.web.page.app import build_page
from csks_core.web.page.views import snippets
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.workspace import Workspace
from tests.mocks import mock_server
from tests.servers import free_port
from tests.using import add, ask, files, serving
from tests.web.browser import App, chromium

pytestmark = pytest.mark.full

PASSWORD = "correct horse"
MARKUP = "<img src=x onerror=alert(1)> ${7*7} {{7*7}} <|im_end|>"


class Server:
    """It keeps its address when it is started again."""

    def __init__(self):
        self.port, self.stop = free_port(), (running := ExitStack()).close
        self.url, self._running = f"http://127.0.0.1:{self.port}", running

    def start(self, settings):
        self._running.enter_context(serving(settings, port=self.port))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_models, tiny_encoders):
    own = {"home": tmp_path_factory.mktemp("asking") / "home", "relevance_floor": 0, "backend": "onnx"}
    workspace = Workspace(Settings.load(**own, **tiny_models(), **tiny_encoders))
    for name in ("ada", "bo"):
        workspace.accounts.add(name, PASSWORD)
    add(workspace, {"handbook.txt": "Ada runs Acme."}, collection="firm", source="handbook", trust=0.9)
    add(workspace, {"post.txt": "They say that Bo has the top job."}, collection="firm", source="forum", trust=0.2)
    return workspace


@pytest.fixture(scope="module")
def server(workspace):
    server = Server()
    server.start(workspace.settings)
    yield server
    server.stop()


@pytest.fixture(scope="module")
def _page(server):
    """Loading it takes longer than most tests, so they share it, as one user's day would."""
    with chromium() as browser:
        yield App(browser, server.url, ("ada", PASSWORD), timezone_id="Asia/Tokyo", locale="en-GB")


@pytest.fixture
def app(_page, server):
    _page.tab("Ask")
    _page.open("Prompt and decoding")
    _page.field("Answer length, in tokens").fill("6")
    yield _page
    assert [
        url for url in _page.requests if not url.startswith((server.url, "data:", "blob:")) or url[-2:] == "/x"
    ] == []
    assert _page.errors == []


def test_what_is_being_typed_is_prepared_for_with_the_forms_settings(app, workspace, monkeypatch):
    app.open("Read from")
    app.choose("Collection", "firm")
    app.page.get_by_label("Read whole passages").check()
    with app.page.expect_response(lambda own: "/run/predict" in own.url and "runs " in own.request.post_data) as sent:
        app.field("Question").press_sequentially("Who really runs ")
    call, prepared = sent.value.request.post_data_json, []
    monkeypatch.setattr(workspace, "prepare", lambda question, _: prepared.append(question))
    event = build_page(workspace).fns[call["fn_index"]]  # The server's own workspace is out of a test's sight.
    event.fn(dict(zip(event.inputs, call["data"], strict=True)), gr.Request(user=workspace.accounts.get("ada")))
    (question,) = prepared
    assert sent.value.ok and (question.text, question.collection, question.compress) == (
        "Who really runs ",
        "firm",
        False,
    )
    app.page.get_by_label("Read whole passages").uncheck()


def asked(app):
    return app.page.locator("#answers .reply[data-status=finished] .asked")


def dial(app):
    return app.page.get_by_label("number input for α")


def test_the_dial_changes_only_alpha_and_says_which_question_it_acts_on(app, workspace):
    app.open("Read from")
    app.choose("Collection", "firm")
    app.ask("Who runs Acme?")
    unsteered = app.reply(1.33).locator(".unsteered .text").text_content()
    app.field("System prompt").fill("This is for the next question.")
    app.slide("α", -1)
    expect(app.reply(-1).locator(".unsteered .text")).to_have_text(unsteered)
    expect(app.page.locator("#passages .faded")).to_contain_text(re.compile("post.txt.*set aside"))
    expect(app.reply(-1)).not_to_contain_text("passages differ")

    app.slide("α", 5)
    expect(app.page.get_by_text("“α” cannot be 5. Give a number from -2 up to 2.")).to_be_visible()
    expect(dial(app)).to_have_value("-1")

    app.field("Question").fill("Who is the boss?")
    expect(app.page.locator("#acts-on")).to_contain_text("for your new question")
    before = len(workspace.history_of(OWNER).find())
    app.slide("α", 2)
    expect(asked(app)).to_have_text("Who runs Acme?")
    app.press("Ask")
    expect(app.reply(2).locator(".asked")).to_have_text("Who is the boss?")
    expect(app.page.locator("#acts-on")).to_contain_text("the question below")
    assert len(workspace.history_of(OWNER).find()) == before + 1

    app.page.get_by_label("Automatic").check()
    expect(app.page.locator("#answers")).to_contain_text("The passages differ from last time (1 left out)")
    dial(app).focus()
    app.page.keyboard.press("Tab")
    expect(app.page.get_by_label("range slider for α")).to_be_focused()
    app.choose("Follow-up", " ")  # Its refusal shows that the server has handled all that came before.
    expect(app.page.locator("#problem")).to_contain_text("The question is empty")
    expect(app.page.get_by_label("Automatic")).to_be_checked()


def test_neither_an_error_nor_a_sample_takes_the_users_work(app, workspace):
    app.paste(f"The motto is {MARKUP}")
    app.ask(f"What is the motto? {MARKUP}")
    expect(asked(app)).to_contain_text(MARKUP)
    expect(app.page.locator("#passages")).to_contain_text(MARKUP)
    app.choose("Follow-up", "")
    expect(app.page.locator("#problem")).to_contain_text("The question is empty")
    app.choose("Follow-up", long := "word " * 2000)  # It is refused only once it has been counted.
    expect(app.page.locator("#problem")).to_contain_text("tokens")
    expect(app.field("Follow-up")).to_have_value(long)
    expect(asked(app)).to_contain_text("What is the motto?")
    app.field("Follow-up").fill("Why?")
    app.press("Send")
    expect(asked(app)).to_have_text("Why?")
    expect(app.page.locator("#problem")).to_be_hidden()

    app.press("The model believes a bad one")
    expect(app.reply(-1.5).locator(".asked")).to_have_text("Who wrote Hamlet?")
    app.press("Close it")
    expect(app.reply(1).locator(".turn")).to_contain_text("What is the motto?")
    expect(app.page.get_by_label("Automatic")).to_be_checked()

    app.press("The model believes a bad one")
    app.reply(-1.5)
    app.slide("α", 0.5)
    expect(app.reply(0.5).locator(".asked")).to_have_text("Who wrote Hamlet?")
    app.ask("Whose motto is it?")
    expect(asked(app)).to_have_text("Whose motto is it?")
    own = workspace.history_of(OWNER).find()[0].reply.question
    assert (own.alpha, own.context, own.context_trust) == ("auto", f"The motto is {MARKUP}", 0.7)


def test_the_history_keeps_its_chosen_entry_and_exports_what_it_says(app, workspace):
    options = {"collection": "firm", "max_new_tokens": 4}
    ask(workspace, "谁经营这家公司" * 18, **options)
    ask(workspace, f"=Who leads? {MARKUP}", history=(("What is Acme?", "A firm."),), sweep=True, **options)
    ada = workspace.accounts.get("ada")
    reply = workspace.history_of(OWNER).find()[0].reply
    workspace.history_of(ada).log(
        replace(reply, steered=replace(reply.steered, read=(((0, 3),), *reply.steered.read[1:])))
    )
    entry = workspace.history_of(OWNER).find()[0]
    app.tab("History")
    expect(app.page.locator("#entry")).to_contain_text("Every question is kept here")
    expect(app.page.locator("#history")).to_contain_text("谁经营这家公司谁经营")
    app.page.locator("#history").get_by_text(MARKUP).first.click()
    in_tokyo = f"{(entry.asked_at.hour + 9) % 24}:{entry.asked_at.minute:02}"
    expect(app.page.locator("#entry local-time")).to_contain_text(re.compile(f"{in_tokyo} (GMT\\+9|JST)"))
    expect(app.page.locator(".entry-heading")).to_contain_text("ada")
    expect(app.page.locator(".of-entry .left-out")).to_have_text(["runs Acme."])
    assert "compress=True" in snippets.python(entry.reply) and "compress" not in snippets.python(reply)

    app.slide("Another α", -2)
    app.press("Ask again")
    expect(app.reply(-2).locator(".turn")).to_contain_text("A firm.")
    expect(app.reply(-2)).to_contain_text("Other parts of the passages were read last time")
    expect(app.page.locator("#passages .faded")).to_contain_text("set aside")
    app.tab("History")
    expect(app.page.locator("#history li").first).to_contain_text("α = −2")
    expect(app.page.locator("#history [aria-current]")).to_have_attribute("data-subject", str(entry.id))
    app.field("Or the right answer").fill("=Ada")
    app.press("Save the mark")
    expect(app.page.locator("#history [aria-current]")).to_contain_text("Right answer")

    def exported(link):
        with app.page.expect_download() as download:
            app.page.get_by_role("link", name=link).click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    app.field("Find").fill("=ada leads")
    (row,) = exported("Export these matches")
    assert len(exported("Export all to CSV")) == len(workspace.history_of(OWNER).find()) > 1
    expected = {"right_answer": "'=Ada", "status": "finished", "earlier_turns": "Q: What is Acme?\nA: A firm."}
    expected |= {"documents": "handbook.txt", "sources": "handbook", "trusts": "0.9"}
    assert row.items() >= expected.items() and len(row["sweep"].splitlines()) == 5 and "Bo" in row["set_aside"]
    app.press("Delete")
    expect(app.page.get_by_text("None match.")).to_be_visible()
    expect(app.page.get_by_role("button", name="Ask again")).to_be_hidden()


def test_a_double_click_and_an_upload_leave_a_conversation_as_it_was(app, workspace, tmp_path):
    history = workspace.history_of(OWNER)
    app.paste("Maud keeps the bell.")
    app.ask("Who keeps the bell?")
    expect(asked(app)).to_have_text("Who keeps the bell?")
    app.upload("Upload documents", [file.path for file in files(tmp_path, {"bell.txt": "A new bell."})])
    expect(app.page.get_by_text("Your questions still read the pasted text.")).to_be_visible()
    app.field("Follow-up").fill("Which bell?")
    app.page.get_by_role("button", name="Send", exact=True).dblclick(delay=150)
    expect(asked(app)).to_have_text("Which bell?")
    (entry,) = history.find("which bell")
    assert entry.reply.question.context == "Maud keeps the bell."


def test_the_monitor_opens_a_wrong_answer_whose_row_stays_still_and_whose_mark_comes_off(app, workspace):
    history = workspace.history_of(OWNER)
    entry = ask(workspace, "Who oils the hinge?", context="Maud.", max_new_tokens=2).history_id
    history.mark(entry, None, "", True)
    app.tab("Monitor")
    app.press("Who oils the hinge?")
    expect(app.page.locator("#entry")).to_contain_text("Who oils the hinge?")
    app.field("Find").fill("")
    expect(first := app.page.locator("#history li").first).to_contain_text("hinge")
    first.hover()
    ask(workspace, "Who paints the gate?", context="Bo.", max_new_tokens=2)
    app.page.wait_for_timeout(2500)  # Nothing is to happen, so there is nothing else to wait for.
    assert "hinge" in first.text_content()
    app.page.get_by_label("The steered answer is wrong").uncheck()
    app.press("Save the mark")
    expect(app.page.locator(".toast-body", has_text="Saved.")).to_be_visible()
    expect(first).to_contain_text("gate")
    assert not history.get(entry).wrong


def test_a_double_click_makes_one_key_which_can_be_copied(app, workspace, server):
    app.tab("API")
    app.field("What it is for").fill("w" * 100)
    app.page.get_by_role("button", name="Make a key").dblclick(delay=150)
    app.press("Copy the key")
    app.press("Done")
    app.field("What it is for").press("ControlOrMeta+v")
    headers = {"Authorization": f"Bearer {app.field('What it is for').input_value()}"}
    assert (
        httpx2.get(f"{server.url}/v1/models", headers=headers).is_success and len(workspace.keys.visible_to(OWNER)) == 1
    )
    expect(app.page.get_by_role("button", name="Revoke")).to_be_in_viewport(ratio=1)
    app.press("Revoke")
    expect(app.page.locator("#keys table")).to_be_hidden()
    assert httpx2.get(f"{server.url}/v1/models", headers=headers).status_code == 401


def test_the_conversation_carries_on_over_a_restart_with_a_remote_target(app, workspace, server, tmp_path):
    """It leaves the server with that target, so no later test may ask a question."""
    answering, status = Event(), 200

    def chat(path, body, headers):
        answering.wait(120)
        told = {"content": [{"token": "Maud", "logprob": 0.0}]} if body.get("logprobs") else None
        said = {"choices": [{"message": {"content": "Maud keeps it."}, "logprobs": told}]}
        return status, said if status == 200 else {"error": {"message": "The quota is spent."}}

    app.paste("Maud keeps the light.")
    app.ask("Who keeps the light?")
    app.reply(1)
    app.choose("Follow-up", "Since when?")
    expect(asked(app)).to_have_text("Since when?")
    app.field("Follow-up").fill("And bef")
    app.tab("History")
    server.stop()
    expect(app.page.locator("body.disconnected")).to_be_attached()
    answering.set()
    with mock_server(chat) as url:
        with app.page.expect_event("load", timeout=300_000):
            server.start(workspace.settings.changed(target=f"{url}/v1", target_api="chat", target_model="gpt"))
        expect(app.page.get_by_role("tab", name="History")).to_have_attribute("aria-selected", "true")
        app.tab("Ask")
        expect(app.field("Follow-up")).to_have_value("And bef")
        expect(asked(app)).to_have_text("Since when?")
        expect(app.page.get_by_text("Read from: pasted text")).to_be_visible()
        app.slide("α", 2)
        assert app.steered(2) == "Maud keeps it."
        expect(app.reply(2)).to_contain_text(re.compile("Who keeps the light.*whole answers.*other models", re.S))

        answering.clear()
        app.ask("Who lights it?")
        expect(app.page.locator("#answers .unsteered")).to_contain_text("Waits for the steered answer.")
        app.upload("Upload documents", [file.path for file in files(tmp_path, {"new.txt": "A new lamp."})])
        expect(app.page.locator("#quick-report")).to_contain_text("added")
        with app.page.expect_response(re.compile("/run/predict")):
            app.press("Stop")
        answering.set()
        app.reply(2, "stopped")

        status = 400
        app.open("Read from")
        app.page.get_by_label("Pasted text").check()
        app.ask("Who paid for it?")
        expect(app.page.locator("#problem")).to_contain_text("The quota is spent.")
        expect(app.reply(2, "stopped").locator(".asked")).to_have_text("Who lights it?")
        expect(app.page.locator("#stop")).to_be_hidden()


def test_an_ended_sign_in_keeps_the_page_for_its_user_and_for_no_other(app, workspace):
    """It is the last, since it ends signed out."""

    def sign_in(name):
        app.field("Name").fill(name)
        app.choose("Password", PASSWORD)
        expect(app.page.locator(".masthead")).to_contain_text(name)

    def end_it():
        (cookie,) = app.page.context.cookies()
        workspace.accounts.sign_out(cookie["value"])
        expect(app.page.get_by_text("Your sign-in has ended.")).to_be_visible()

    app.field("Question").fill("Half a ques")
    try:
        workspace.profiles.apply(Profile(system="Be brief.", grounded=True))
        expect(app.field("System prompt")).to_have_value("Be brief.")
        expect(app.page.get_by_text("Grounding: off for this answer, on for the next")).to_be_visible()
        app.field("System prompt").fill("Be kind.")
        end_it()
        sign_in("ada")
        expect(app.field("Question")).to_have_value("Half a ques")
        app.open("Prompt and decoding")
        expect(app.field("System prompt")).to_have_value("Be kind.")
    finally:
        workspace.profiles.apply(Profile())
    end_it()
    sign_in("bo")
    app.page.wait_for_function("csksDrafts.kept?.account === 'bo'")
    expect(app.field("Question")).to_be_empty()
    app.field("Question").fill("Private")
    (background := app.page.context.new_page()).goto(app.page.url)
    expect(background.locator(".masthead")).to_contain_text("bo")
    app.press("Sign out")
    expect(app.page.get_by_text("You are signed out.")).to_be_visible()
    expect(background.get_by_text("You are signed out.")).to_be_visible()
    assert app.page.evaluate("sessionStorage.length") == 0
    assert app.page.request.post(app.page.url.replace("sign-in", "sign-out")).url.endswith("signing-out")
