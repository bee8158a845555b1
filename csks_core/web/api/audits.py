"""REST routes for audits and their findings."""

from typing import Any

from fastapi import APIRouter, Depends
from pydantic import Field

from csks_core.web.api.questions import Body
from csks_core.web.roles import Caller, admin
from csks_core.web.routes import Id
from csks_core.workspace.auditing.audits import DEFAULT_MINUTES, DEFAULT_QUESTIONS
from csks_core.workspace.auditing.findings import Decision
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.scheduling.board import job_record
from csks_core.workspace.workspace import Workspace


class AuditRequest(Body):
    collection: str = DEFAULT_COLLECTION
    minutes: float = Field(
        DEFAULT_MINUTES, description="For asking what the target remembers. 0 only compares documents."
    )


class Settling(Body):
    decision: Decision | None = Field(
        description="The side that holds, both, or neither for no conflict. null opens it."
    )


class DraftRequest(Body):
    collection: str = DEFAULT_COLLECTION
    questions: int = DEFAULT_QUESTIONS
    name: str = Field("", description="Of the data set. It takes a number if that is taken.")
    seed: int = 0


def audit_routes(workspace: Workspace) -> APIRouter:
    router, audits, for_admins = APIRouter(tags=["Audits"]), workspace.audits, [Depends(admin)]

    @router.post("/audits", status_code=202, dependencies=for_admins)
    def start_audit(body: AuditRequest) -> dict[str, Any]:
        """Admins only. Returns its job."""
        return job_record(workspace.jobs.get(audits.start(body.collection, body.minutes, workspace.models.for_jobs())))

    @router.get("/findings")
    def list_findings(user: Caller, collection: str = DEFAULT_COLLECTION) -> dict[str, Any]:
        """The `findings` so far, and what they say of the `sources`."""
        return audits.report(collection, user)

    @router.patch("/findings/{finding_id}", status_code=204, dependencies=for_admins)
    def settle_finding(finding_id: Id, body: Settling) -> None:
        """Admins only."""
        workspace.findings.settle(finding_id, body.decision)

    @router.post("/drafts", status_code=202, dependencies=for_admins)
    def draft_questions(body: DraftRequest) -> dict[str, Any]:
        """Admins only. Returns the job, whose model-written set is then among the data sets."""
        job_id = audits.draft(body.collection, body.questions, workspace.models.for_jobs(), body.name, body.seed)
        return job_record(workspace.jobs.get(job_id))

    return router
