from collections import deque

import pytest

from csks_core.errors import CsksError, InvalidInputError, NotFoundError
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.auditing.reading import Reading
from csks_core.workspace.corpus.indexing import IndexRequest
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.upkeep.backups import back_up, restore
from tests.findings import NEW, OLD, REST, dispute, findings, record
from tests.using import add, ask


def overruled(workspace):
    found = workspace.search_of(OWNER)(Query("leave", mode="keyword"))
    return {(one.document, own.quote, own.by) for one in found for own in one.overruled}


def test_an_overruled_quote_is_marked_and_not_read_and_the_rest_of_its_passage_is(workspace):
    workspace.home.change_settings(relevance_floor=0)
    finding, before = dispute(workspace), workspace.findings.fingerprint("default")
    assert OLD in " ".join(one.text for one in ask(workspace, "How much leave do staff get?").used())
    workspace.findings.settle(finding.id, "second")
    read = " ".join(one.text for one in ask(workspace, "How much leave do staff get?").used())
    assert REST in read and OLD not in read
    assert overruled(workspace) == {("old.txt", OLD, "new.txt")}
    assert workspace.findings.fingerprint("default") != before
    for decision in ("both", "neither", None):
        workspace.findings.settle(finding.id, decision)
        assert (overruled(workspace), workspace.findings.fingerprint("default")) == (set(), before)


def test_a_copy_of_an_overruled_passage_is_overruled_too(workspace):
    workspace.findings.settle(dispute(workspace).id, "second")
    add(workspace, {"copy.txt": f"{OLD} {REST}"}, source="mirror", trust=1)
    assert overruled(workspace) == {("copy.txt", OLD, "new.txt")}


@pytest.mark.embedded
def test_a_decision_outlives_a_new_audit_a_reindex_a_backup_and_an_edit_elsewhere(workspace, tmp_path):
    workspace.findings.settle(dispute(workspace).id, "second")
    record(workspace, NEW, OLD)
    add(workspace, {"old.txt": f"{OLD} Ask Bo first."}, source="wiki")
    deque(workspace.indexer.update(IndexRequest.rebuilding(workspace.settings)))
    deque(back_up(workspace, tmp_path / "backup.zip"))
    workspace.findings.settle(findings(workspace)[0].id, None)
    deque(restore(workspace, tmp_path / "backup.zip", replace=True))
    assert [one.decision for one in findings(workspace)] == ["second"]
    assert overruled(workspace) == {("old.txt", OLD, "new.txt")}


@pytest.mark.parametrize(("name", "source"), [("old.txt", "wiki"), ("new.txt", "handbook")])
def test_a_decision_lapses_when_either_text_changes_and_only_that_is_read_again(workspace, name, source):
    workspace.findings.settle(finding_id := dispute(workspace).id, "second")
    record(workspace, NEW, OLD)
    assert Reading(workspace.home, "default").unread("disagreement") == []
    add(workspace, {name: "Staff get 30 days of leave."}, source=source)
    reading = Reading(workspace.home, "default")
    assert [one.document for one in reading.passages(reading.unread("disagreement"))] == [name]
    assert (findings(workspace), overruled(workspace)) == ([], set())
    with pytest.raises(NotFoundError, match="lapses"):
        workspace.findings.settle(finding_id, "first")


def test_a_source_that_loses_is_suggested_less_trust_and_one_that_wins_more(workspace):
    def standings():
        return {
            one.source: (one.contradicted, one.overruled, one.suggested_trust)
            for one in workspace.findings.standings(findings(workspace))
        }

    finding = dispute(workspace)
    assert standings() == {"wiki": (1, 0, None), "handbook": (1, 0, None)}
    workspace.findings.settle(finding.id, "second")
    assert standings() == {"wiki": (1, 1, 0.7), "handbook": (1, 0, 0.6)}
    workspace.findings.settle(finding.id, "neither")
    assert standings() == {}


def test_a_collections_limits_hold_for_its_findings(workspace):
    dispute(workspace)
    _, bo, cy = (workspace.accounts.add(name, "correct horse") for name in ("ada", "bo", "cy"))
    workspace.limits.set("default", ["bo"])
    assert len(findings(workspace, bo)) == 1
    with pytest.raises(CsksError):
        findings(workspace, cy)


@pytest.mark.parametrize("minutes", [-1, float("nan"), 1e9, None])
def test_an_impossible_time_starts_no_audit(workspace, minutes):
    with pytest.raises(InvalidInputError, match="minutes"):
        workspace.audits.start("default", minutes, workspace.models.for_jobs())


def test_an_edition_has_the_sentences_of_all_its_files_and_of_the_passages_that_it_shares(workspace):
    add(workspace, {"1/a.txt": OLD, "1/b.txt": REST}, source="docs", fields=(("version", "1"),))
    add(workspace, {"2/a.txt": NEW, "2/b.txt": REST}, source="docs", fields=(("version", "2"),))
    reading = Reading(workspace.home, "default")
    (old,) = (one for one in reading.passages(reading.all()) if one.text == OLD)
    assert [reading.has(old, sentence) for sentence in (OLD, REST, NEW)] == [True, True, False]
