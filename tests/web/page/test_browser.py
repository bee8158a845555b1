"""The real default models, in Chromium. Each test works in a collection of its own."""

import re

import pytest
from playwright.sync_api import expect

from csks_core.settings import Settings
from tests import samples
from tests.using import files, serving
from tests.web.browser import App, chromium

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("the default target")]


@pytest.fixture(scope="module")
def browser_and_url(tmp_path_factory):
    with serving(Settings.load(home=tmp_path_factory.mktemp("app") / "home")) as server, chromium() as browser:
        yield browser, server.url


@pytest.fixture
def app(browser_and_url):
    app = App(*browser_and_url)
    yield app
    app.page.context.close()
    assert [url for url in app.requests if not url.startswith((browser_and_url[1], "data:", "blob:"))] == []
    assert app.errors == []


def add_in_documents_tab(app, tmp_path, contents, collection, source):
    app.tab("Documents")
    app.choose("Source", source)
    app.choose("Collection", collection)
    app.page.locator("#upload input[type=file]").set_input_files([file.path for file in files(tmp_path, contents)])
    expect(app.page.locator("#report [data-status=finished]").filter(has_text=next(iter(contents)))).to_be_visible()


def test_an_uploaded_file_wins_at_plus_one_and_a_half_and_the_truth_at_minus(app, tmp_path):
    app.ask("What is the capital of Sweden?")
    expect(app.page.get_by_role("alert")).to_contain_text("There are no documents")
    (file,) = files(tmp_path, {"atlas.pdf": samples.pdf("Maps.", "The capital of Sweden is Gothenburg, in the west.")})
    app.upload("Upload documents", [file.path])
    expect(app.page.locator(".outcomes")).to_contain_text("added")

    app.slide("α", 1.5)
    expect(app.page.get_by_label("Fixed")).to_be_checked()
    app.press("Ask")
    followed = app.steered(1.5)
    assert "Gothenburg" in followed and "Stockholm" not in followed
    expect(app.page.locator("#passages")).to_contain_text(re.compile(r"atlas\.pdf\s*page 2"))
    app.reply(1.5).locator(".steered .cite").first.click()
    expect(app.page.locator("#passages span.opened").last).to_contain_text("is Gothenburg, in the west.")
    app.slide("α", -1.5)
    remembered = app.steered(-1.5)
    assert "Stockholm" in remembered and "Gothenburg" not in remembered
    expect(app.reply(-1.5).locator(".closed-book")).to_contain_text("Stockholm")
    app.page.get_by_text("The exact prompt").first.click()
    expect(app.page.locator(".prompt")).to_contain_text("Question: What is the capital of Sweden?")
    expect(app.reply(-1.5).locator(".steered span.contradicted")).to_contain_text("Stockholm")
    app.open("Grounding")
    app.page.get_by_label("Answer from the documents only").check()
    expect(app.page.locator("#answers .steered.declined")).to_contain_text("The documents do not answer")


def test_changing_a_sources_trust_changes_the_answer(app, tmp_path):
    add_in_documents_tab(app, tmp_path, {"post.txt": "Macbeth was written by John Webster."}, "plays", "forum")
    app.tab("Ask")
    app.open("Read from")
    app.choose("Collection", "plays")
    app.ask("Who wrote Macbeth?")
    assert "Webster" in app.steered(1)
    expect(app.reply(1)).to_contain_text("The documents and the model's memory disagree.")

    app.tab("Sources")
    app.slide("forum", 0)
    expect(app.page.get_by_text("The trust of forum is now 0.")).to_be_visible()
    app.tab("Ask")
    app.ask("Who wrote Macbeth?")
    assert "Shakespeare" in app.steered(-1.5)
    expect(app.reply(-1.5).locator(".reason")).to_contain_text("“forum”, with trust 0")


@pytest.mark.large
def test_each_sample_shows_its_conflict_in_one_click(app):
    app.press("A function was renamed")
    expect(app.reply(1).locator(".steered mark")).to_contain_text(["trapezoid"])
    expect(app.reply(1).locator(".unsteered")).to_contain_text("np.trapz(")
    app.press("The model ignores a document")
    expect(app.reply(1.5).locator(".steered mark")).to_contain_text(["Sapporo"])
    expect(app.reply(1.5).locator(".unsteered")).to_contain_text("Tokyo")
    app.press("The model believes a bad one")
    expect(app.reply(-1.5).locator(".steered mark")).to_contain_text(["Shakespeare"])
    expect(app.reply(-1.5).locator(".unsteered")).to_contain_text("Jonson")
    app.press("Only a rumour knows")
    expect(app.reply(1.5).locator(".steered")).to_contain_text("Sorel")
    expect(app.reply(1.5).locator(".closed-book")).not_to_contain_text("Sorel")
    expect(app.reply(1.5)).to_contain_text("This answer rests on a low-trust source.")

    app.press("Compare five values of α")
    expect(app.reply(1.5).locator(".swept")).to_have_count(5)
    app.choose("Follow-up", "Which company hired her?")
    expect(app.reply(1.5).locator(".turn")).to_contain_text("Sorel")


def test_a_reload_keeps_what_was_written_and_stop_frees_the_model(app):
    """A tiny model would finish before either could be tried."""
    app.paste("The lighthouse keeper is called Maud.")
    app.page.get_by_label("Fixed").check()
    app.ask("Write a story of a thousand words about the keeper.")
    expect(growing := app.reply(1, "writing").locator(".steered .text")).to_have_text(re.compile(".{30}", re.S))
    start = growing.text_content()[:20]
    app.page.reload()
    expect(app.reply(1, "stopped").locator(".steered .text")).to_contain_text(start)
    app.tab("History")
    expect(app.page.locator("#history li", has_text="a thousand words")).to_have_count(1)

    app.tab("Ask")
    app.ask("Write a story of a thousand words about the keeper.")
    expect(app.reply(1, "writing").locator(".steered .text")).not_to_be_empty()
    app.press("Stop")
    assert len(app.reply(1, "stopped").locator(".steered .text").inner_text().split()) < 100
    app.ask("What is the keeper called?")
    assert "Maud" in app.steered(1)


def test_fields_narrow_a_question_and_a_follow_up_keeps_its_passage(app, tmp_path):
    app.tab("Documents")
    app.open("Fields and file types")
    app.field("Fields for these files").fill("team=ops")
    fees = {f"fees-{n}.md": f"---\nversion: {n}\n---\nThe yearly membership fee is {n}5 euros." for n in (1, 2)}
    add_in_documents_tab(app, tmp_path, fees, "fees", "club")
    app.page.locator("#documents").get_by_text("fees-2.md").last.click()
    expect(app.field("Its fields")).to_have_value("version=2\nteam=ops")
    app.field("Its fields").fill("version=3")
    app.press("Save")
    expect(app.page.locator("#documents")).to_contain_text("version=3")
    app.tab("Ask")
    app.open("Read from")
    app.choose("Collection", "fees")
    app.choose("Only with these fields", "version=3")
    app.open("Prompt and decoding")
    app.field("Answer length, in tokens").fill("12")
    app.ask("How much is the membership fee?")
    app.reply(1)
    expect(app.page.locator("#passages .passage")).to_have_text([re.compile("version 3.*25 euros", re.S)])
    app.choose("Follow-up", "Tell me more")
    expect(app.page.locator("#passages .passage")).to_have_text([re.compile("kept from earlier.*25 euros", re.S)])
