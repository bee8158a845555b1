"""The job of a large ingestion: a step for each file, then the indexes."""

import shutil

from csks_core.workspace.corpus.batches import FILE_STEP, Batch
from csks_core.workspace.corpus.indexing import IndexRequest
from csks_core.workspace.corpus.ingestion import Ingestion, Outcome
from csks_core.workspace.jobs.task import Task
from csks_core.workspace.workspace import Workspace


def ingest(workspace: Workspace, task: Task) -> None:
    batch, ingestion = workspace.jobs.spec(task.job.id, Batch), Ingestion(workspace.home)
    ingestion.check(batch.destination)

    for number, adding in enumerate(ingestion.each_file(batch.files, batch.destination)):
        task.step(f"{FILE_STEP}{number}", Outcome, adding, Outcome.line)
    task.advance("Indexing", 0)
    for progress in workspace.indexer.update(IndexRequest(workspace.settings.embedder)):
        task.pause(progress)
    if batch.scratch:
        shutil.rmtree(workspace.jobs.scratch_folder(batch.scratch), ignore_errors=True)
