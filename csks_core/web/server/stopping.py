"""Ends the server quietly on SIGTERM or Ctrl-C, while it loads and while pages are open."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

_GRACE_SECONDS = 1  # for requests to finish; an open page's streams never do
_STATUSES = {signal.SIGTERM: 0, signal.SIGINT: 130}


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """At once, since a thread in a download or in a model's pass cannot be interrupted.

    While it serves, uvicorn takes the signal, shuts the app down, and only then passes it on to here.
    """

    def end(number: int, _: object) -> None:
        os._exit(_STATUSES[signal.Signals(number)])

    before = {number: signal.signal(number, end) for number in _STATUSES}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, trusted_proxies: str) -> None:
        options = {"log_level": "warning", "timeout_graceful_shutdown": _GRACE_SECONDS + 1}
        options |= {"proxy_headers": bool(trusted_proxies), "forwarded_allow_ips": trusted_proxies}
        super().__init__(uvicorn.Config(app, **options))  # type: ignore[arg-type]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A stream ends as it does when its client goes. One that is too slow is cancelled, which is no error."""
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._hang_up)
        logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    cancelled = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not (cancelled or str(record.msg).startswith("Cancel "))
