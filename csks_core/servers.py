"""Calls to a server that the user named: a few retries, then an error that says why and shows no key."""

import ipaddress
import json
import time
import weakref
from collections.abc import Callable, Generator
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2

from csks_core.errors import InvalidInputError, ServiceError

T = TypeVar("T")

_PAUSES = (0.5, 1.0, 2.0, 4.0)  # seconds before each retry
_LONGEST_PAUSE = 30  # that a Retry-After can ask for


class UnreachableError(ServiceError):
    """Nothing listens there."""


class RefusedError(ServiceError):
    """It understood the request, and will not do it."""

    def __init__(self, message: str, status: int, text: str) -> None:
        super().__init__(message)
        self.status, self.text = status, text


def check_address(url: str) -> None:
    if url and (not url.lower().startswith(("http://", "https://")) or "@" in url.split("/")[2]):
        raise InvalidInputError("A server's address must start with http:// or https://, and hold no password.")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Server:
    """Threads may share it."""

    def __init__(self, url: str, key: str = "", timeout: float = 300, retries: bool = True) -> None:
        check_address(url)
        self.url, self._key = url.rstrip("/"), key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InvalidInputError(f"The key for {self.url} has characters that no key has. Copy it again.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._pauses, waits = _PAUSES if retries else (), httpx2.Timeout(timeout, connect=min(timeout, 10))
        # A proxy that the environment names could not reach this machine's loopback, and must not see its passages.
        direct = httpx2.HTTPTransport() if is_loopback(urlsplit(url).hostname or "") else None
        self._client = httpx2.Client(headers=headers, timeout=waits, transport=direct)
        weakref.finalize(self, self._client.close)

    def call(self, path: str, body: dict[str, Any] | None, read: Callable[[Any], T]) -> T:
        """What `read` makes of the reply to a POST, or without a body to a GET."""
        for pause in (*self._pauses, None):
            asked, failure = "", ServiceError
            try:
                response = self._client.request("GET" if body is None else "POST", self.url + path, json=body)
                self._check_refusal(path, response)
                cause, asked = self._status(response), response.headers.get("retry-after", "")
                if response.is_success and not (reply := response.json()).get("error"):  # Some errors are 200s.
                    return read(reply)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                cause, failure = _cause(error)
            except (ValueError, LookupError, TypeError, AttributeError):
                cause = f"a reply of another shape: {self._quoted(response)}"
            if pause is not None:
                time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
        raise failure(self._message(path, cause))

    def stream(self, path: str, body: dict[str, Any]) -> Generator[Any, None, None]:
        """Each line of the reply to a POST, as JSON. Closing it closes the connection."""
        try:
            with self._client.stream("POST", self.url + path, json=body) as response:
                if not response.is_success:
                    response.read()
                    self._check_refusal(path, response)
                    raise ServiceError(self._message(path, self._status(response)))
                # Bytes, since a line of text may also end at characters that JSON leaves as they are.
                rest = b""
                for chunk in response.iter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for event in map(json.loads, lines):
                        if event.get("error"):
                            raise ServiceError(self._message(path, str(event["error"])[:200]))
                        yield event
        except (httpx2.HTTPError, json.JSONDecodeError) as error:
            cause, failure = _cause(error)
            raise failure(self._message(path, cause)) from error

    def _check_refusal(self, path: str, response: httpx2.Response) -> None:
        if not (response.is_success or response.is_server_error or response.status_code in (408, 429)):
            message = self._message(path, self._status(response))
            raise RefusedError(message, response.status_code, self._quoted(response))

    def _status(self, response: httpx2.Response) -> str:
        return f"status {response.status_code}: {self._quoted(response)}"

    def _message(self, path: str, cause: str) -> str:
        return f"{self.url}{path} gave no answer ({cause}). Check the address, the model and the key, then retry."

    def _quoted(self, response: httpx2.Response) -> str:
        """A server that refuses a key may repeat it."""
        return (response.text.replace(self._key, "…") if self._key else response.text)[:200]


def _cause(error: Exception) -> tuple[str, type[ServiceError]]:
    cause = "it timed out" if isinstance(error, httpx2.TimeoutException) else str(error) or type(error).__name__
    return cause, UnreachableError if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else ServiceError
