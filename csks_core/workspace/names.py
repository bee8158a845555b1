"""The names of collections, sources and documents, however they were typed."""

import unicodedata

from csks_core.errors import InvalidInputError
from csks_core.steering.request import well_formed

DEFAULT_COLLECTION = "default"
DEFAULT_SOURCE = "uploads"
MAX_NAME = 200


def collection_name(name: str | None) -> str:
    return _name(name or "", "collection").lower() or DEFAULT_COLLECTION


def source_name(name: str | None) -> str:
    return _name(name or "", "source") or DEFAULT_SOURCE


def document_name(path: str) -> str:
    """A relative path with forward slashes. It is only ever a label: no file is opened or written by it."""
    parts = _printable(path).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def _name(name: str, kind: str) -> str:
    if len(name) > MAX_NAME:
        raise InvalidInputError(f"The {kind}'s name has {len(name):,} characters. Keep it to {MAX_NAME}.")
    return " ".join(_printable(name).split())


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", well_formed(text)))
