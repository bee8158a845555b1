"""The health check, the history's export, and the private routes by which commands reach a running server."""

import json
import secrets
from collections.abc import AsyncIterator, Callable, Generator, Iterable
from contextlib import closing
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException
from fastapi.responses import StreamingResponse
from pydantic_core import to_jsonable_python
from starlette.concurrency import iterate_in_threadpool

from csks_core.workspace import USER_ERRORS
from csks_core.workspace.indexing import IndexRequest
from csks_core.workspace.replies import Question
from csks_core.workspace.search import Query
from csks_core.workspace.workspace import Workspace

HISTORY_CSV = "/history.csv"


def routes(workspace: Workspace, token: str) -> APIRouter:
    def from_a_command(authorization: Annotated[str, Header()] = "") -> None:
        if not secrets.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise HTTPException(401, "These routes are for the csks command on this machine.")

    router = APIRouter()
    private = APIRouter(prefix="/internal", dependencies=[Depends(from_a_command)])

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}  # The server listens only once its models are loaded.

    @router.get(HISTORY_CSV)
    def history(words: str = "") -> StreamingResponse:
        attachment = {"Content-Disposition": 'attachment; filename="csks-history.csv"'}
        return StreamingResponse(workspace.history.csv_lines(words), headers=attachment, media_type="text/csv")

    @private.post("/ask")
    def ask(question: Question) -> StreamingResponse:
        return _stream(lambda: workspace.ask(question))

    @private.post("/search")
    def search(query: Query) -> StreamingResponse:
        return _stream(lambda: workspace.search(query))

    @private.post("/index")
    def index(request: IndexRequest) -> StreamingResponse:
        return _stream(lambda: workspace.indexer.update(request))

    router.include_router(private)
    return router


def _stream(work: Callable[[], Iterable[object]]) -> StreamingResponse:
    """A line of JSON for each result. The work stops when the client goes."""

    def lines() -> Generator[str, None, None]:
        try:
            for result in work():
                yield json.dumps({"result": to_jsonable_python(result)}) + "\n"
        except USER_ERRORS as error:
            yield json.dumps({"error": type(error).__name__, "message": str(error)}) + "\n"

    async def body() -> AsyncIterator[str]:
        with closing(lines()) as pending:
            async for line in iterate_in_threadpool(pending):
                yield line

    return StreamingResponse(body(), media_type="application/x-ndjson")
