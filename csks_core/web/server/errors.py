"""Every error of the API, in OpenAI's shape."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from csks_core import errors
from csks_core.answering.request import well_formed
from csks_core.workspace import USER_ERRORS


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        param: str | None = None,
        code: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.param, self.code, self.headers = status, param, code, headers

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        message, param = _brief(str(self)), self.param and _brief(self.param)
        return {"error": {"message": message, "type": kind, "param": param, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, self.headers)


HANDLED = (ApiError, HTTPException, RequestValidationError, ClientDisconnect, *USER_ERRORS)

_UNION_MEMBER = re.compile(r"^(str|float|[A-Z]\w*[a-z])$|\[")  # how pydantic says which of a field's types it tried
_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:[A-Z]:)?[/\\](?:[^/\\:'"\n]{1,255}[/\\])+""")
_LONGEST = 2000  # characters of a message, which may repeat what it was sent
# What Python's JSON parser raises, other than for bad syntax.
_UNPARSED = {
    ValueError: "The body has a number with thousands of digits. Send it as a string.",
    RecursionError: "The body is nested too deeply.",
    UnicodeDecodeError: "The body is not UTF-8.",
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# The first that fits is taken. The errors of the store and the indexes fit none, and are a 503.
_STATUSES: dict[type[Exception], tuple[int, str | None]] = {
    errors.PromptTooLongError: (400, "context_length_exceeded"),
    errors.NotFoundError: (404, None),
    errors.ForbiddenError: (403, None),
    errors.StaleIndexError: (409, None),
    errors.ServiceError: (502, None),
    errors.NotEnoughMemoryError: (503, None),
    errors.CsksError: (400, None),
    ClientDisconnect: (499, None),
}

log = logging.getLogger(__name__)


def as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, HTTPException):
        cause = next((text for kind, text in _UNPARSED.items() if type(error.__cause__) is kind), None)
        return ApiError(error.status_code, cause or str(error.detail), headers=error.headers)
    if isinstance(error, RequestValidationError):
        return _invalid(error.errors()[0])
    if not isinstance(error, HANDLED):
        return ApiError(500, "CSKS failed on this request. The server's log has the details.")
    status, code = next((found for kind, found in _STATUSES.items() if isinstance(error, kind)), (503, None))
    if status == 503:  # A client has no need of the server's paths, and its admin finds them in the log.
        log.warning("%s", error)
        return ApiError(status, _FOLDERS.sub("", getattr(error, "strerror", None) or str(error)), code=code)
    return ApiError(status, str(error), code=code)


def respond(_: Request, error: Exception) -> JSONResponse:
    return as_api_error(error).response()


def unsupported(name: str) -> ApiError:
    name = well_formed(name[:100])
    return ApiError(400, f"CSKS does not support the option '{name}'. Leave it out.", name, "unsupported_parameter")


def _brief(text: str) -> str:
    """Its two ends, which name the cause and the way out."""
    return well_formed(text if len(text) <= _LONGEST else f"{text[: _LONGEST // 4]}…{text[-_LONGEST // 4 :]}")


def _invalid(problem: dict[str, Any]) -> ApiError:
    place = problem["loc"][1:]
    if problem["type"] == "json_invalid" or not place:
        return ApiError(400, "The body must be a JSON object, sent as Content-Type: application/json.")
    name = ".".join(str(part) for part in place if not _UNION_MEMBER.search(str(part)))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return unsupported(name)
    return ApiError(400, f"'{name}' cannot be used: {problem['msg'].removeprefix('Value error, ').rstrip('.')}.", name)
