"""Gathers the API's routes, with their OpenAPI page and the limits on a request's size."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from csks_core.web.access import API, API_DOCS
from csks_core.web.api.asking import asking_routes
from csks_core.web.api.chat import chat_routes
from csks_core.web.api.documents import document_routes
from csks_core.web.api.errors import HANDLED, ApiError, respond
from csks_core.web.api.jobs import job_routes
from csks_core.web.api.line import Line
from csks_core.web.uploads import upload_mb
from csks_core.workspace.workspace import Workspace

JSON_MB = 16

_UPLOADS = (f"{API}/documents", f"{API}/datasets")
_ABOUT = "Steered answers through OpenAI's chat completions, and REST for the rest. Errors have OpenAI's shape."


def api_routes(workspace: Workspace) -> list[APIRouter]:
    line = Line(workspace.settings.max_requests)
    return [
        chat_routes(workspace, line),
        asking_routes(workspace, line),
        document_routes(workspace),
        job_routes(workspace),
    ]


def api(workspace: Workspace) -> FastAPI:
    docs = API_DOCS.removeprefix(API)
    app = FastAPIOffline(
        docs,
        None,
        static_url=f"{docs}/static",
        title="CSKS",
        version=version("csks"),
        description=_ABOUT,
        swagger_ui_parameters={"validatorUrl": None},  # It would send the spec's address to swagger.io.
        exception_handlers=dict.fromkeys([*HANDLED, Exception], respond),
        generate_unique_id_function=lambda route: route.name,
    )
    key = HTTPBearer(description="Needed once there are accounts.", auto_error=False)  # The gate checks it.
    errors = {"description": "`error` has a `message`, `type`, `param` and `code`."}
    for router in api_routes(workspace):
        app.include_router(router, dependencies=[Depends(key)], responses={"4XX": errors, "5XX": errors})
    app.add_middleware(_limited, upload_mb(workspace.settings))
    return app


def _limited(app: ASGIApp, files_mb: int) -> ASGIApp:
    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        megabytes = files_mb if scope["path"] in _UPLOADS else JSON_MB
        if int(Headers(scope=scope).get("content-length", 0)) > megabytes * 1_000_000:
            refusal = ApiError(413, f"The request is over the limit of {megabytes:,} MB. Send less at a time.")
            await refusal.response()(scope, receive, send)
        else:  # It may give no length.
            await RequestBodyLimitMiddleware(app, megabytes * 1_000_000)(scope, receive, send)

    return limited
