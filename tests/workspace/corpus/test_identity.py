"""Two different files never replace each other unasked, and a plain user's never gains an admin's trust."""

from csks_core.passages import DEFAULT_TRUST, outranks
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.files import find_files
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from tests.using import add, files, found, write


def ingest(workspace, path, **choices):
    events = workspace.ingest(find_files([path]), Destination(**choices), OWNER)
    return [(one.name, one.status) for one in events if isinstance(one, Outcome)]


def test_files_of_one_name_from_two_folders_are_two_documents(workspace, tmp_path):
    old, new = (write(tmp_path / year, {"report.txt": f"Bolts of {year}."}) / "report.txt" for year in ("2023", "2024"))
    assert ingest(workspace, old) + ingest(workspace, new) == [("report.txt", "added"), ("2024/report.txt", "added")]
    assert ingest(workspace, new) == [("2024/report.txt", "unchanged")]
    new.write_text("Bolts, corrected.")
    assert ingest(workspace, new) == [("2024/report.txt", "replaced")]
    assert sorted(found(workspace, "bolts")) == ["Bolts of 2023.", "Bolts, corrected."]
    assert ingest(workspace, new, if_taken="replace") == [("report.txt", "replaced")]


def test_a_file_that_has_moved_is_known_again_and_follows_its_document_to_another_source(workspace, tmp_path):
    ingest(workspace, write(tmp_path / "a" / "book", {"x.txt": "One bolt."}))
    workspace.documents.move(workspace.documents.named("x.txt").id, "handbook")
    folder = (tmp_path / "a").rename(tmp_path / "b") / "book"
    assert ingest(workspace, folder) == [("book/x.txt", "unchanged")]
    assert ingest(workspace, write(folder, {"x.txt": "Two bolts."})) == [("book/x.txt", "replaced")]
    assert add(workspace, {"book/x.txt": "Unrelated bolts."})["book/x.txt"].status == "added"
    assert found(workspace, "bolts", sources=("handbook",)) == ["Two bolts."]


def test_an_upload_that_is_to_keep_both_is_numbered_once(workspace):
    add(workspace, {"a.txt": "One."})
    for status in ("added", "unchanged"):
        assert add(workspace, {"a.txt": "Two."}, if_taken="rename")["a (2).txt"].status == status


def test_a_plain_users_upload_is_outranked_and_its_new_text_stays_as_doubted_as_the_old(workspace, tmp_path):
    _, bo = (workspace.accounts.add(name, None) for name in ("ada", "bo"))

    def upload(text):
        list(workspace.ingest(files(tmp_path, {"a.txt": text}), Destination(source=bo.own_source), bo))
        return workspace.documents.named("a.txt")

    first = upload("One.")
    assert outranks(DEFAULT_TRUST, first.trust)
    workspace.documents.set_trust(first.id, 0.1)
    assert upload("Two.").trust == 0.1
