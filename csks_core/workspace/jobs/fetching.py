"""The job that downloads a public set. The set appears whole and readable, or not at all."""

import shutil

from csks_core.evaluation.public import download
from csks_core.steering.work import Work
from csks_core.workspace.datasets import Fetch
from csks_core.workspace.jobs.task import Task
from csks_core.workspace.workspace import Workspace


def fetch(workspace: Workspace, task: Task) -> None:
    spec, datasets = workspace.jobs.spec(task.job.id, Fetch), workspace.datasets
    draft, folder = datasets.folder / f".{spec.name}", datasets.folder / spec.name

    def work() -> Work[int]:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            for share in download(spec.public, draft):
                task.advance("Downloading", share)
                yield None
            count = len(datasets.read(draft).items)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return count

    task.advance("Connecting", 0)
    task.step("download", int, work, lambda count: f"{spec.name} has {count:,} questions.")
