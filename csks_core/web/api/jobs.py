"""REST routes that start, watch and end jobs. All are for admins."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Response, UploadFile
from pydantic import Field

from csks_core.evaluation.datasets import Dataset
from csks_core.evaluation.plans import DEFAULT_ALPHAS, DEFAULT_METHODS, make_plan
from csks_core.evaluation.trials import Form as AnswerForm
from csks_core.web.api.documents import saved
from csks_core.web.api.questions import Body
from csks_core.web.roles import admin
from csks_core.web.routes import Id, attachment
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.runs.calibrations import Asking
from csks_core.workspace.runs.datasets import IfTaken
from csks_core.workspace.scheduling.board import job_record
from csks_core.workspace.workspace import Workspace

_ANY_FILE = {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}


class EvaluationRequest(Body):
    data: str = Field(description="A data set's name.")
    methods: tuple[str, ...] = DEFAULT_METHODS
    alphas: tuple[float, ...] = DEFAULT_ALPHAS
    form: AnswerForm | None = None
    limit: int | None = None
    seed: int = 0
    collection: str = DEFAULT_COLLECTION


class CalibrationRequest(Body):
    data: str = Field(description="A data set's name.")
    collection: str = DEFAULT_COLLECTION
    method: str | None = None
    system: str | None = None
    k: int | None = None
    max_tokens: int | None = Field(None, description="By default 32, or 256 for a row with must or must_not.")


def dataset_record(dataset: Dataset) -> dict[str, Any]:
    return {"name": dataset.name, "format": dataset.format, "questions": len(dataset.items), "notes": dataset.notes}


def job_routes(workspace: Workspace) -> APIRouter:
    router, jobs = APIRouter(tags=["Jobs, for admins"], dependencies=[Depends(admin)]), workspace.jobs

    @router.get("/jobs")
    def list_jobs() -> dict[str, Any]:
        """The newest first."""
        return {"jobs": list(map(job_record, jobs.find()))}

    @router.get("/jobs/{job_id}")
    def get_job(job_id: Id) -> dict[str, Any]:
        return job_record(jobs.get(job_id))

    @router.get("/jobs/{job_id}/log")
    def get_log(job_id: Id) -> dict[str, Any]:
        return {"log": [line._asdict() for line in jobs.log(job_id)]}

    @router.post("/jobs/{job_id}/cancel")
    def cancel_job(job_id: Id) -> dict[str, Any]:
        jobs.cancel(job_id)
        return get_job(job_id)

    @router.post("/jobs/{job_id}/retry")
    def retry_job(job_id: Id) -> dict[str, Any]:
        jobs.retry(job_id)
        return get_job(job_id)

    @router.delete("/jobs/{job_id}", status_code=204)
    def delete_job(job_id: Id) -> None:
        jobs.remove(job_id)

    @router.get("/datasets")
    def list_datasets() -> dict[str, Any]:
        return {"datasets": [{"name": name} for name in workspace.datasets.names()]}

    @router.post("/datasets")
    def add_dataset(files: list[UploadFile], if_taken: Annotated[IfTaken, Form()] = "replace") -> dict[str, Any]:
        """Keep a file of questions, under the `name` that is returned."""
        with saved(files, workspace) as own:
            return dataset_record(workspace.datasets.add_files(own, if_taken))

    @router.get("/datasets/{name}/file", response_class=Response, responses={200: _ANY_FILE})
    def download_dataset(name: str) -> Response:
        """As it was given, or a zip if it is several files."""
        return attachment(*workspace.datasets.export(name))

    @router.delete("/datasets/{name}", status_code=204)
    def delete_dataset(name: str) -> None:
        workspace.datasets.remove(name)

    @router.post("/evaluations", status_code=202)
    def start_evaluation(body: EvaluationRequest) -> dict[str, Any]:
        plan = make_plan(workspace.datasets.open(body.data), **body.model_dump(exclude={"data"}))
        return get_job(workspace.evaluations.start(plan, workspace.models.for_jobs()))

    @router.get("/evaluations/{job_id}")
    def get_evaluation(job_id: Id) -> dict[str, Any]:
        """Its results so far, as `csks eval --json` gives them."""
        return workspace.evaluations.get(job_id).summary()

    @router.post("/calibrations", status_code=202)
    def start_calibration(body: CalibrationRequest) -> dict[str, Any]:
        how = Asking(body.collection, body.method, body.system, body.k, body.max_tokens)
        return get_job(
            workspace.calibrations.start(workspace.datasets.open(body.data), how, workspace.models.for_jobs())
        )

    @router.get("/calibrations/{job_id}")
    def get_calibration(job_id: Id) -> dict[str, Any]:
        """Its results so far, as `csks calibrate --json` gives them. `profile` is the file's text."""
        calibration = workspace.calibrations.get(job_id)
        return calibration.summary() | {"profile": calibration.profile and calibration.profile.text()}

    @router.post("/calibrations/{job_id}/apply", status_code=204)
    def apply_calibration(job_id: Id) -> None:
        workspace.calibrations.apply(job_id)

    return router
