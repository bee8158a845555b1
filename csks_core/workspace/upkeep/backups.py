"""A home as one zip file, and back. Both work beside a running server, and on SQLite and PostgreSQL alike.

The file holds `backup.json`, the database's rows as the SQLite file `csks.db`, and the home's folders of data.
"""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import cast

from pydantic import BaseModel, ValidationError, field_validator
from sqlalchemy.orm import Session

from csks_core.atomic import replacing
from csks_core.errors import CsksError, HomeInUseError, InvalidInputError, NotEnoughMemoryError
from csks_core.settings import RemoteSettings, Settings, saved_settings
from csks_core.workspace.answering.models_in_use import Switch
from csks_core.workspace.corpus.files import is_hidden
from csks_core.workspace.corpus.indexing import IndexRequest
from csks_core.workspace.home import DATABASE_FILE, Home, Progress
from csks_core.workspace.workspace import Workspace
from storage import jobs, users
from storage.access import differences, keeping_access
from storage.copying import copy_rows, holds_data
from storage.database import Database
from storage.errors import NewerDataError, StorageError
from storage.limits import all_limits

BACKUP_FORMAT = 1
MANIFEST = "backup.json"

_FOLDERS = ("jobs", "pairs", "datasets", "profiles")  # A finished training moves its pair from the first to the second.
_MAX_MANIFEST = 1_000_000


class DataSettings(RemoteSettings, total=False):
    """Those that go with the data. The others are the machine's, or are secrets, and a backup cannot set them."""

    target: str
    pair: str
    multilingual: bool
    embedder: str
    reranker: str
    passage_tokens: int
    relevance_floor: float


class Manifest(BaseModel):
    """Backups store these: a new field needs a default."""

    format: int = BACKUP_FORMAT
    csks: str = ""
    made_at: datetime | None = None
    settings: DataSettings = {}

    @field_validator("settings")
    @classmethod
    def _upgraded(cls, stored: DataSettings) -> DataSettings:
        """One that was made before there were multilingual models had none."""
        return {"multilingual": False, **stored}


def back_up(workspace: Workspace, path: Path) -> Iterator[Progress]:
    """The database is taken at one moment, and no writer waits for it."""
    if path.exists():
        raise InvalidInputError(f"{path} exists already. Choose another name, or remove it first.")
    if not path.parent.is_dir():
        raise InvalidInputError(f"There is no folder {path.parent}. Make it, or choose another path.")
    if not _in_use(workspace.home):
        raise InvalidInputError(f"There is no data in {workspace.home.folder} to back up. Check --home.")
    home, settings = workspace.home, workspace.settings.changed(**workspace.models.for_jobs())
    carried = cast(DataSettings, settings.model_dump(include=set(DataSettings.__annotations__)))
    manifest = Manifest(csks=version("csks"), made_at=datetime.now(UTC), settings=carried)
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as scratch:
        rows = Path(scratch, DATABASE_FILE)
        with closing(Database(rows)) as copy, home.database.reading() as old, copy.writing() as new:
            yield from (Progress(f"Copying {t}", share / 2) for t, share in copy_rows(home.database, old, copy, new))
            users.end_sign_ins(new)
        with (
            replacing(path, private=True) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
        ):
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
            yield Progress("Packing the database", 0.5)
            archive.write(rows, DATABASE_FILE)
            for name in _data_files(home.folder):
                yield Progress(f"Packing {name}", 0.9)
                with suppress(FileNotFoundError):  # It was deleted just now.
                    archive.write(home.folder / name, name)


@dataclass(frozen=True)
class Access:
    """How the backup's accounts, keys and limits differ from the home's, and whose are now in force."""

    differences: list[str]
    kept: bool  # the home's


def restore(
    workspace: Workspace, path: Path, replace: bool = False, with_access: bool = False
) -> Iterator[Progress | Path | Access]:
    """Bring the data back to the backup. What the home holds now is first backed up, to the path that is yielded.

    A home that has ever had an account keeps its own access rules, unless the backup's are asked for.
    """
    home = workspace.home
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=home.folder) as scratch:
        unpacked = Path(scratch, "new")
        with _opened(path) as archive:
            given = _manifest(archive, path).settings
            home.settings.changed(**given)  # A bad one is refused before anything has changed.
            with home.database.reading() as session:
                _require_no_jobs(session)
            if (in_use := _in_use(home)) and not replace:
                raise InvalidInputError(f"{home.folder} holds data. Add --replace, or choose an empty --home.")
            yield from _unpack(archive, unpacked)
        with closing(_database(unpacked / DATABASE_FILE, path)) as copy:
            if in_use:
                (kept := home.folder / "backups").mkdir(exist_ok=True)
                before = kept / f"before-restore-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.zip"
                yield from back_up(workspace, before)
                yield before
            yield from _replace_rows(workspace, copy, with_access)
        for name in _FOLDERS:
            (unpacked / name).mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                (home.folder / name).rename(Path(scratch, name))
            (unpacked / name).rename(home.folder / name)
    yield from _take_up(workspace, given)


def _in_use(home: Home) -> bool:
    with home.database.reading() as session:
        return holds_data(session) or any(_data_files(home.folder))


def _data_files(home: Path) -> Iterator[str]:
    """Without drafts, and without a training's checkpoints, which change as they are read."""
    for folder in _FOLDERS:
        for path in sorted((home / folder).rglob("*")):
            name = path.relative_to(home).as_posix()
            if path.is_file() and not is_hidden(name) and not (folder == "jobs" and "-checkpoints/" in name):
                yield name


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    if not path.is_file():
        raise InvalidInputError(f"There is no file {path}. Give one that `csks backup` wrote.")
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValidationError) as error:
        cause = str(error).splitlines()[0] if str(error) else "it ends too soon"
        raise InvalidInputError(
            f"{path} is damaged, or is not a CSKS backup ({cause}). Nothing was changed."
        ) from error


def _manifest(archive: zipfile.ZipFile, path: Path) -> Manifest:
    archive.getinfo(DATABASE_FILE)
    with archive.open(MANIFEST) as file:
        manifest = Manifest.model_validate_json(file.read(_MAX_MANIFEST))
    if manifest.format > BACKUP_FORMAT:
        raise InvalidInputError(f"{path} was written by a newer CSKS. Upgrade CSKS to restore it.")
    return manifest


def _unpack(archive: zipfile.ZipFile, folder: Path) -> Iterator[Progress]:
    members = [one for one in archive.infolist() if one.filename.split("/")[0] in (DATABASE_FILE, *_FOLDERS)]
    size, free = sum(one.file_size for one in members), shutil.disk_usage(folder.parent).free
    if size > free:
        raise NotEnoughMemoryError(f"The backup unpacks to {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free.")
    for number, member in enumerate(members):
        yield Progress(f"Unpacking {member.filename}", number / len(members))
        archive.extract(member, folder)


def _database(file: Path, backup: Path) -> Database:
    """Brought to this release's format, once it is known to be sound."""
    cause = "it has no data"
    try:
        with (database := Database(file)).reading() as session:
            cause = database.kind.damage(session) or ("" if database.found else cause)
    except NewerDataError as error:
        raise NewerDataError(f"{backup} was written by a newer CSKS. Upgrade CSKS to restore it.") from error
    except StorageError as error:
        cause = str(getattr(error.__cause__, "orig", error.__cause__) or cause)
    if cause:
        raise InvalidInputError(
            f"The database in {backup} is damaged, or cannot be opened ({cause}). Nothing was changed."
        )
    return database


def _require_no_jobs(session: Session) -> None:
    for job in jobs.find_jobs(session, None, jobs.ACTIVE, 1):
        raise HomeInUseError(f"Job {job.id} has not ended. Let it finish, or run `csks jobs cancel {job.id}`.")


def _replace_rows(workspace: Workspace, copy: Database, with_access: bool) -> Iterator[Progress | Access]:
    database = workspace.home.database
    with copy.reading() as old, database.writing() as new, workspace.indexer.replacing_passages(new):
        _require_no_jobs(new)
        attempts = jobs.highest_attempt(new)
        has_own = bool(database.kind.last_id(new, "users") or all_limits(new))
        access = Access(differences(old, new) if has_own else [], has_own and not with_access)
        with keeping_access(new) if access.kept else nullcontext():
            yield from (Progress(f"Restoring {table}", share) for table, share in copy_rows(copy, old, database, new))
        jobs.raise_attempts(new, attempts)  # So nothing that a process has kept of a job passes for a restored one's.
        for job in jobs.find_jobs(new, None, jobs.ACTIVE, None):
            jobs.append_log(new, job.id, "Restored from a backup that was made before it ended.")
            jobs.end_job(new, job.id, "cancelled")
    yield access


def _take_up(workspace: Workspace, given: DataSettings) -> Iterator[Progress]:
    """Save the backup's settings, build the indexes, and have a running server answer with its models."""
    workspace.home.change_settings(**given)
    settings = workspace.settings
    saved = {name: field.default for name, field in Settings.model_fields.items()} | saved_settings(settings.home)
    settings.save(*(name for name in DataSettings.__annotations__ if getattr(settings, name) != saved[name]))
    yield from workspace.indexer.update(IndexRequest.rebuilding(settings))
    if workspace.indexer.server():
        try:
            yield from workspace.models.switch(Switch(settings.target, settings.pair))
        except CsksError as error:
            raise CsksError(f"The data is restored, but the server keeps the models that it had. {error}") from error
