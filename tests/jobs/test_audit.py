"""An audit through a real worker, with the default judge and embedder."""

import pytest

from csks_core.settings import Settings
from tests.using import write

pytestmark = pytest.mark.full


@pytest.fixture
def settings(tmp_path):
    return Settings.load(home=tmp_path / "home")


@pytest.mark.large
def test_a_sync_starts_an_audit_and_a_second_reads_only_what_changed(csks, workspace, tmp_path):
    pages = {"a.txt": "Staff get 20 days of annual leave.", "b.txt": "The office opens at nine on weekdays."}
    csks("sync", str(write(tmp_path / "site", pages)), "--source", "site", "--audit")
    assert csks("findings", "list", "--json")["findings"] == []
    csks("ingest", str(write(tmp_path / "new", {"c.txt": "Annual leave for employees is 25 days."})))
    printed = csks("audit", "--minutes", "0", "--json")
    assert [(one["kind"], one["documents"]) for one in printed["findings"]] == [
        ("disagreement", ["site/a.txt", "new/c.txt"])
    ]
    assert "Compared 1 new passage, of 3 in all." in [line.text for line in workspace.jobs.log(printed["job"])]
