from csks_core.workspace.access.users import OWNER
from csks_core.workspace.changes import stamps
from csks_core.workspace.workspace import Workspace
from tests.using import add


def test_a_change_by_another_process_changes_its_own_stamps_and_no_others(workspace):
    other = Workspace(workspace.settings)

    def changed(act):
        before = stamps(workspace, OWNER)
        act()
        return {topic for topic, stamp in stamps(workspace, OWNER).items() if stamp != before[topic]}

    assert {"documents", "sources"} <= changed(lambda: add(other, {"a.txt": "One bolt."}))
    assert changed(lambda: other.sources.set_trust("uploads", 0.1)) == {"sources"}
    assert changed(lambda: other.documents.set_trust(1, 0.2)) == {"documents"}
    assert changed(lambda: other.profiles.set_grounded("default", True)) == {"preferences"}
    assert changed(lambda: other.datasets.add("a.csv", b"question,answer\nWho?,Ada\n")) == {"datasets"}
    assert changed(lambda: other.pairs.add([other.models.pair_folder()])) == {"pairs"}
    assert changed(lambda: other.datasets.fetch("popqa")) == {"jobs", "job_log"}
    assert changed(lambda: other.documents.remove(1, OWNER)) == {"documents"}
    assert changed(lambda: other.documents.find(user=OWNER)) == set()
