"""Calls to a server that the user named: a few retries, then an error that says why and shows no key."""

import ipaddress
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

from csks_core.errors import InvalidInputError, ServiceError

T = TypeVar("T")

_PAUSES = (0.5, 1.0, 2.0, 4.0)  # seconds before each retry
_LONGEST_PAUSE = 30  # that a Retry-After can ask for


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

    def __init__(self, url: str, key: str = "", timeout: float = 300) -> None:
        check_address(url)
        self.url, self._key = url.rstrip("/"), key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InvalidInputError(f"The key for {self.url} has characters that no key has. Copy it again.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._client = httpx.Client(headers=headers, timeout=httpx.Timeout(timeout, connect=min(timeout, 10)))
        weakref.finalize(self, self._client.close)

    def call(self, path: str, body: dict[str, Any] | None, read: Callable[[Any], T]) -> T:
        """What `read` makes of the reply to a POST, or without a body to a GET."""
        url = self.url + path
        for pause in (*_PAUSES, None):
            asked = ""
            try:
                response = self._client.request("GET" if body is None else "POST", url, json=body)
                cause, asked = f"status {response.status_code}", response.headers.get("retry-after", "")
                cause += f": {self._quoted(response)}"
                if not (response.is_success or response.is_server_error or response.status_code in (408, 429)):
                    break
                if response.is_success and not (reply := response.json()).get("error"):  # Some errors are 200s.
                    return read(reply)
            except httpx.TimeoutException:
                cause = "it timed out"
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = str(error) or type(error).__name__
            except (ValueError, LookupError, TypeError, AttributeError):
                cause = f"a reply of another shape: {self._quoted(response)}"
            if pause is not None:
                time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
        raise ServiceError(f"{url} gave no answer ({cause}). Check the address, the model and the key, then retry.")

    def _quoted(self, response: httpx.Response) -> str:
        """A server that refuses a key may repeat it."""
        return (response.text.replace(self._key, "…") if self._key else response.text)[:200]
