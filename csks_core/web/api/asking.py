"""REST routes that search, compare a steered answer with the unsteered one, and check any answer."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from csks_core.passages import Passage
from csks_core.web.api.questions import Body, Origin, Steering, Where, as_fields
from csks_core.web.api.queue import RequestQueue
from csks_core.web.roles import Caller
from csks_core.workspace.corpus.ranker import SearchMode
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.workspace import Workspace


class SearchRequest(Body):
    query: str
    k: int = Query.k
    collection: str = DEFAULT_COLLECTION
    sources: tuple[str, ...] = Field((), max_length=1000)
    mode: SearchMode = Query.mode
    where: Where = Field({})


class CompareRequest(Steering):
    question: str
    history: tuple[tuple[str, str], ...] = Field((), description="Earlier questions, each with its answer.")
    system: str | None = None
    max_tokens: int | None = None
    sweep: bool = Field(False, description="Also answer at five values of α.")


class CheckRequest(Origin):
    question: str
    answer: str = Field(description="From any model.")


def asking_routes(workspace: Workspace, queue: RequestQueue) -> APIRouter:
    router = APIRouter(tags=["Search and comparison"])

    @router.post("/search")
    def search(body: SearchRequest, user: Caller) -> dict[str, list[Passage]]:
        """The passages that a question would find, the best first."""
        query = Query(body.query, body.k, body.collection, body.sources, mode=body.mode, where=as_fields(body.where))
        return {"passages": workspace.search_of(user)(query)}

    @router.post("/compare")
    async def compare(body: CompareRequest, request: Request, user: Caller) -> dict[str, Any]:
        """The `steered`, `unsteered` and `closed_book` answers, as in the Ask tab. It is kept in the history."""
        more = body.model_dump(include={"history", "system", "sweep"}) | {"max_new_tokens": body.max_tokens}
        question = await run_in_threadpool(body.as_question, workspace, body.question, **more)
        reply = await queue.reply(request, workspace.ask(question, user))
        return reply.comparison() | {"history_id": reply.history_id}

    @router.post("/check")
    async def check(body: CheckRequest, request: Request, user: Caller) -> dict[str, Any]:
        """The answer's `citations` and `support`, and any `disagreement` among the passages. Nothing is kept."""
        question = await run_in_threadpool(body.as_question, workspace, body.question)
        return (await queue.reply(request, workspace.check(question, body.answer, user))).checked()

    return router
