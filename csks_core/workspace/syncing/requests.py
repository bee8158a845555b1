"""What a user asks to have synced, and which stored sync that is."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from csks_core.answering.request import well_formed
from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.workspace.corpus.fields import as_changes
from csks_core.workspace.corpus.files import is_hidden
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.home import Home
from csks_core.workspace.names import collection_name, document_name, source_name
from csks_core.workspace.syncing.scanning import digest_of
from retrieval.errors import UnreadableFileError
from storage.syncs import Sync, find_syncs, synced_files

MAX_FOLDER = 4096  # characters, as Linux allows. The time to resolve a path grows with the square of its length.


@dataclass(frozen=True)
class SyncRequest:
    folder: Path
    destination: Destination  # Its fields are added to those that the sync has.
    include_code: bool | None = None  # None is as it was last time
    adopt: bool = False  # Documents that were added from this folder by hand become the sync's own.
    force: bool = False  # Remove documents though the folder looks unmounted.
    retry: bool = True  # Read again the files that failed, even if they have not changed.
    sync_id: int | None = None  # where it must be this stored one
    audits: bool | None = None  # None is as it was last time

    @classmethod
    def again(cls, sync: Sync, retry: bool) -> "SyncRequest":
        return cls(Path(sync.folder), Destination(sync.collection, sync.source), retry=retry, sync_id=sync.id)


def sync_for(request: SyncRequest, home: Home) -> Sync:
    """The stored one with the request's choices, or a new one. Nothing is written."""
    to, folder = request.destination, Path(os.path.abspath(os.path.expanduser(request.folder)))
    if not (to.source or "").strip():
        raise InvalidInputError("The source's name is empty. Type a name.")
    if (length := len(str(folder))) > MAX_FOLDER:
        raise InvalidInputError(f"The folder's path has {length:,} characters. Keep it to {MAX_FOLDER:,}.")
    if not str(folder).isprintable():
        raise InvalidInputError(
            f"The path {well_formed(str(folder))!r} has characters that cannot be shown. Rename it."
        )
    if folder.resolve() == home.folder:
        raise InvalidInputError(f"{folder} is the home, which holds CSKS's own data. Choose another folder.")
    source, collection = source_name(to.source), collection_name(to.collection)
    with home.database.reading() as session:
        filling = [one for one in find_syncs(session, with_removed=True) if one.collection == collection]
    others = [one for one in filling if one.source.casefold() == source.casefold()]
    sync = next((one for one in others if Path(one.folder).resolve() == folder.resolve()), None)
    if request.sync_id and not (sync and sync.id == request.sync_id and not sync.removed):
        raise NotFoundError(f"The sync of {folder} has been removed.")
    sync = sync or next((replace(one, mounts=[]) for one in others if _has_moved(one, folder, home)), None)
    sync = sync or Sync(source, collection, "", _free_prefix(folder, {one.prefix for one in others}))
    if sync.removed or not sync.id:
        _require_apart(folder, [one for one in filling if not one.removed])
    include_code = sync.include_code if request.include_code is None else request.include_code
    sync = replace(sync, audits=sync.audits if request.audits is None else request.audits)
    return replace(sync, folder=str(folder), include_code=include_code, fields=sync.fields | as_changes(to.fields))


def _require_apart(folder: Path, others: list[Sync]) -> None:
    for other in others:
        outer, inner = sorted([folder.resolve(), Path(other.folder).resolve()])
        if inner.is_relative_to(outer) and not is_hidden("/".join(inner.relative_to(outer).parts)):
            raise InvalidInputError(
                f"Sync {other.id} already brings {other.folder} into this collection, so some files would be there "
                "twice. Remove that sync, or choose another collection. To trust some of its documents otherwise, "
                "move them to another source."
            )


def _has_moved(sync: Sync, folder: Path, home: Home) -> bool:
    """Its own folder is gone or empty, and this one has at least half of its files, one of them unchanged."""
    with suppress(OSError):
        if not all(map(is_hidden, os.listdir(sync.folder))):
            return False
    with home.database.reading() as session:
        known = synced_files(session, sync.id)
    digests = {folder / name.removeprefix(f"{sync.prefix}/"): file.digest for name, file in known.items()}
    here = list(filter(os.path.isfile, digests))
    for path in here if 2 * len(here) >= len(known) else ():
        with suppress(UnreadableFileError):
            if digest_of(path, home.settings) == digests[path]:
                return True
    return False


def _free_prefix(folder: Path, taken: set[str]) -> str:
    """The folder's name, as `csks ingest` uses it; or with its parents' too, where another folder has that one."""
    for depth in range(1, len(folder.parts) + 1):
        prefix = document_name("/".join(folder.parts[-depth:]))
        if not any(f"{prefix}/".startswith(f"{one}/") or one.startswith(f"{prefix}/") for one in taken):
            return prefix
    raise InvalidInputError(f"The documents of {folder} would be named as another folder's are. Choose another source.")
