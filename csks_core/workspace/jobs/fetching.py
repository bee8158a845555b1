"""The job that downloads a public set. The set appears whole and readable, or not at all."""

from csks_core.evaluation.public import download
from csks_core.work import Work
from csks_core.workspace.home import Progress
from csks_core.workspace.runs.datasets import Fetch
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace


def fetch(workspace: Workspace, task: Task) -> None:
    spec, datasets = workspace.jobs.spec(task.job.id, Fetch), workspace.datasets

    def work() -> Work[str]:
        with datasets.making(spec.name) as draft:
            yield from (Progress("Downloading", share) for share in download(spec.public, draft))
        return datasets.open(spec.name).summary()

    task.advance("Connecting", 0)
    task.step("download", str, work, str)
