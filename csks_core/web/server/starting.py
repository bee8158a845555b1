"""Answers on the server's socket while it loads: 503, with a page that says what is left and then becomes the app.

It knows no accounts, so it names no model. It uses the standard library alone, since the rest is still being imported.
"""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

PARTS = {"models": "The target and its proxies", "search": "Search", "page": "The page"}

_PAGE = Path(__file__).parents[1] / "static" / "starting.html"
_NOT_YET = {
    "message": "CSKS is starting. Try again shortly.",
    "type": "server_error",
    "param": None,
    "code": "starting",
}
_HEADERS = {
    "Retry-After": "1",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'",
}
_LONGEST_BODY = 1 << 20


class Starting:
    def __init__(self) -> None:
        self.states = dict.fromkeys(PARTS, "waiting")

    @contextmanager
    def loading(self, part: str) -> Iterator[None]:
        self.states[part] = "loading"
        yield
        self.states[part] = "ready"

    def reply(self, path: str, accept: str) -> tuple[str, str]:
        """Its type and its body."""
        if path.partition("?")[0] == "/healthz":
            return "application/json", json.dumps({"status": "starting", "parts": self.states})
        if "text/html" not in accept:
            return "application/json", json.dumps({"error": _NOT_YET})
        lines = (
            f'<li>{PARTS[part]} <span data-part="{part}" class="{state}">{state}</span></li>'
            for part, state in self.states.items()
        )
        return "text/html; charset=utf-8", _PAGE.read_text(encoding="utf-8").replace("{parts}", "".join(lines))


@contextmanager
def starting_page(listener: socket.socket) -> Iterator[Starting]:
    """The socket goes on listening afterwards, so a request that comes in between waits for the real server."""
    starting = Starting()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def handle(self) -> None:
            with suppress(OSError):  # The client has gone.
                super().handle()

        def do_GET(self) -> None:
            with suppress(ValueError):  # A body that is left unread resets the connection, and the reply is lost.
                self.rfile.read(min(max(int(self.headers.get("Content-Length", 0)), 0), _LONGEST_BODY))
            kind, text = starting.reply(self.path, self.headers.get("Accept", ""))
            self.send_response(503)
            for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(text.encode()))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else text.encode())

        do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            pass

    listener.listen()
    with ThreadingTCPServer(("", 0), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket, server.daemon_threads = listener.dup(), True
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield starting
        finally:
            server.shutdown()
