"""Lists a folder's files, and finds each one's digest without opening those that have not changed."""

import hashlib
import os
import time
import zlib
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from csks_core.errors import InvalidInputError
from csks_core.settings import Settings
from csks_core.workspace.corpus.files import File, Opener, is_hidden, on_disk
from csks_core.workspace.home import Progress
from csks_core.workspace.names import document_name
from retrieval.errors import UnreadableFileError
from retrieval.readers import load_bytes
from storage.syncs import Sync, SyncedFile

_SETTLING_SECONDS = 2  # the coarsest times that a file system keeps


@dataclass(frozen=True)
class Found:
    file: File
    stamp: str
    digest: str


@dataclass
class Scan:
    """Everything is by the name that its document would have. A folder's name ends with a slash."""

    files: dict[str, Found] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # with the reason
    unreadable: dict[str, str] = field(default_factory=dict)  # files and folders, with the error
    mounts: list[str] = field(default_factory=list)

    def lacks(self, name: str) -> bool:
        """Whether there is surely no such file to read. What could not be opened may well be there."""
        folders = (name[: place + 1] for place, character in enumerate(name) if character == "/")
        return name not in self.files and not any(one in self.unreadable for one in (name, *folders))


def require_folder(folder: Path) -> None:
    try:
        os.scandir(folder).close()
    except (OSError, ValueError) as error:
        raise InvalidInputError(
            f"The folder {folder} cannot be opened ({getattr(error, 'strerror', error)}), so nothing was changed. "
            "Check the path, and that its drive is mounted."
        ) from error


def scan(sync: Sync, known: Mapping[str, SyncedFile], settings: Settings) -> Generator[Progress, None, Scan]:
    require_folder(Path(sync.folder))
    found, files = Scan(), list[File]()
    beside_home = settings.home.is_relative_to(Path(sync.folder).resolve())  # A link could lead into it.

    def name_of(path: str | Path) -> str:
        return document_name(f"{sync.prefix}/{Path(path).relative_to(sync.folder).as_posix()}")

    def refused(error: OSError) -> None:
        cause = f"The folder cannot be opened: {error.strerror}. Its documents are kept."
        found.unreadable[f"{name_of(error.filename)}/"] = cause

    for parent, folders, names in os.walk(sync.folder, onerror=refused):
        yield Progress(f"Listing {name_of(parent)}", 0)
        real = Path(parent).resolve()
        folders[:] = sorted(name for name in folders if not is_hidden(name) and real / name != settings.home)
        if os.path.ismount(real):
            found.mounts.append(f"{name_of(parent)}/")
        paths = (Path(parent, name) for name in sorted(names) if not is_hidden(name))
        own = (
            path for path in paths if not (beside_home and Path(os.path.realpath(path)).is_relative_to(settings.home))
        )
        files += [on_disk(path, name_of(path), Path(sync.folder), sync.include_code) for path in own]
    opener = Opener(settings.max_file_mb)
    files = list(opener.unpacked(files))
    for number, file in enumerate(files):
        if reason := file.skip_reason():
            found.skipped[file.name] = reason
        elif file.name in found.files or file.name in found.unreadable:
            found.files.pop(file.name, None)
            found.unreadable[file.name] = "Two files have names that read the same. Rename one."
        elif (stamp := _stamp(file)) and (last := known.get(file.name)) and stamp == last.stamp:
            found.files[file.name] = Found(file, stamp, last.digest)
        else:
            yield Progress(f"Checking {file.name}", number / len(files))
            try:
                found.files[file.name] = Found(file, _to_keep(stamp), hashlib.sha256(opener.read(file)).hexdigest())
            except UnreadableFileError as error:
                found.unreadable[f"{file.name}/" if file.is_archive else file.name] = str(error)
    return found


def digest_of(path: Path, settings: Settings) -> str:
    """The one that its document would have."""
    return hashlib.sha256(load_bytes(path, settings.max_file_mb * 1_000_000)).hexdigest()


def inode(stamp: str) -> str:
    return stamp.partition(" ")[0]


def _stamp(file: File) -> str:
    """With the time of its last change of any kind, which a copy that keeps the modification time cannot keep."""
    with suppress(OSError):
        status, within = file.path.stat(), f"/{zlib.crc32(ascii(file.member).encode())}" if file.member else ""
        return f"{status.st_ino}{within} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def _to_keep(stamp: str) -> str:
    """A file that has only just changed could change again and have the same times, so they are not relied on."""
    fresh = any(abs(time.time() - int(then) / 1e9) < _SETTLING_SECONDS for then in stamp.split()[2:])
    return inode(stamp) if fresh else stamp
