"""The pages that sign a user in and change their password, which are plain HTML, and signing out."""

from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.concurrency import run_in_threadpool

from csks_core.errors import CsksError, ForbiddenError, InvalidInputError, TooManyAttemptsError
from csks_core.settings import Settings
from csks_core.web.markup import Markup, notice, tag
from csks_core.web.roles import Caller, anyone
from csks_core.web.server.access import COOKIE, PASSWORD, PROVIDER, SIGN_IN, SIGN_OUT
from csks_core.workspace.access.accounts import LOCKED_SECONDS, PASSWORD_LENGTHS, SIGN_IN_LASTS
from csks_core.workspace.workspace import Workspace

_PAGE = Path(__file__).parents[1] / "static" / "account.html"
_MAX_FORM_BYTES = 10_000
_AFTER = {
    "ended": "Your sign-in has ended. Sign in again, and you will find the page as you left it.",
    "signing-out": "You are signed out.",
}


def sign_in_routes(workspace: Workspace) -> APIRouter:
    router, accounts = APIRouter(), workspace.accounts

    @router.get(SIGN_IN, dependencies=[Depends(anyone)])
    def show(request: Request, after: str = "") -> Response:
        return RedirectResponse("/", 303) if request.user else sign_in_page(workspace.settings, after=after)

    @router.post(SIGN_IN, dependencies=[Depends(anyone)])
    async def sign_in(request: Request) -> Response:
        form = await _form(request)
        name = form.get("name", "")
        try:
            token = await run_in_threadpool(accounts.sign_in, name, form.get("password", ""), _address(request))
        except CsksError as error:
            return sign_in_page(workspace.settings, name, error, 401)
        return with_cookie(RedirectResponse("/", 303), request, token)

    @router.post(SIGN_OUT, dependencies=[Depends(anyone)])
    def sign_out(request: Request) -> Response:
        """Also for a page whose sign-in has ended already."""
        accounts.sign_out(request.cookies.get(COOKIE, ""))
        response = RedirectResponse(f"{SIGN_IN}?after=signing-out", 303)
        response.delete_cookie(COOKIE)
        return response

    @router.get(PASSWORD)
    def show_password(user: Caller) -> Response:
        return _password_page() if user.has_password else RedirectResponse("/", 303)

    @router.post(PASSWORD)
    async def change_password(request: Request, user: Caller) -> Response:
        form = await _form(request)
        old, new, again = (form.get(name, "") for name in ("old", "new", "again"))
        revoke = "revoke" in form
        try:
            if new != again:
                raise InvalidInputError("The two new passwords differ. Type them again.")
            token = await run_in_threadpool(accounts.change_password, user, old, new, _address(request), revoke)
        except CsksError as error:
            return _password_page(error, 403 if isinstance(error, ForbiddenError) else 400)
        keys = "Your API keys are revoked." if revoke else "Your API keys still work."
        done = tag("p", f"Your password is changed, and you are signed out everywhere else. {keys}", role="status")
        return with_cookie(_page("Your password", PASSWORD, [done, tag("a", "Back to CSKS", href="/")]), request, token)

    return router


def is_https(request: Request) -> bool:
    """Behind a proxy that ends TLS."""
    forwarded = request.headers.get("x-forwarded-proto", "")
    return request.headers.get("origin", "").startswith("https:") or forwarded.startswith("https")


def with_cookie(response: Response, request: Request, token: str) -> Response:
    response.set_cookie(COOKIE, token, int(SIGN_IN_LASTS.total_seconds()), secure=is_https(request), httponly=True)
    return response


def sign_in_page(
    settings: Settings, name: str = "", error: CsksError | None = None, status: int = 200, after: str = ""
) -> Response:
    provider = tag("a", "Sign in with your organisation", href=PROVIDER, cls="provider")
    children = [
        *([tag("p", _AFTER[after], cls="status", role="status")] if after in _AFTER else []),
        *([provider] if settings.oidc_issuer else []),
        _field("Name", "name", autocomplete="username", value=name, autocapitalize="none", autofocus=""),
        _field("Password", "password", type="password", autocomplete="current-password"),
        tag("button", "Sign in"),
        tag("p", "An admin of this server can make you an account, or a new password."),
    ]
    return _page("Sign in to CSKS", SIGN_IN, children, error, status)


def _password_page(error: CsksError | None = None, status: int = 200) -> Response:
    new = {"type": "password", "autocomplete": "new-password", "minlength": PASSWORD_LENGTHS[0]}
    children = [
        _field("Present password", "old", type="password", autocomplete="current-password", autofocus=""),
        _field("New password", "new", **new),
        _field("New password again", "again", **new),
        tag("label", tag("input", type="checkbox", name="revoke", checked=""), "Revoke my API keys too", cls="tick"),
        tag("button", "Change the password"),
        tag("a", "Back to CSKS", href="/"),
    ]
    return _page("Your password", PASSWORD, children, error, status)


def _field(label: str, name: str, **attributes: Any) -> Markup:
    return tag("label", label, tag("input", name=name, required="", **attributes))


def _page(title: str, path: str, children: list[Markup], error: CsksError | None = None, status: int = 200) -> Response:
    told = notice(str(error), "error") if error else ""
    form = tag("form", tag("h1", "CSKS"), told, *children, method="post", action=path)
    page = _PAGE.read_text(encoding="utf-8").replace("{title}", title).replace("{form}", form)
    if isinstance(error, TooManyAttemptsError):
        return HTMLResponse(page, 429, {"Retry-After": str(LOCKED_SECONDS)})
    return HTMLResponse(page, status)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise HTTPException(413, "That is too long for a name and a password.")
    return dict(parse_qsl(body.decode(errors="replace")))
