"""Moves an embedded home's data to a PostgreSQL database and a Chroma server."""

from collections.abc import Iterator
from contextlib import closing

from csks_core.errors import HomeInUseError, InvalidInputError
from csks_core.settings import Settings, saved_settings
from csks_core.workspace.corpus.indexing import IndexRequest
from csks_core.workspace.home import DATABASE_FILE, Progress
from csks_core.workspace.workspace import Workspace
from retrieval.indexes import Indexes
from storage.copying import copy_rows, holds_data, same_rows
from storage.database import Database
from storage.errors import StorageError


def move_to_servers(settings: Settings) -> Iterator[Progress]:
    """To those that the settings name, which are then saved in the home. Its own files are left as they were."""
    wanted = [name for name in ("database_url", "chroma_url") if getattr(settings, name)]
    if not wanted:
        raise InvalidInputError("Give --database-url, --chroma-url or both.")
    moved_to = saved_settings(settings.home).get("database_url", "")
    if moved_to not in ("", settings.database_url):
        raise InvalidInputError("This home uses another PostgreSQL database already. Move that one with pg_dump.")
    if not (moved_to or (settings.home / DATABASE_FILE).exists()):
        raise InvalidInputError(f"There is no data in {settings.home} to move. Check --home.")
    old = Workspace(settings.changed(database_url=moved_to, chroma_url=""))
    with old.indexer.owner() as server:
        if server or old.jobs.supervisor.any_tends() or old.jobs.supervisor.worker_runs():
            raise HomeInUseError(f"A server or a worker runs on {settings.home}. Stop it first; its jobs will resume.")
        if settings.chroma_url:
            Indexes(settings.chroma_url, "", "").close()  # A wrong address shows before anything has changed.
        if settings.database_url != moved_to:
            with closing(Database(settings.home / DATABASE_FILE, settings.database_url)) as target:
                yield from _copy(old.home.database, target)
        settings.save(*wanted)
    yield from Workspace(settings).indexer.update(IndexRequest(settings.embedder))


def _copy(source: Database, target: Database) -> Iterator[Progress]:
    with source.writing() as old, target.writing() as new:  # Nothing can write to the source meanwhile.
        if not holds_data(new):
            for table, share in copy_rows(source, old, target, new):
                yield Progress(f"Copying {table}", share)
        elif not same_rows(old, new):  # as it would have after a move that was stopped just before its end
            raise StorageError(f"The database {target.name} holds data already. Give an empty one.")
