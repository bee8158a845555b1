"""Starts the server: take the home and the port, show what is loading, then serve.

The web's libraries are imported where they are needed, since the page that shows the loading does without them.
"""

import gc
import os
import shutil
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, contextmanager
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING

from csks_core.errors import HomeInUseError, InvalidInputError
from csks_core.servers import is_loopback
from csks_core.web.server.gradio_import import import_gradio
from csks_core.web.server.heap import share_heaps, trimming
from csks_core.web.server.starting import Starting, starting_page
from csks_core.web.server.stopping import Server, ending_on_signals
from csks_core.workspace.server_link import ServerLink
from csks_core.workspace.upkeep.keeping_up import keeping_up
from csks_core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from fastapi import FastAPI

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}  # and how this machine reaches it


def run_server(workspace: Workspace, announce: Callable[[str], None]) -> None:
    share_heaps()
    settings = workspace.settings
    if settings.oidc_issuer and not settings.oidc_client_id:
        raise InvalidInputError("oidc_issuer is set, and oidc_client_id is not. Register CSKS there, and give its id.")
    with ending_on_signals(), workspace.indexer.owner() as other:
        if other:
            raise HomeInUseError(f"A server already runs on {settings.home}, at {other.url}. Open that, or stop it.")
        if not (is_loopback(settings.host) or workspace.accounts.exist()):
            raise InvalidInputError(
                f"The host '{settings.host}' is not a loopback address, and there are no accounts, so anyone who "
                "reached it could read and delete your documents. Run `csks users add NAME` first, or use 127.0.0.1."
            )
        with _bind(settings.host, settings.port) as listener:
            host = _EVERY_ADDRESS.get(settings.host, f"[{settings.host}]" if ":" in settings.host else settings.host)
            port = listener.getsockname()[1]
            with starting_page(listener) as starting, _collecting_no_garbage():
                announce(
                    f"Loading {settings.target} at http://{host}:{port}. The first start downloads and converts models."
                )
                models_loaded = _load_models(workspace, starting)
                with starting.loading("search"):
                    workspace.models.load_encoders()
                    import_module("chromadb")
                with starting.loading("page"):
                    app = _app(workspace, host, port, announce)
                models_loaded.result()
                for caution in workspace.models.cautions():
                    announce(caution)
            Server(app, settings.trusted_proxies).run([listener])


def _load_models(workspace: Workspace, starting: Starting) -> Future[None]:
    """Graphs load in a thread, beside the imports. torch's libraries do not: two threads' imports can deadlock."""
    starting.states["models"] = "loading"
    steerer, loaded = workspace.models.steerer(), Future[None]()

    def load() -> None:
        try:
            with starting.loading("models"):
                workspace.models.load_steerer()
            loaded.set_result(None)
        except Exception as error:  # `result` raises it in the main thread.
            loaded.set_exception(error)

    if steerer.loaded_with["backend"] == "onnx":
        import_module("csks_core.models.onnx.runtime")
        Thread(target=load, daemon=True).start()
    else:
        load()
        loaded.result()
    return loaded


@contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """The libraries make millions of objects as they load, and Python would spend seconds looking through them."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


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


def _app(workspace: Workspace, host: str, port: int, announce: Callable[[str], None]) -> "FastAPI":
    settings, link = workspace.settings, ServerLink(f"http://{host}:{port}", {})
    # Uploads wait in the home, which only its user can read, and are deleted once they have been read.
    incoming = workspace.home.incoming / f"{socket.gethostname()}-{port}"
    os.environ["GRADIO_TEMP_DIR"] = str(incoming)
    shutil.rmtree(incoming if settings.chroma_url else incoming.parent, ignore_errors=True)
    import_gradio()  # It reads that variable as it is imported.
    from fastapi import FastAPI

    from csks_core.web.api.app import mount_api
    from csks_core.web.page.app import mount_page
    from csks_core.web.routes import routes
    from csks_core.web.server.access import Gate
    from csks_core.web.server.counting import Counting
    from csks_core.web.server.limits import Limits
    from csks_core.web.server.sign_in import sign_in_routes

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, incoming, ignore_errors=True)
            stack.enter_context(trimming())
            stack.enter_context(workspace.api_log.expiring())
            if settings.run_jobs:
                stack.enter_context(workspace.jobs.supervisor.tending())
                stack.enter_context(workspace.syncs.keeping_watch())
            # With a Chroma server this may be one of several, and commands need none of them.
            stack.enter_context(
                keeping_up(workspace, True) if settings.chroma_url else workspace.models.served_at(link)
            )
            announce(f"CSKS is ready at {link.url}")
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    if settings.oidc_issuer:
        from csks_core.web.server.provider import add_provider

        add_provider(app, workspace)
    app.add_middleware(Limits, settings)
    app.add_middleware(Gate, workspace, link.token)
    app.add_middleware(Counting, workspace.metrics)
    app.include_router(routes(workspace))
    app.include_router(sign_in_routes(workspace))
    mount_api(app, workspace)
    mount_page(app, workspace)
    return app
