"""Where Ollama is and what it has, with a way out for each thing that can be wrong."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx2

from csks_core.errors import InvalidInputError, ModelNotFoundError, PromptTooLongError, ServiceError
from csks_core.servers import RefusedError, Server, UnreachableError


class Pulled(NamedTuple):
    name: str
    digest: str
    size: int  # bytes
    about: str


def ollama_server(key: str = "", timeout: float = 2) -> Server:
    """As Ollama's own command reads OLLAMA_HOST: the port is 11434 unless a port or a scheme is given."""
    host = os.environ.get("OLLAMA_HOST", "").strip(" \"'")
    host = f"[{host}]" if host.count(":") > 1 and not {"[", "/"} & set(host) else host
    try:
        url = httpx2.URL(host if "://" in host else f"http://{host}")
    except httpx2.InvalidURL as error:
        raise InvalidInputError(f"OLLAMA_HOST is no address ({error}). Set it to HOST:PORT, or unset it.") from error
    port = url.port or (None if "://" in host or host.endswith(":80") else 11434)
    here = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # A server's own setting names all of its addresses.
    return Server(str(url.copy_with(host=here.get(url.host, url.host), port=port)), key, timeout, retries=False)


def pulled(server: Server) -> list[Pulled]:
    """Without the models that Ollama runs in its cloud, which tell no log-probabilities."""

    def read(reply: Any) -> list[Pulled]:
        local = (one for one in reply["models"] or () if not one.get("remote_host"))
        return [
            Pulled(
                one["name"],
                one["digest"],
                one["size"],
                " ".join(one.get("details", {}).get(key, "") for key in ("parameter_size", "quantization_level")),
            )
            for one in local
        ]

    with explained(server, ""):
        return server.call("/api/tags", None, read)


@contextmanager
def explained(server: Server, model: str) -> Iterator[None]:
    try:
        yield
    except UnreachableError as error:
        raise ServiceError(
            f"Ollama does not answer at {server.url}. Start it with `ollama serve`, or set OLLAMA_HOST to its address."
        ) from error
    except ServiceError as error:
        if isinstance(error, RefusedError) and error.status == httpx2.codes.NOT_FOUND and model:
            raise not_pulled(model, pulled(server)) from error
        if re.search("context (length|size)", str(error), re.IGNORECASE):  # its own words, and llama-server's
            raise too_long(model) from error
        raise


def not_pulled(model: str, present: list[Pulled]) -> Exception:
    others = f", or choose one that it has: {', '.join(one.name for one in present[:20])}" if present else ""
    return ModelNotFoundError(f"Ollama has no local model named {model}. Run `ollama pull {model}`{others}.")


def too_long(model: str) -> Exception:
    return PromptTooLongError(
        f"The prompt and the answer do not fit the context in which Ollama runs {model}. Raise the context_tokens "
        "setting, or ask with fewer passages."
    )
