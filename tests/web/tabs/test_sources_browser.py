"""The Sources tab's synced folders, in Chromium, on tiny models."""

import pytest
from playwright.sync_api import expect

from tests.using import found, serving, write
from tests.web.browser import App, chromium

pytestmark = pytest.mark.full


def test_an_admin_sets_up_a_sync_and_the_server_keeps_it_up(settings, workspace, tmp_path):
    folder = write(tmp_path / "<b>book", {"a.txt": "One bolt.", "b.txt": "Two nuts.", "<img src=x>.pdf": "Not one."})
    with serving(settings) as server, chromium() as browser:
        app = App(browser, server.url)
        page, card = app.page, app.page.locator("#syncs article")
        app.tab("Sources")
        page.get_by_role("button", name="Add a folder to sync").click()
        app.field("Into the source").fill("wiki")
        app.field("Folder on the server").fill(str(tmp_path / "nowhere"))
        app.press("Sync this folder")
        expect(page.get_by_text("cannot be opened")).to_be_visible()
        app.field("Folder on the server").fill(str(folder))
        app.field("Fields for its documents").fill("version=2")
        app.press("Sync this folder")
        expect(card).to_contain_text("<b>book/<img src=x>.pdf: The file is damaged", timeout=600_000)
        expect(page.get_by_text("wiki (2 documents)")).to_be_visible()
        expect(page.locator("#curve .name")).to_have_text("wiki")

        write(folder, {"a.txt": None, "c.txt": "Three rivets.", "d.txt": "Four pins."})
        expect(page.get_by_text("wiki (3 documents)")).to_be_visible(timeout=600_000)
        assert sorted(found(workspace, "bolt nuts rivets")) == ["Three rivets.", "Two nuts."]
        assert all(document.fields == {"version": "2"} for document in workspace.documents.find())

        away = folder.rename(tmp_path / "away")
        expect(card).to_contain_text("Check the path, and that its drive is mounted")
        away.rename(folder)
        expect(card).to_have_attribute("data-status", "watched")
        assert [job.status for job in workspace.jobs.find()] == ["finished"]
        app.press("Stop watching")
        expect(card).to_have_attribute("data-status", "not watched")
        app.press("Remove with its documents")
        expect(page.get_by_text("wiki (0 documents)")).to_be_visible()
        assert not app.errors and not [url for url in app.requests if url.endswith("/x")]
