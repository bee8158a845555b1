"""The health check, the metrics, the exports, and the private routes by which commands reach a running server."""

import io
import json
import mimetypes
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, HTTPException, Path
from fastapi.responses import Response, StreamingResponse
from prometheus_client.exposition import choose_encoder
from pydantic_core import to_jsonable_python
from starlette.concurrency import iterate_in_threadpool

from csks_core.errors import CsksError, message_of
from csks_core.web.roles import Caller, admin, anyone
from csks_core.web.server.access import INTERNAL, METRICS
from csks_core.web.server.limits import CHANGES
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.history import Flag
from csks_core.workspace.answering.models_in_use import Switch
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.changes import stamps
from csks_core.workspace.corpus.indexing import IndexRequest
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.runs.evaluations import Export
from csks_core.workspace.runs.pairs import write_zip
from csks_core.workspace.workspace import Workspace

HISTORY_CSV = "/history.csv"

Id = Annotated[int, Path(ge=1, le=2**62)]


def export_path(run_id: int | str, kind: str) -> str:
    return f"/runs/{run_id}/{kind}"


def profile_path(run_id: int | str) -> str:
    return f"/calibrations/{run_id}/profile.toml"


def pair_path(name: str) -> str:
    return f"/pairs/{quote(name)}.zip"


def dataset_path(name: str) -> str:
    return f"/datasets/{quote(name, safe='')}"


def attachment(name: str, content: bytes) -> Response:
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(
        content, headers=disposition, media_type=mimetypes.guess_type(name)[0] or "application/octet-stream"
    )


def routes(workspace: Workspace) -> APIRouter:
    router, for_export = APIRouter(), [Depends(admin), Depends(_or_not_found)]
    private = APIRouter(prefix=INTERNAL, dependencies=[Depends(admin)])  # The gate asks these for the token.

    @router.get("/healthz", dependencies=[Depends(anyone)])
    async def health() -> dict[str, str]:
        return {"status": "ok"}  # Until the models are loaded, `server/starting.py` answers.

    @router.get(METRICS, dependencies=[Depends(admin)])
    def metrics(accept: Annotated[str, Header()] = "") -> Response:
        encode, media_type = choose_encoder(accept)
        return Response(encode(workspace.metrics.registry), media_type=media_type)

    @router.get(CHANGES)
    def changes(user: Caller) -> dict[str, str]:
        return stamps(workspace, user)

    @router.get(HISTORY_CSV)
    def history(user: Caller, words: str = "", flag: Flag | None = None) -> StreamingResponse:
        return _download("csks-history.csv", workspace.history_of(user).csv_lines(words, flags=[flag] if flag else []))

    @router.get(export_path("{run_id}", "{kind}"), dependencies=for_export)
    def run(run_id: Id, kind: Export) -> StreamingResponse:
        lines = workspace.evaluations.get(run_id).export(kind)
        return _download(f"csks-run-{run_id}" + (".json" if kind == "json" else f"-{kind}.csv"), lines)

    @router.get(profile_path("{run_id}"), dependencies=for_export)
    def profile(run_id: Id) -> StreamingResponse:
        text = workspace.calibrations.get(run_id).finished_profile().text()
        return _download(f"csks-profile-{run_id}.toml", iter([text]))

    @router.get("/pairs/{name}.zip", dependencies=for_export)
    def pair(name: str) -> Response:
        write_zip(found := workspace.pairs.get(name), archive := io.BytesIO())
        return attachment(f"{found.name}.zip", archive.getvalue())

    @router.get("/datasets/{name}", dependencies=for_export)
    def dataset(name: str) -> Response:
        return attachment(*workspace.datasets.export(name))

    @private.post("/ask")
    def ask(question: Question) -> StreamingResponse:
        return _stream(lambda: workspace.ask(question, OWNER))

    @private.post("/search")
    def search(query: Query) -> StreamingResponse:
        return _stream(lambda: workspace.search_of(OWNER)(query))

    @private.post("/index")
    def index(request: IndexRequest) -> StreamingResponse:
        return _stream(lambda: workspace.indexer.update(request))

    @private.post("/switch")
    def switch(request: Switch) -> StreamingResponse:
        return _stream(lambda: workspace.models.switch(request))

    router.include_router(private)
    return router


def _or_not_found() -> Iterator[None]:
    try:
        yield
    except CsksError as error:
        raise HTTPException(404, str(error)) from error


def _download(name: str, lines: Iterator[str]) -> StreamingResponse:
    chunks = iter(lambda: "".join(islice(lines, 500)), "")  # Each costs a change of thread.
    attachment = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks, headers=attachment, media_type=mimetypes.guess_type(name)[0])


def _stream(work: Callable[[], Iterable[object]]) -> StreamingResponse:
    """A line of JSON for each result. The work stops when the client goes."""

    def lines() -> Generator[str, None, None]:
        try:
            for result in work():
                yield json.dumps({"result": to_jsonable_python(result)}) + "\n"
        except USER_ERRORS as error:
            yield (
                json.dumps(
                    {
                        "error": type(error).__name__,
                        "message": message_of(error),
                        "command": getattr(error, "command", ""),
                    }
                )
                + "\n"
            )

    async def body() -> AsyncIterator[str]:
        with closing(lines()) as pending:
            async for line in iterate_in_threadpool(pending):
                yield line

    return StreamingResponse(body(), media_type="application/x-ndjson")
