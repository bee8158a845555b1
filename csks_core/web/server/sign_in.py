"""The sign-in page, which is plain HTML, and signing out."""

from pathlib import Path
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.concurrency import run_in_threadpool

from csks_core.errors import CsksError, TooManyAttemptsError
from csks_core.web.markup import escape, notice
from csks_core.web.roles import anyone, signed_in
from csks_core.web.server.access import COOKIE, SIGN_IN
from csks_core.workspace.access.accounts import LOCKED_SECONDS, SIGN_IN_LASTS, Accounts

SIGN_OUT = "/sign-out"

_PAGE = Path(__file__).parents[1] / "static" / "sign-in.html"
_MAX_FORM_BYTES = 10_000


def sign_in_routes(accounts: Accounts) -> APIRouter:
    router = APIRouter()

    @router.get(SIGN_IN, dependencies=[Depends(anyone)])
    def show(request: Request) -> Response:
        return RedirectResponse("/", 303) if request.user else _page()

    @router.post(SIGN_IN, dependencies=[Depends(anyone)])
    async def sign_in(request: Request) -> Response:
        form = await _form(request)
        name, address = form.get("name", ""), request.client.host if request.client else ""
        try:
            token = await run_in_threadpool(accounts.sign_in, name, form.get("password", ""), address)
        except TooManyAttemptsError as error:
            return _page(name, str(error), 429, {"Retry-After": str(LOCKED_SECONDS)})
        except CsksError as error:
            return _page(name, str(error), 401)
        response = RedirectResponse("/", 303)
        secure = request.headers.get("origin", "").startswith("https:")  # behind a proxy that ends TLS
        response.set_cookie(COOKIE, token, int(SIGN_IN_LASTS.total_seconds()), secure=secure, httponly=True)
        return response

    @router.post(SIGN_OUT, dependencies=[Depends(signed_in)])
    def sign_out(request: Request) -> Response:
        accounts.sign_out(request.cookies.get(COOKIE, ""))
        response = RedirectResponse(SIGN_IN, 303)
        response.delete_cookie(COOKIE)
        return response

    return router


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise HTTPException(413, "That is too long for a name and a password.")
    return dict(parse_qsl(body.decode(errors="replace")))


def _page(name: str = "", error: str = "", status: int = 200, headers: dict[str, str] | None = None) -> HTMLResponse:
    page = _PAGE.read_text(encoding="utf-8").replace("{name}", escape(name))
    return HTMLResponse(page.replace("{error}", notice(error, "error") if error else ""), status, headers)
