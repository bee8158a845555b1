"""Starts the server: take the port and the home, load the models, then listen."""

import os
import shutil
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI

from csks_core.errors import HomeInUseError, InvalidInputError
from csks_core.servers import is_loopback
from csks_core.web.access import API, Gate
from csks_core.workspace.server_link import ADDRESS_FILE
from csks_core.workspace.workspace import Workspace

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}  # and how this machine reaches it


def run_server(workspace: Workspace, announce: Callable[[str], None]) -> None:
    settings = workspace.settings
    with workspace.indexer.owner() as other:
        if other:
            raise HomeInUseError(f"A server already runs on {settings.home}, at {other.url}. Open that, or stop it.")
        if not (is_loopback(settings.host) or workspace.accounts.exist()):
            raise InvalidInputError(
                f"The host '{settings.host}' is not a loopback address, and there are no accounts, so anyone who "
                "reached it could read and delete your documents. Run `csks users add NAME` first, or use 127.0.0.1."
            )
        with _bind(settings.host, settings.port) as listener:
            announce(f"Loading {settings.target}. The first start downloads and converts models.")
            workspace.load_models()
            for caution in workspace.cautions():
                announce(caution)
            host = _EVERY_ADDRESS.get(settings.host, f"[{settings.host}]" if ":" in settings.host else settings.host)
            app = _app(workspace, f"http://{host}:{listener.getsockname()[1]}", announce)
            listener.listen()
            config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2, proxy_headers=False)
            uvicorn.Server(config).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    if os.name != "nt":  # There it would let two servers share the port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise HomeInUseError(
            f"Port {port} of {host} cannot be used: {error.strerror}. Choose another with --port or --host."
        ) from error
    return listener


def _app(workspace: Workspace, url: str, announce: Callable[[str], None]) -> FastAPI:
    home, link = workspace.settings.home, workspace.link(url)
    # Uploads wait in the home, which only its user can read, and are deleted once they have been read.
    os.environ["GRADIO_TEMP_DIR"] = str(home / "incoming")
    shutil.rmtree(home / "incoming", ignore_errors=True)
    from csks_core.web.api.app import api  # Gradio reads that variable as it is imported.
    from csks_core.web.page import mount_page
    from csks_core.web.routes import routes
    from csks_core.web.sign_in import sign_in_routes

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        link.publish(home)
        announce(f"CSKS is ready at {url}")
        with workspace.jobs.supervisor.tending():
            yield
        (home / ADDRESS_FILE).unlink(missing_ok=True)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(Gate, workspace, link.token)
    app.include_router(routes(workspace))
    app.include_router(sign_in_routes(workspace.accounts))
    app.mount(API, api(workspace))
    mount_page(app, workspace)
    return app
