"""Which document a file is a version of. Two different files never take each other's place unasked."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Literal, TypeAlias

from sqlalchemy.orm import Session

from csks_core.errors import InvalidInputError
from csks_core.workspace.names import document_name, numbered
from storage.documents import Document, find_documents, origin_of
from storage.syncs import sync_of

# `update` takes a file for a new version of the document of its name, unless their paths on the disk differ.
IfTaken: TypeAlias = Literal["update", "replace", "rename"]


def place_for(
    session: Session, collection: str, source: str, name: str, origin: str, digest: str, if_taken: IfTaken
) -> tuple[str, Document | None]:
    """The file's name as a document, and the one that it already is, in this source or moved from there."""
    find = partial(find_documents, session, collection=collection)
    here, away = partial(find, source=source), partial(find, moved_from=source)
    if if_taken == "replace":
        return name, next(iter(here(path=name) or away(path=name)), None)
    for known in here(origin=origin) or away(origin=origin) if origin else ():
        return known.name, known
    for own in _names(name, origin):
        taken = here(path=own)
        for same in (one for one in (*taken, *away(path=own)) if one.digest == digest):
            return own, same
        if not taken:
            return own, None
        if if_taken == "update" and own == name and not (origin and origin_of(session, taken[0].id)):
            return own, taken[0]
    raise AssertionError


def require_unsynced(session: Session, document: Document, instead: str) -> None:
    if sync := sync_of(session, document.id):
        raise InvalidInputError(
            f"{document.name} is kept in step with the folder {sync.folder}, so the next sync would undo that. "
            f"{instead} its file there, or remove the sync first."
        )


def _names(name: str, origin: str) -> Iterator[str]:
    """With ever more of its folders, or else with a number."""
    folders = PurePosixPath(origin).parts[1 : -len(name.split("/"))]
    yield name
    yield from (document_name("/".join([*folders[start:], name])) for start in reversed(range(len(folders))))
    yield from numbered(name, PurePosixPath(name).suffix)
