"""The names of collections, sources, users, keys, data sets, pairs and documents, however they were typed."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count

from csks_core.answering.request import well_formed
from csks_core.errors import InvalidInputError

DEFAULT_COLLECTION = "default"
DEFAULT_SOURCE = "uploads"
MAX_NAME = 200
_MAX_SHORT_NAME = 100
_MAX_FILE_NAME = 200  # bytes: file systems take 255, and a draft or a suffix adds some
_MAX_PART, _MAX_PATH = 255, 2000  # characters of a file's name, and bytes of its path, which PostgreSQL must index


def collection_name(name: str | None) -> str:
    return _name(name or "", "collection").lower() or DEFAULT_COLLECTION


def source_name(name: str | None) -> str:
    return _name(name or "", "source") or DEFAULT_SOURCE


def user_name(name: str) -> str:
    return _name(name, "user", _MAX_SHORT_NAME)


def shortened(text: str, width: int) -> str:
    """On one line. It is cut between characters, since Chinese, Japanese and Thai put no spaces between words."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1].rstrip()}…"


def key_label(name: str) -> str:
    return _name(name, "key", _MAX_SHORT_NAME)


def dataset_name(name: str) -> str:
    """A name that is safe for a file on any system."""
    safe = re.sub(r'[<>:"|?*]', "_", document_name(_name(name, "data set", _MAX_SHORT_NAME)).rpartition("/")[2])
    return _for_a_file(safe.lstrip(".~ ") or "unnamed", "data set")


def pair_name(name: str) -> str:
    """It is a folder's name too."""
    name = _name(name, "pair", _MAX_SHORT_NAME)
    if not re.fullmatch(r"\w([\w .+-]*\w)?", name):
        raise InvalidInputError(f"'{name}' cannot name a pair. Give a name of letters, digits, spaces, . + - and _.")
    return _for_a_file(name, "pair")


def document_name(path: str) -> str:
    """A relative path with forward slashes. It is only ever a label: no file is opened or written by it."""
    parts = _printable(path).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def check_document_name(name: str) -> None:
    if len(name.encode()) > _MAX_PATH or max(map(len, name.split("/"))) > _MAX_PART:
        raise InvalidInputError(
            f"The name has {len(name):,} characters. Keep a file's name to {_MAX_PART}, and its path to {_MAX_PATH:,} "
            "bytes."
        )


def numbered(name: str, suffix: str = "") -> Iterator[str]:
    """The name, and then such as “quiz (2).csv”."""
    yield name
    yield from (f"{name.removesuffix(suffix)} ({number}){suffix}" for number in count(2))


def one_line(text: str) -> str:
    return " ".join(_printable(text).split())


def _name(name: str, kind: str, longest: int = MAX_NAME) -> str:
    if len(name) > longest:
        raise InvalidInputError(f"The {kind}'s name has {len(name):,} characters. Keep it to {longest}.")
    return one_line(name)


def _for_a_file(name: str, kind: str) -> str:
    if (size := len(name.encode())) > _MAX_FILE_NAME:
        raise InvalidInputError(
            f"The {kind}'s name takes {size} bytes, since a letter outside ASCII takes two to four. Keep it to "
            f"{_MAX_FILE_NAME}."
        )
    return name


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", well_formed(text)))
