"""An audit through a real worker, with the default judge and embedder."""

import pytest

from csks_core.settings import Settings
from tests.using import write

pytestmark = pytest.mark.full


@pytest.fixture
def settings(tmp_path):
    return Settings.load(home=tmp_path / "home")


def test_a_sync_starts_an_audit_and_a_second_reads_only_what_changed(csks, tmp_path):
    pages = {"a.txt": "Staff get 20 days of annual leave.", "b.txt": "The office opens at nine on weekdays."}
    csks("sync", str(write(tmp_path / "site", pages)), "--source", "site", "--audit")
    assert csks("audit", "--minutes", "0", "--json")["findings"] == []
    csks("sync", str(write(tmp_path / "site", {"c.txt": "Annual leave for employees is 25 days."})), "--source", "site")
    (finding,) = csks("audit", "--minutes", "0", "--json")["findings"]
    assert (finding["kind"], finding["documents"]) == ("disagreement", ["site/a.txt", "site/c.txt"])
    audits = [job["id"] for job in csks("jobs", "list", "--json")["jobs"] if job["kind"] == "audit"]
    logs = "".join(csks("jobs", "show", str(job)) for job in audits)
    assert "Compared 1 new passage, of 3 in all." in logs and "Compared 3" not in logs
