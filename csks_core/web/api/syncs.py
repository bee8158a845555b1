"""REST routes for the folders that sources follow. All are for admins."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import Field

from csks_core.web.api.questions import Body, Value, as_fields
from csks_core.web.roles import admin
from csks_core.web.routes import Id
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.scheduling.board import job_record
from csks_core.workspace.syncing.requests import SyncRequest
from csks_core.workspace.syncing.syncs import sync_record
from csks_core.workspace.workspace import Workspace


class NewSync(Body):
    folder: str = Field(description="Its whole path on the server.")
    source: str
    collection: str = DEFAULT_COLLECTION
    fields: dict[str, Value | list[Value] | None] = Field({}, description="Given to each of its documents.")
    include_code: bool | None = Field(None, description="Also read JSON, source and config files.")
    audits: bool | None = Field(None, description="Audit the collection after each run that changes it.")


class SyncChange(Body):
    watched: bool


def sync_routes(workspace: Workspace) -> APIRouter:
    router, syncs = APIRouter(tags=["Syncs, for admins"], dependencies=[Depends(admin)]), workspace.syncs

    @router.get("/syncs")
    def list_syncs() -> dict[str, Any]:
        return {"syncs": list(map(sync_record, syncs.all()))}

    @router.post("/syncs", status_code=202)
    def add_sync(body: NewSync) -> dict[str, Any]:
        """The source follows the folder from now on. `job` is its first run."""
        destination = Destination(body.collection, body.source, fields=as_fields(body.fields))
        return get_sync(
            syncs.set_up(SyncRequest(Path(body.folder), destination, body.include_code, audits=body.audits))
        )

    @router.get("/syncs/{sync_id}")
    def get_sync(sync_id: Id) -> dict[str, Any]:
        """`job` is its latest run as a job, if it has had one."""
        job = syncs.job_of(sync := syncs.get(sync_id))
        return sync_record(sync) | {"job": job and job_record(job)}

    @router.post("/syncs/{sync_id}/run", status_code=202)
    def run_sync(sync_id: Id) -> dict[str, Any]:
        """Queue a run, unless one is already there."""
        syncs.start(sync_id)
        return get_sync(sync_id)

    @router.patch("/syncs/{sync_id}")
    def change_sync(sync_id: Id, change: SyncChange) -> dict[str, Any]:
        syncs.set_watched(sync_id, change.watched)
        return get_sync(sync_id)

    @router.delete("/syncs/{sync_id}", status_code=204)
    def delete_sync(
        sync_id: Id, documents: Annotated[bool, Query(description="Also delete the documents that it added.")] = False
    ) -> None:
        """The folder's files are never touched."""
        syncs.remove(sync_id, documents)

    return router
