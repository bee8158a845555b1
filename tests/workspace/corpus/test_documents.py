import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from csks_core import errors
from csks_core.workspace.access.users import OWNER, User
from csks_core.workspace.corpus.files import find_files
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.home import Progress
from csks_core.workspace.workspace import Workspace
from retrieval import readers
from retrieval.errors import DamagedIndexError, RetrievalError
from retrieval.sections import Content, Section
from retrieval.vectors import open_chroma
from storage.passages import pending_count
from tests import samples, tiny
from tests.using import CSKS, add, files, found, variables, wait_for


def table(rows, word="bolt"):
    """It makes a passage of each row and, if it is small, one more of the whole."""
    return "Name,Kind\n" + "".join(f"{word} {number},part\n" for number in range(rows))


def index_counts(workspace, collection="default"):
    """What Chroma and the keyword index themselves hold."""
    with workspace.indexer.owner(), workspace.indexer.current(collection) as index:
        return index.counts()


def test_the_same_file_twice_adds_nothing(workspace):
    assert add(workspace, {"a.csv": table(3)})["a.csv"] == Outcome("a.csv", "added", 4)
    assert add(workspace, {"a.csv": table(3)})["a.csv"] == Outcome("a.csv", "unchanged", 4)
    assert (len(workspace.documents.find(user=OWNER)), index_counts(workspace)) == (1, (4, 4))


def test_a_document_is_known_by_its_collection_source_and_path(workspace):
    add(workspace, {"a/notes.txt": "one", "b/notes.txt": "two"}, source="Wiki")
    add(workspace, {"a/notes.txt": "three"}, source="forum")
    add(workspace, {"a/notes.txt": "four"}, source="wiki", collection="old")
    assert add(workspace, {"a/notes.txt": "five"}, source=" WIKI")["a/notes.txt"].status == "replaced"
    assert sorted(found(workspace, "any", mode="dense")) == ["five", "three", "two"]
    with pytest.raises(errors.AmbiguousNameError, match="fits 4 documents"):
        workspace.documents.named("notes.txt")
    assert workspace.documents.named("notes.txt", source="forum").name == "a/notes.txt"


def test_files_of_one_name_from_two_folders_do_not_replace_each_other(tmp_path):
    for name in ("a/notes.txt", "b/notes.txt", "docs/x/y.md", "docs/.git/config", "docs/~$lock.docx"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")
    named = find_files(tmp_path / name for name in ("a/notes.txt", "b/notes.txt", "docs", "a/notes.txt"))
    assert [file.name for file in named] == ["a/notes.txt", "b/notes.txt", "docs/x/y.md"]


@pytest.mark.parametrize("mode", ["dense", "keyword"])
def test_no_search_sees_both_or_neither_while_a_file_is_replaced(workspace, settings, mode):
    def replace():
        for version in range(12):
            assert add(workspace, {"a.csv": table(4, f"bolt v{version}")})["a.csv"].status == "replaced"

    add(workspace, {"a.csv": table(4, "bolt first")})
    seen = set()
    with workspace.indexer.owner(), ThreadPoolExecutor(1) as pool:
        writer = pool.submit(replace)
        while not writer.done():
            versions = [text.partition("bolt ")[2].split()[0] for text in found(workspace, "bolt", mode=mode)]
            assert versions == versions[:1] * 5 != []
            seen.add(versions[0])
        writer.result()
    assert len(seen) > 2


def test_a_replacement_that_fails_keeps_the_old_version(workspace):
    add(workspace, {"a.pdf": samples.pdf("The old text.")})
    assert add(workspace, {"a.pdf": b"%PDF-cut short"})["a.pdf"].status == "failed"
    assert found(workspace, "text") == ["The old text."]


def test_a_deleted_document_is_gone_from_every_index(workspace):
    add(workspace, {"a.csv": table(3), "b.txt": "One bolt."})
    workspace.documents.remove(workspace.documents.named("a.csv").id, OWNER)
    with workspace.home.database.reading() as session:
        assert pending_count(session) == 0  # It has not waited for the next search.
    assert index_counts(workspace) == (1, 1)
    assert found(workspace, "bolt") == found(workspace, "bolt", mode="dense") == ["One bolt."]


def test_each_bad_file_is_named_with_its_cause_and_the_rest_go_in(settings):
    workspace = Workspace(settings.changed(max_file_mb=1))
    bad = {"damaged.docx": b"PK", "empty.txt": b"", "password.pdf": samples.pdf("A", locked=True)}
    outcomes = add(workspace, {"first.txt": "One.", **bad, "large.txt": "a " * 600_000, "last.txt": "Two."})
    assert [name for name, outcome in outcomes.items() if name.split(".")[0] in (outcome.error or "")] == [
        *bad,
        "large.txt",
    ]
    assert [document.name for document in workspace.documents.find(user=OWNER)] == ["first.txt", "last.txt"]


def test_a_file_with_more_passages_than_a_chroma_batch_goes_in(workspace):
    with closing(open_chroma(workspace.settings.home.with_name("other"))) as chroma:
        rows = chroma.get_max_batch_size() + 39
    assert add(workspace, {"a.csv": table(rows)})["a.csv"].passages == rows
    assert index_counts(workspace) == (rows, rows)
    assert found(workspace, f"bolt {rows - 1}", k=1) == [f"Name: bolt {rows - 1}\nKind: part"]


@pytest.mark.parametrize("moment", ["embedding", pytest.param("indexing", marks=pytest.mark.embedded)])
def test_a_kill_during_ingestion_leaves_each_document_whole_or_absent(workspace, settings, tmp_path, moment):
    batch = files(tmp_path / "in", {f"{n}.csv": table(400, f"item{n}") for n in range(6)})
    with subprocess.Popen(
        [*CSKS, "ingest", *(file.path for file in batch)], env=os.environ | variables(settings)
    ) as cli:
        if moment == "embedding":
            wait_for(lambda: len(workspace.documents.find(user=OWNER)) >= 2, cli)
        else:
            wait_for(lambda: any(settings.home.glob("index/keywords/*/*.store")), cli)
        cli.kill()
    assert cli.returncode != 0
    stored = workspace.documents.find(user=OWNER)
    assert {len(workspace.documents.passages(document.id, limit=999, user=OWNER)) for document in stored} == {400}
    assert index_counts(workspace) == (400 * len(stored),) * 2
    statuses = [event.status for event in workspace.ingest(batch, Destination(), OWNER) if isinstance(event, Outcome)]
    assert statuses == ["unchanged"] * len(stored) + ["added"] * (6 - len(stored))
    assert index_counts(workspace) == (2400, 2400)


def test_cancelling_keeps_the_finished_documents_only(workspace, tmp_path):
    events = workspace.ingest(files(tmp_path / "in", {"a.csv": table(2), "b.csv": table(200)}), Destination(), OWNER)
    next(event for event in events if isinstance(event, Progress) and event.share > 0.6)
    events.close()
    assert len(found(workspace, "bolt")) == 3


def test_moving_a_document_changes_its_trust_and_its_filter(workspace):
    add(workspace, {"a.txt": "One bolt."}, source="forum", trust=0.2)
    add(workspace, {"b.txt": "Two bolts."}, source="handbook", trust=0.9)
    workspace.documents.move(workspace.documents.named("a.txt").id, "Handbook")
    assert workspace.documents.named("a.txt").trust == 0.9
    for mode in ("dense", "keyword"):
        assert len(found(workspace, "bolt", mode=mode, sources=("handbook",))) == 2
        assert found(workspace, "bolt", mode=mode, sources=("forum",)) == []


def test_a_move_never_overwrites_a_document(workspace):
    add(workspace, {"a.txt": "One."}, source="forum")
    add(workspace, {"a.txt": "Two."}, source="wiki")
    with pytest.raises(errors.InvalidInputError, match="already has"):
        workspace.documents.move(workspace.documents.named("a.txt", source="forum").id, "wiki")


@pytest.mark.embedded
def test_a_lost_index_is_rebuilt_from_the_database(workspace):
    add(workspace, {"a.csv": table(3)})
    shutil.rmtree(workspace.settings.home / "index")
    assert len(found(workspace, "bolt", mode="dense")) == 4


@pytest.mark.embedded
def test_a_damaged_index_leads_to_reindex_which_repairs_it(workspace):
    add(workspace, {"a.csv": table(3)})
    (workspace.settings.home / "index" / "chroma" / "chroma.sqlite3").write_bytes(b"damaged" * 999)
    with pytest.raises(DamagedIndexError, match="csks reindex"):
        found(workspace, "bolt")
    list(workspace.reindex())
    assert len(found(workspace, "bolt", mode="dense")) == 4


def test_a_changed_embedder_is_noticed_and_leads_to_reindex(workspace, settings, tmp_path):
    add(workspace, {"a.csv": table(3)})
    changed = Workspace(settings.changed(embedder=tiny.encoder(tmp_path / "wider", width=48)))
    for action in (lambda: found(changed, "bolt"), lambda: add(changed, {"b.txt": "Text."})):
        with pytest.raises(errors.StaleIndexError, match="csks reindex"):
            action()
    list(changed.reindex())
    assert len(found(changed, "bolt", mode="dense")) == 4


def test_a_new_passage_size_splits_stored_documents_again_and_is_saved(workspace, settings):
    before = add(workspace, {"a.txt": " ".join(f"Sentence number {n}." for n in range(40))})["a.txt"].passages
    with pytest.raises(errors.ModelNotFoundError, match="/no/such/embedder"):
        list(workspace.configure_passages("/no/such/embedder", 40))
    assert not (settings.home / "csks.toml").exists()
    list(workspace.configure_passages(settings.embedder, 40))
    assert index_counts(workspace)[0] == workspace.documents.named("a.txt").passages > 3 * before
    assert settings.load(home=settings.home).passage_tokens == 40


def test_importing_a_chroma_collection_leaves_it_unchanged(workspace, tmp_path):
    folder = tmp_path / "theirs"
    with closing(open_chroma(folder)) as chroma:
        chroma.create_collection("other", embedding_function=None)
        chroma.create_collection("notes", embedding_function=None).add(
            ids=["1", "2"],
            documents=["One bolt.", "Two bolts."],
            embeddings=[[1, 0], [0, 1]],
            metadatas=[{"source": "../a.pdf", "page": 3}, None],
        )

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(RetrievalError, match="notes, other"):
        list(workspace.import_chroma(folder, None, Destination()))
    list(workspace.import_chroma(folder, "notes", Destination(source="old store")))
    assert [document.name for document in workspace.documents.find(user=OWNER)] == ["notes/a.pdf", "notes/records"]
    assert sorted(found(workspace, "bolt")) == ["One bolt.", "Two bolts."]
    assert contents() == before


def test_a_document_of_an_older_reader_is_marked_until_its_file_is_added_again(workspace, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(readers, "READER_VERSION", 1)
        older.setitem(readers.READERS, ".txt", lambda _: Content([Section("One blot.")], ["A word is smudged."]))
        add(workspace, {"a.txt": "One bolt."}, trust=0.2, fields=(("version", "2"),))
        assert add(workspace, {"a.txt": "One bolt."})["a.txt"].warnings == ("A word is smudged.",)
    list(workspace.configure_passages(workspace.settings.embedder, 40))  # It splits the old reading again.
    old = workspace.documents.named("a.txt")
    assert (old.outdated, old.warnings) == (True, ("A word is smudged.",))
    assert add(workspace, {"a.txt": "One bolt."})["a.txt"].status == "replaced"
    new = workspace.documents.get(old.id, OWNER)
    assert (new.outdated, new.warnings, new.trust, new.fields) == (False, (), 0.2, {"version": "2"})
    assert found(workspace, "bolt") == ["One bolt."]
    assert add(workspace, {"a.txt": "One bolt."})["a.txt"].status == "unchanged"


def test_a_moved_document_is_found_again_by_its_file(workspace):
    add(workspace, {"a.txt": "One bolt."}, source="inbox")
    for source in ("drafts", "manual"):
        workspace.documents.move(workspace.documents.named("a.txt").id, source)
    for source, text, status in (("inbox", "One bolt.", "unchanged"), ("drafts", "Two bolts.", "replaced")):
        outcome = add(workspace, {"a.txt": text}, source=source, if_taken="update" if "One" in text else "replace")[
            "a.txt"
        ]
        assert (outcome.status, outcome.warnings) == (
            status,
            ("It was moved to the source “manual”, and stays there.",),
        )
    assert (workspace.documents.named("a.txt").source, found(workspace, "bolt")) == ("manual", ["Two bolts."])
    assert add(workspace, {"a.txt": "Another."}, source="wiki")["a.txt"].status == "added"


def test_a_plain_user_gets_no_trust_that_an_admin_gave_to_other_text(workspace, tmp_path):
    documents, bo = workspace.documents, User(2, "bo", admin=False, own_source="bo's")

    def upload(text, user=bo):
        to = Destination(source="bo's", fields=(("by", user.name),))
        events = workspace.ingest(files(tmp_path, {"a.txt": text}), to, user)
        return next(event.status for event in events if isinstance(event, Outcome))

    upload("One.")
    documents.set_trust(first := documents.named("a.txt").id, 1)
    assert (upload("One."), upload("Two.", OWNER), documents.get(first, OWNER).own_trust) == (
        "unchanged",
        "replaced",
        1,
    )
    assert (upload("Three."), documents.get(first, OWNER).own_trust) == ("replaced", None)
    documents.edit(first, "handbook", None, ())
    assert (upload("Three."), upload("Four.")) == ("unchanged", "added")
    assert (documents.passages(first, user=OWNER)[0].text, documents.get(first, OWNER).fields) == ("Three.", {})


def test_an_edit_that_is_refused_changes_nothing(workspace):
    add(workspace, {"a.txt": "One bolt."})
    before = workspace.documents.named("a.txt")
    with pytest.raises(errors.InvalidInputError, match="trust"):
        workspace.documents.edit(before.id, "wiki", 5, (("version", "2"),))
    assert workspace.documents.get(before.id, OWNER) == before and len(workspace.sources.all(OWNER)) == 1
