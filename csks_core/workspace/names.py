"""The names of collections, sources, users, keys, data sets, pairs and documents, however they were typed."""

import re
import unicodedata

from csks_core.errors import InvalidInputError
from csks_core.steering.request import well_formed

DEFAULT_COLLECTION = "default"
DEFAULT_SOURCE = "uploads"
MAX_NAME = 200
_MAX_SHORT_NAME = 100


def collection_name(name: str | None) -> str:
    return _name(name or "", "collection").lower() or DEFAULT_COLLECTION


def source_name(name: str | None) -> str:
    return _name(name or "", "source") or DEFAULT_SOURCE


def user_name(name: str) -> str:
    return _name(name, "user", _MAX_SHORT_NAME)


def key_label(name: str) -> str:
    return _name(name, "key", _MAX_SHORT_NAME)


def dataset_name(name: str) -> str:
    """A name that is safe for a file on any system."""
    safe = re.sub(r'[<>:"|?*]', "_", document_name(_name(name, "data set", _MAX_SHORT_NAME)).rpartition("/")[2])
    return safe.lstrip(".~ ") or "unnamed"


def pair_name(name: str) -> str:
    """It is a folder's name too."""
    name = _name(name, "pair", _MAX_SHORT_NAME)
    if not re.fullmatch(r"\w([\w .+-]*\w)?", name):
        raise InvalidInputError(f"'{name}' cannot name a pair. Give a name of letters, digits, spaces, . + - and _.")
    return name


def document_name(path: str) -> str:
    """A relative path with forward slashes. It is only ever a label: no file is opened or written by it."""
    parts = _printable(path).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def one_line(text: str) -> str:
    return " ".join(_printable(text).split())


def _name(name: str, kind: str, longest: int = MAX_NAME) -> str:
    if len(name) > longest:
        raise InvalidInputError(f"The {kind}'s name has {len(name):,} characters. Keep it to {longest}.")
    return one_line(name)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", well_formed(text)))
