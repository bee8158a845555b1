"""Two documents that disagree, and their finding as an audit would store it."""

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.auditing.reading import Reading
from tests.using import add

OLD, NEW = "Staff get 20 days of <b>leave</b>.", "Staff get 25 days of leave."
REST = "Leave is booked with Ada."


def record(workspace, *quotes):
    reading = Reading(workspace.home, "default")
    sides = [(next(one for one in reading.passages(reading.all()) if quote in one.text), quote) for quote in quotes]
    reading.record("disagreement", sides[0][0], [(sides, 0.9, {})])


def dispute(workspace):
    add(workspace, {"old.txt": f"{OLD} {REST}"}, source="wiki", trust=0.9)
    add(workspace, {"new.txt": NEW}, source="handbook", trust=0.5)
    record(workspace, OLD, NEW)
    return findings(workspace)[0]


def findings(workspace, user=OWNER):
    return workspace.findings.of("default", user)
