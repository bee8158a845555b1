"""Web addresses, and the domains and prefixes by which a source claims them."""

import posixpath
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote, urlsplit

from csks_core.errors import InvalidInputError
from storage.sources import Source

MAX_ADDRESS, MAX_CLAIMS = 1000, 200

_HOST = re.compile(r"[\w-]+(\.[\w-]+)*")


def web_address(text: str) -> str:
    """The text as a link that is safe in any markup, or nothing if it is no http or https address."""
    if len(text) > MAX_ADDRESS or not re.fullmatch(r"https?://\S+", text, re.IGNORECASE) or not _parts(text):
        return ""
    return quote(text.replace("\\", "/"), safe="%/:?#@!$&+,;=~", errors="replace")


def check_claims(typed: Iterable[str]) -> list[str]:
    """Each as `host` or `host/path`, from a domain or the start of an address as a person types it."""
    claims = []
    for text in (part for one in typed for part in one.replace(",", " ").split()):
        whole = text.removeprefix("*.") if "://" in text else f"https://{text.removeprefix('*.')}"
        if not (web_address(whole) and (parts := _parts(whole.removesuffix("*")))):
            raise InvalidInputError(f"{text[:80]!r} is not a domain or an address, such as example.com/docs.")
        claims.append("".join(parts))
    if len(claims) > MAX_CLAIMS:
        raise InvalidInputError(f"There are {len(claims):,} addresses. A source can claim {MAX_CLAIMS} at most.")
    return list(dict.fromkeys(claims))


def claimant(address: str, sources: Iterable[Source]) -> Source | None:
    """The source with the longest claim on it. A domain has its subdomains, and a path what lies under it."""
    if not (web_address(address) and (parts := _parts(address))):
        return None
    host, path = parts

    def covers(claim: str) -> bool:
        domain, slash, _ = claim.partition("/")
        return f"{host}{path}/".startswith(f"{claim}/") or (not slash and host.endswith(f".{domain}"))

    found = ((len(claim), source) for source in sources for claim in source.addresses if covers(claim))
    return max(found, key=lambda one: one[0], default=(0, None))[1]


def _parts(address: str) -> tuple[str, str] | None:
    """Its host and path, as a browser would read them."""
    try:
        split = urlsplit(address.replace("\\", "/"))
    except ValueError:
        return None
    host = (split.hostname or "").removesuffix(".").removeprefix("www.")
    path = posixpath.normpath(f"/{unquote(split.path).lstrip('/')}").rstrip("/")
    return (host, path) if _HOST.fullmatch(host) else None
