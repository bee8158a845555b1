"""The Documents and Sources tabs, in Chromium, on tiny models, PostgreSQL and a Chroma server.

Each test works in a collection of its own. `workspace` is another process than the server, as a command is.
"""

import re
import secrets
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from csks_core.settings import Settings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.scheduling import local
from csks_core.workspace.workspace import Workspace
from tests import samples, servers
from tests.using import add, files, found, write
from tests.web.page.pages import PASSWORD, button, downloaded, toast

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_models, tiny_encoders, encoder_settings, _servers):
    (database, chroma), name = _servers, f"test_{secrets.token_hex(6)}"
    servers.execute(f"{database}/postgres", f"CREATE DATABASE {name}")
    own = {"home": tmp_path_factory.mktemp("team") / "home", "database_url": f"{database}/{name}", "chroma_url": chroma}
    workspace = Workspace(Settings.load(backend="onnx", relevance_floor=0, **own, **tiny_models(), **tiny_encoders))
    for account in ("ada", "bo"):
        workspace.accounts.add(account, PASSWORD)
    return workspace


def send(app, tmp_path, contents):
    app.page.locator("#upload input[type=file]").set_input_files([file.path for file in files(tmp_path, contents)])


def adding_to(app, source, collection):
    app.choose("Source", source)
    app.choose("Collection", collection)


def report(app, status="finished"):
    return app.page.locator(f"#report .report[data-status={status}]")


def row(app, name):
    return app.page.locator("#documents tr", has_text=name)


def choose(app, name):
    button(app.page.locator("#documents"), name).press("Enter")
    expect(app.page.locator("#document h2")).to_have_text(name)


@pytest.mark.large
def test_a_scan_is_read_by_ocr_searched_asked_about_and_deleted(open_page, tmp_path):
    app = open_page("Documents", "ada")
    adding_to(app, "scans", "default")
    send(app, tmp_path, {"scan.png": samples.scan("The depot closes at noon", "PNG")})
    expect(report(app)).to_contain_text(re.compile(r"added\s*scan\.png"))
    choose(app, "scan.png")
    expect(app.page.locator("#preview")).to_contain_text("The depot closes at noon")
    app.tab("Search")
    app.choose("Query", "depot")
    expect(app.page.locator("#results .passage")).to_contain_text(["The depot closes at noon"])
    app.tab("Ask")
    app.ask("When does the depot close?")
    expect(app.page.locator("#answers .reply[data-status=finished]")).to_be_visible()
    expect(app.page.locator("#passages")).to_contain_text("The depot closes at noon")

    app.tab("Documents")
    app.press("Delete")
    expect(row(app, "scan.png")).to_have_count(0)
    app.tab("Search")
    expect(app.page.locator("#results")).to_have_text(re.compile("There are no documents[^`]*$"))


def test_a_typed_name_is_kept_and_an_upload_outlives_a_reload(open_page, workspace, tmp_path):
    add(workspace, {"old.txt": "Old."}, source="legal team", collection="law reports")
    app = open_page("Documents", "ada")
    expect(row(app, "old.txt")).to_be_visible()
    for label, typed in (("Source", "legal"), ("Collection", "law")):
        app.field(label).fill("")
        app.field(label).press_sequentially(typed)
        expect(app.page.get_by_role("option", name=re.compile(f"{typed} "))).to_be_visible()
        app.field(label).press("Enter")
    with workspace.home.database.lock("index"):  # The upload cannot end meanwhile.
        send(app, tmp_path, {"a.txt": "One bolt.", "b.txt": "Two nuts."})
        expect(report(app, "running")).to_contain_text("to the source “legal”, in the collection “law”")
        app.page.reload()
        expect(report(app, "running")).to_be_visible()
        expect(app.field("Source")).to_have_value("legal")
    expect(report(app).locator(".added")).to_have_count(2)
    assert sorted(found(workspace, "bolt nuts", collection="law", sources=("legal",))) == ["One bolt.", "Two nuts."]
    button(report(app), "Dismiss").click()
    expect(report(app)).to_have_count(0)

    app.field("Source").fill("")
    app.field("Source").press_sequentially("al t")
    app.field("Source").press("ArrowDown")
    app.field("Source").press("Enter")
    expect(app.field("Source")).to_have_value("legal team")


def test_a_document_is_moved_replaced_and_deleted_and_another_page_follows(open_page, workspace, tmp_path):
    parts = {"list #1.csv": "Part;Price\nXK-4471;12", "empty.txt": "", "keys.json": "{}"}
    files(tmp_path / "manual", parts)
    app, other = open_page("Documents", "ada"), open_page("Documents", "bo")
    adding_to(app, "uploads", "manual")
    app.upload("Add a folder", tmp_path / "manual")
    expect(report(app)).to_contain_text(re.compile(r"failed\s*manual/empty\.txt\s*The file is empty"))
    expect(report(app)).to_contain_text("1 added, 1 skipped, 1 failed.")
    name = "manual/list #1.csv"
    for one in (app, other):
        choose(one, name)
    expect(button(other.page.locator("#document"), "Delete")).to_have_count(0)

    app.choose("Its source", "catalogue")
    app.choose("Its own trust", "5")
    expect(toast(app, "The trust is '5'")).to_be_visible()
    assert workspace.documents.named(name).source == "uploads"
    app.choose("Its own trust", "0,3")
    expect(other.page.locator("#document")).to_contain_text(re.compile("“catalogue”.*trust is 0.3, which is its own"))

    app.upload("Add a folder", tmp_path / "manual")
    expect(report(app)).to_contain_text(re.compile("unchanged.*It was moved to the source “catalogue”"))
    expect(row(app, name)).to_have_count(1)
    app.upload("Replace…", [files(tmp_path, {"new #2.pdf": "Not one."})[0].path])
    expect(report(app)).to_contain_text(f"{name} is as it was.")
    expect(report(app).locator("li b")).to_have_text("new #2.pdf")
    app.upload("Replace…", [files(tmp_path, {"new.csv": "Part,Price\nXK-4471,15"})[0].path])
    expect(other.page.locator("#preview")).to_contain_text("Price: 15")

    app.press("Delete")
    for one in (app, other):
        expect(row(one, name)).to_have_count(0)
        expect(one.page.locator("#document")).to_be_hidden()


def test_an_upload_keeps_a_file_of_its_name_and_its_fields_are_not_the_next_ones(open_page, workspace, tmp_path):
    app = open_page("Documents", "ada")
    adding_to(app, "reports", "years")
    app.open("Fields and file types")
    app.field("Fields for these files").fill("year=2023")
    for text, count in (("Sales were 3.", 1), ("Sales were 4.", 2)):
        send(app, tmp_path, {"sales.txt": text})
        expect(row(app, "sales")).to_have_count(count)
        expect(app.field("Fields for these files")).to_be_empty()
    expect(app.page.locator("#documents tr", has_text="2023")).to_have_count(1)
    app.page.get_by_label("These are new versions").check()
    send(app, tmp_path, {"sales.txt": "Sales were 5."})
    expect(report(app)).to_contain_text("replaced")
    assert sorted(found(workspace, "sales", collection="years")) == ["Sales were 4.", "Sales were 5."]

    app.open("Who may use a collection")
    app.choose("Its accounts", "bo")
    app.field("Its accounts").press("Escape")
    for typed, said in (("yaers", "There is no collection"), ("years", "can now use years")):
        app.choose("The collection to limit", typed)
        app.press("Limit it")
        expect(toast(app, said)).to_be_visible()
    assert workspace.limits.all() == {"years": ["bo"]}


def test_a_plain_users_new_text_does_not_keep_an_admins_trust(open_page, workspace, tmp_path):
    app = open_page("Documents", "bo")
    expect(app.page.get_by_role("tab")).to_have_text(["Ask", "Documents", "Search", "History", "API"])
    expect(app.page.get_by_text("Import a Chroma collection")).to_be_hidden()
    expect(app.field("Source")).to_have_value("bo's uploads")
    app.choose("Collection", "notes")
    send(app, tmp_path, {"note.csv": "Word,Kind\n" + "".join(f"heron {n},bird\n" for n in range(45))})
    choose(app, "note.csv")
    app.press("Last")
    expect(app.page.locator("#preview")).to_contain_text("Passages 41 to")
    app.field("Its fields").fill("typed=yes")
    workspace.documents.set_trust(workspace.documents.named("note.csv").id, 1)
    expect(row(app, "note.csv")).to_contain_text("1 its own")
    expect(app.field("Its fields")).to_have_value("typed=yes")
    app.upload("Replace…", [files(tmp_path, {"note.txt": "The code word is stork."})[0].path])
    expect(report(app)).to_contain_text("Its own trust of 1 was for the old text")
    expect(app.page.locator("#document")).to_contain_text(re.compile("which is its source's.*stork", re.S))


def test_a_trust_box_shows_only_what_is_saved_and_the_curve_tells_each_sources_alpha(open_page, workspace):
    for name in ("<img src=x> forum", "rumours"):
        workspace.sources.add(name, 0.1)
    app, other = open_page("Sources", "ada"), open_page("Sources", "ada")
    boxes = [one.field("number input for rumours") for one in (app, other)]
    tip = re.compile(r"<img src=x> forum: trust 0\.1, α = −[\d.]+\s+rumours: trust 0\.1, α = −")
    expect(app.page.locator("#curve circle").first).to_have_text(tip)
    for typed in ("5", ""):
        app.slide("rumours", typed)
        expect(boxes[0]).to_have_value("0.1")
    app.slide("rumours", 0.33)
    expect(boxes[1]).to_have_value("0.33")
    other.field("range slider for rumours").press("End")
    expect(boxes[0]).to_have_value("1")
    assert workspace.sources.get("rumours").trust == 1

    app.page.route("**/changes", lambda route: route.fulfill(status=500))  # This page does not learn of the removal.
    button(other.page.locator(".source", has_text="rumours"), "Remove").click()
    expect(boxes[1]).to_have_count(0)
    app.slide("rumours", 0.5)
    expect(toast(app, "There is no source named 'rumours'.")).not_to_contain_text("csks")
    expect(boxes[0]).to_have_value("1")

    name, png = downloaded(other, other.page.get_by_role("button", name=re.compile("as PNG")))
    assert (name, png[:4]) == ("α as a function of trust.png", b"\x89PNG")


def test_an_admin_sets_up_a_sync_and_the_server_keeps_it_up(open_page, workspace, tmp_path):
    folder = write(tmp_path / "<b>book", {"a.txt": "One bolt.", "b.txt": "Two nuts.", "<img src=x>.pdf": "Not one."})
    app = open_page("Sources", "ada")
    page, card = app.page, app.page.locator("#syncs article")
    app.open("Add a folder to sync")
    app.field("Into the source").fill("wiki")
    app.field("In the collection").fill("synced")
    app.field("Folder on the server").fill(str(tmp_path / "nowhere"))
    app.press("Sync this folder")
    expect(page.get_by_text("cannot be opened")).to_be_visible()
    app.field("Folder on the server").fill(str(folder))
    app.field("Fields for its documents").fill("version=2")
    app.press("Sync this folder")
    expect(card).to_contain_text("<b>book/<img src=x>.pdf: The file is damaged", timeout=600_000)
    expect(page.locator("#sources")).to_contain_text("wiki (2 documents)")

    write(folder, {"a.txt": None, "c.txt": "Three rivets.", "d.txt": "Four pins."})
    expect(page.locator("#sources")).to_contain_text("wiki (3 documents)", timeout=600_000)
    expect(card).to_have_attribute("data-status", "watched")
    assert sorted(found(workspace, "bolt nuts rivets", collection="synced")) == ["Three rivets.", "Two nuts."]
    assert all(document.fields == {"version": "2"} for document in workspace.documents.find("synced", user=OWNER))

    away = folder.rename(tmp_path / "away")
    expect(card).to_contain_text("Check the path, and that its drive is mounted")
    away.rename(folder)
    expect(card).to_have_attribute("data-status", "watched")
    assert [job.status for job in workspace.jobs.find("sync")] == ["finished"]
    app.press("Stop watching")
    expect(card).to_have_attribute("data-status", "not watched")
    app.press("Remove with its documents")
    expect(page.locator("#sources")).to_contain_text("wiki (0 documents)")


def test_a_cancelled_reindex_says_what_is_left(open_page, workspace):
    add(workspace, {f"{number}.txt": f"Depot {number}." for number in range(3)}, collection="depots")
    app = open_page("Documents", "ada")
    app.open("Passage size")
    size = app.field("Passage size, in tokens")
    expect(size).to_have_value(str(workspace.settings.passage_tokens))
    size.fill("64")
    with ExitStack() as claims:  # No process can take the job up meanwhile.
        for number in range(local._LOCKS):
            claims.enter_context(workspace.home.database.lock(f"local-job-{number}"))
        app.press("Save and reindex")
        expect(report(app, "running")).to_contain_text("Waiting for its turn")
        button(report(app, "running"), "Cancel").click()
        expect(report(app, "cancelled")).to_be_visible()
    workspace.settings.changed(passage_tokens=64).save("passage_tokens")  # as a job that had begun would have
    expect(app.page.locator("#documents")).to_contain_text("Not yet reindexed")
    app.press("Save and reindex")
    expect(report(app)).to_contain_text("Done.")
    expect(app.page.locator("#documents")).not_to_contain_text("Not yet reindexed")
