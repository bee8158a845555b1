"""Gathers the API's routes, with their OpenAPI page."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.routing import Route

from csks_core.web.api.asking import asking_routes
from csks_core.web.api.audits import audit_routes
from csks_core.web.api.chat import chat_routes
from csks_core.web.api.collections import collection_routes
from csks_core.web.api.documents import document_routes
from csks_core.web.api.embeddings import embedding_routes
from csks_core.web.api.history import history_routes
from csks_core.web.api.jobs import job_routes
from csks_core.web.api.mcp import McpEndpoint
from csks_core.web.api.queue import RequestQueue
from csks_core.web.api.responses import response_routes
from csks_core.web.api.syncs import sync_routes
from csks_core.web.server.access import API, API_DOCS, MCP
from csks_core.web.server.errors import HANDLED, respond
from csks_core.workspace.workspace import Workspace

_ABOUT = "Steered answers through OpenAI's chat completions, and REST for the rest. Errors have OpenAI's shape."


def api_routes(workspace: Workspace, queue: RequestQueue) -> list[APIRouter]:
    return [
        chat_routes(workspace, queue),
        response_routes(workspace, queue),
        embedding_routes(workspace),
        asking_routes(workspace, queue),
        document_routes(workspace),
        collection_routes(workspace),
        history_routes(workspace),
        audit_routes(workspace),
        job_routes(workspace),
        sync_routes(workspace),
    ]


def mount_api(app: FastAPI, workspace: Workspace) -> None:
    """With the tools for agents, which share its queue."""
    queue = RequestQueue(workspace.settings.max_requests, workspace.metrics)
    app.router.routes.append(Route(MCP, McpEndpoint(workspace, queue), methods=["POST"]))
    app.mount(API, _api(workspace, queue))


def _api(workspace: Workspace, queue: RequestQueue) -> FastAPI:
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
    for router in api_routes(workspace, queue):
        app.include_router(router, dependencies=[Depends(key)], responses={"4XX": errors, "5XX": errors})
    return app
