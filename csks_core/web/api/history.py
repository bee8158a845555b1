"""REST routes for the history. An admin reaches every entry, and anyone else their own."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from csks_core.web.api.jobs import dataset_record
from csks_core.web.api.questions import Body
from csks_core.web.roles import Caller, admin
from csks_core.web.routes import Id
from csks_core.workspace.answering.history import Flag, Via
from csks_core.workspace.monitoring.overview import overview
from csks_core.workspace.workspace import Workspace


def _in_reach(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 9000:
        raise ValueError("its year must be from 1970 to 9000")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_reach)]


class Listing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    words: str = Field("", description="Each is in the question or an answer.")
    flag: list[Flag] = Field([], description="May be repeated, for entries that have all.")
    via: Via | None = Field(None, description="`chat` is a chat completion, and `ask` any other way.")
    collection: str | None = None
    user: str | None = None
    since: Moment | None = Field(None, description="A date or a time, in UTC unless it says otherwise.")
    until: Moment | None = None
    limit: int = Field(50, ge=1, le=500)
    before: int | None = Field(None, ge=1, le=2**62, description="The `next` of the page before.")


class Feedback(Body):
    wrong: bool | None = Field(None, description="Whether the steered answer is. Left out, it follows from the others.")
    right_answer: str = Field("", description="Part several spellings with |.")
    better: Literal["steered", "unsteered", "closed_book"] | None = None


def history_routes(workspace: Workspace) -> APIRouter:
    router = APIRouter(prefix="/history", tags=["History"])

    @router.get("")
    def list_history(listing: Annotated[Listing, Query()], caller: Caller) -> dict[str, Any]:
        """The newest first. `next` is null on the last page."""
        fitting = listing.model_dump(exclude={"flag", "limit", "before"})
        found = workspace.history_of(caller).find(
            **fitting, limit=listing.limit + 1, flags=listing.flag, before_id=listing.before
        )
        page = found[: listing.limit]
        return {"history": [entry.record() for entry in page], "next": page[-1].id if found[len(page) :] else None}

    @router.get("/overview", dependencies=[Depends(admin)])
    def get_overview(days: Annotated[int | None, Query(ge=1, le=36_500)] = None) -> dict[str, Any]:
        """Admins only. What the Monitor tab shows, of the last so many days or of all."""
        found = overview(workspace.home, days)
        lists = {name: list(map(asdict, getattr(found, name))) for name in ("unanswered", "disputed")}
        return {"counts": found.counts, **lists, "wrong": [entry.record() for entry in found.wrong]}

    @router.post("/dataset", dependencies=[Depends(admin)], status_code=201)
    def save_marks(user: Caller) -> dict[str, Any]:
        """Admins only. Keep the marked answers as a data set, which a calibration takes by its `name`."""
        return dataset_record(workspace.datasets.add_marked(workspace.history_of(user).marked()))

    @router.get("/{entry_id}")
    def get_entry(entry_id: Id, user: Caller) -> dict[str, Any]:
        return workspace.history_of(user).get(entry_id).record()

    @router.post("/{entry_id}/feedback")
    def give_feedback(entry_id: Id, feedback: Feedback, user: Caller) -> dict[str, Any]:
        """In place of any earlier mark. `{"wrong": false}` marks the steered answer as right, and `{}` unmarks it."""
        better = feedback.better or ("steered" if feedback.wrong is False else None)
        workspace.history_of(user).mark(entry_id, better, feedback.right_answer, feedback.wrong)
        return get_entry(entry_id, user)

    @router.delete("/{entry_id}", status_code=204)
    def delete_entry(entry_id: Id, user: Caller) -> None:
        workspace.history_of(user).remove(entry_id)

    return router
