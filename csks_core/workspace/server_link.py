"""How a command reaches the running server: on loopback, with a token that only the home's user can read."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import httpx2
from pydantic import TypeAdapter

from csks_core import errors
from csks_core.answering.profiles import Profile
from csks_core.atomic import replacing
from csks_core.settings import ModelSettings

ADDRESS_FILE = "server.json"

T = TypeVar("T")


@dataclass(frozen=True)
class ServerLink:
    url: str
    models: ModelSettings  # the settings that its models were loaded with
    profile: Profile | None = None  # the one that it was started with
    token: str = field(default_factory=secrets.token_urlsafe)

    def publish(self, home: Path) -> None:
        with replacing(home / ADDRESS_FILE, private=True) as file:
            file.write(_LINK.dump_json(self))

    @staticmethod
    def find(home: Path) -> "ServerLink | None":
        try:
            return _LINK.validate_json((home / ADDRESS_FILE).read_bytes())
        except FileNotFoundError:
            return None

    def call(self, action: str, request: object, kind: type[T]) -> Iterator[T]:
        """The server's stream of results. Closing it stops the work there."""
        results = TypeAdapter(kind)
        try:
            with httpx2.stream(
                "POST",
                f"{self.url}/internal/{action}",
                content=TypeAdapter(type(request)).dump_json(request),
                headers={"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
                timeout=httpx2.Timeout(None, connect=10),
                trust_env=False,  # A proxy must not see the token or the question.
            ) as response:
                for line in response.raise_for_status().iter_lines():
                    message = json.loads(line)
                    if "error" in message:
                        raise getattr(errors, message["error"], errors.CsksError)(
                            message["message"], message["command"]
                        )
                    yield results.validate_python(message["result"])
        except httpx2.HTTPError as error:
            raise errors.HomeInUseError(
                f"The server at {self.url} owns this home but did not answer ({error}). Try again, or restart it."
            ) from error


_LINK = TypeAdapter(ServerLink)
