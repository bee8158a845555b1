"""The job of a sync. It needs no steps: a run finds for itself what an earlier one left undone."""

from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.syncing.planning import Change, tally
from csks_core.workspace.syncing.requests import SyncRequest
from csks_core.workspace.syncing.syncs import SyncSpec
from csks_core.workspace.workspace import Workspace


def sync(workspace: Workspace, task: Task) -> None:
    spec, changes = workspace.jobs.spec(task.job.id, SyncSpec), []
    for event in workspace.syncs.run(SyncRequest.again(workspace.syncs.get(spec.sync_id), spec.retry)):
        if isinstance(event, Change):
            changes.append(event)
            if event.made or event.error:
                task.note(f"{event.status} {event.name}", event, event.line())
        task.pause(event)
    task.log(f"Synced: {tally(changes)}.")
