"""Signing in at an OpenID Connect provider. Authlib runs the code flow, with PKCE, and checks the ID token."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import RedirectResponse, Response
from joserfc.errors import JoseError
from starlette.concurrency import run_in_threadpool
from starlette.middleware.sessions import SessionMiddleware

from csks_core.errors import CsksError, ForbiddenError, ServiceError
from csks_core.web.roles import anyone
from csks_core.web.server.access import BACK_FROM_PROVIDER, PROVIDER
from csks_core.web.server.sign_in import is_https, sign_in_page, with_cookie
from csks_core.workspace.workspace import Workspace

_FLOW_SECONDS = 600  # that a user may take at the provider
_TIMEOUT_SECONDS = 15
_PERSONAL_ACCOUNTS = "9188040d-6c67-4c5b-b112-36a304b66dad"  # Microsoft's tenant, in which anyone chooses a name

log = logging.getLogger(__name__)


def add_provider(app: FastAPI, workspace: Workspace) -> None:
    """The flow's state is in a signed cookie of its own, which ties the way back to the browser that set out."""
    app.add_middleware(SessionMiddleware, secrets.token_urlsafe(), "csks_oidc", _FLOW_SECONDS, PROVIDER)
    app.include_router(provider_routes(workspace))


def provider_routes(workspace: Workspace) -> APIRouter:
    router, settings = APIRouter(dependencies=[Depends(anyone)]), workspace.settings
    client: Any = OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_key or None,
        server_metadata_url=f"{settings.oidc_issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
    )

    def refusal(error: CsksError) -> Response:
        return sign_in_page(settings, "", error, 502 if isinstance(error, ServiceError) else 403)

    @router.get(PROVIDER)
    async def set_out(request: Request) -> Response:
        back = f"{'https' if is_https(request) else 'http'}://{request.headers.get('host')}{BACK_FROM_PROVIDER}"
        try:
            with _explained():
                redirect: Response = await client.authorize_redirect(request, back)
        except CsksError as error:
            return refusal(error)
        return redirect

    @router.get(BACK_FROM_PROVIDER)
    async def come_back(request: Request) -> Response:
        try:
            with _explained():
                tokens = await client.authorize_access_token(request)
                claims = tokens["userinfo"]
                identity = f"{claims['iss']} {claims['sub']}"
                name = _vouched_for(claims, settings.oidc_name_claim)
                if not name and settings.oidc_name_claim not in claims:  # The ID token may have nothing but the id.
                    name = _vouched_for(await client.userinfo(token=tokens), settings.oidc_name_claim)
            token = await run_in_threadpool(workspace.accounts.sign_in_as, identity, name, settings.oidc_sign_up)
        except CsksError as error:
            return refusal(error)
        return with_cookie(RedirectResponse("/", 303), request, token)

    return router


def _vouched_for(claims: Mapping[str, Any], claim: str) -> str | None:
    """Some providers let anyone type any address.

    Microsoft Entra ID says that one is verified only in the optional `xms_edov`. But a member of its tenant signs in
    under a name that the tenant's admins gave, and a guest's token names another provider, in `idp`.
    """
    if claim == "email" and not any(claims.get(flag) in (True, "true") for flag in ("email_verified", "xms_edov")):
        issuer, tenant = str(claims.get("iss")), claims.get("tid", _PERSONAL_ACCOUNTS)
        if tenant == _PERSONAL_ACCOUNTS or f"/{tenant}/" not in issuer or claims.get("idp", issuer) != issuer:
            return None
        claim = "preferred_username"
    return name if isinstance(name := claims.get(claim), str) else None


@contextmanager
def _explained() -> Iterator[None]:
    """The cause goes to the log alone, since anyone can put words into the address of the way back."""
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        log.warning("A sign-in at the provider failed: %.300r", str(error))
        raise ForbiddenError("The provider did not sign you in, or that took too long. Try again.") from error
    except (httpx2.HTTPError, ValueError, KeyError, RuntimeError) as error:
        log.warning("The provider cannot be used: %.300r", error)
        raise ServiceError("The provider gave no usable answer. Try again, or ask an admin.") from error
