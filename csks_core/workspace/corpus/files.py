"""Finds the files behind the paths that a user gave, and names each."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from csks_core.answering.request import well_formed
from csks_core.workspace.names import document_name
from retrieval.errors import UnreadableFileError
from retrieval.readers import CODE_NAMES, CODE_TYPES, READERS, archives, load_bytes

FILE_TYPES = (*READERS, archives.SUFFIX)
LINK_SKIPPED = "It is a link that leads out of the folder, or to a hidden file. Add that file by itself."
CODE_SKIPPED = "JSON, source and config files can hold secrets. Add it by itself, or include such files."


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    in_folder: bool = False  # A file that was not asked for by name is skipped, not failed, if its type is unknown.
    include_code: bool = False  # whether it is read even if it is a folder's JSON, source or config file
    member: archives.Member = ()  # its place in the zip file at `path`, if it is in one
    origin: str = ""  # its whole path, which tells it from another of its name. An upload has none.
    root: Path | None = None  # the folder that it was found in, which a link may not lead out of

    @property
    def leads_out(self) -> bool:
        """Or to a hidden file. Whoever can write to a folder must not publish all that this process can read."""
        if not self.root:
            return False
        real, root = Path(os.path.realpath(self.path)), os.path.realpath(self.root)
        return not real.is_relative_to(root) or is_hidden(real.relative_to(root).as_posix())

    @property
    def is_archive(self) -> bool:
        return self.name.lower().endswith(archives.SUFFIX)

    def skip_reason(self) -> str | None:
        """Why it is not to be read. A file that was asked for by name always is."""
        name = Path(self.name.lower())
        if not self.in_folder:
            return None
        if self.leads_out:
            return LINK_SKIPPED
        if name.suffix in CODE_TYPES or name.name in CODE_NAMES:
            return None if self.include_code else CODE_SKIPPED
        return None if name.suffix in READERS or name.suffix == archives.SUFFIX else "Files of this type are not read."


class Opener:
    """Reads files, and those in zip files. It keeps the last of these open."""

    def __init__(self, max_file_mb: int) -> None:
        self._max_bytes = max_file_mb * 1_000_000
        self._archive = lru_cache(1)(lambda path: archives.Archive(load_bytes(path, self._max_bytes)))

    def unpacked(self, files: Iterable[File]) -> Iterator[File]:
        """With each zip file's files in its place. One that cannot be unpacked stays, and reading it tells why."""
        for file in files:
            try:
                members = self._archive(file.path).members if file.is_archive and not file.leads_out else [()]
            except UnreadableFileError:
                members = [()]
            for member in members:
                inner = "/".join(member).replace("\\", "/")
                if not member:
                    yield file
                elif not is_hidden(inner.removeprefix("./")):
                    name, origin = document_name(f"{file.name}/{inner}"), file.origin and f"{file.origin}/{inner}"
                    yield replace(file, name=name, in_folder=True, member=member, origin=origin)

    def read(self, file: File) -> bytes:
        if file.member or file.is_archive:
            return self._archive(file.path).read(file.member, self._max_bytes)
        return load_bytes(file.path, self._max_bytes)


def find_files(paths: Iterable[Path], include_code: bool = False) -> list[File]:
    """A file is named by its own name, and a folder's files by their paths from that folder's name on.

    Files that would share a name take their parents' names too, so that neither replaces the other.
    """
    depths: dict[Path, tuple[int, Path | None]] = {}  # how many of a path's last parts name it, and its folder
    for given in (Path(os.path.abspath(path.expanduser())) for path in paths):
        for path in list(_walk(given)) or [given]:
            depth, root = depths.get(path, (len(path.parts) - len(given.parts) + 1, given))
            depths[path] = depth, None if path == given else root
    while True:
        names = {path: document_name("/".join(path.parts[-depth:])) for path, (depth, _) in depths.items()}
        uses = Counter(names.values())
        clashing = [path for path, name in names.items() if uses[name] > 1 and depths[path][0] < len(path.parts)]
        if not clashing:
            return [on_disk(path, name, depths[path][1], include_code) for path, name in names.items()]
        for path in clashing:
            depths[path] = depths[path][0] + 1, depths[path][1]


def on_disk(path: Path, name: str, root: Path | None, include_code: bool) -> File:
    origin = well_formed(Path(os.path.realpath(path.parent), path.name).as_posix())
    return File(path, name, bool(root), include_code, origin=origin, root=root)


def is_hidden(name: str) -> bool:
    """Dot files, and the lock files that Office leaves beside an open document."""
    return any(part.startswith((".", "~$")) for part in name.split("/"))


def folder_stamp(folder: Path, pattern: str) -> list[tuple[str, int]]:
    """It differs once a file that fits the pattern has come, gone or been written."""
    found = []
    for path in sorted(folder.glob(pattern)):
        with suppress(FileNotFoundError):  # It was a draft, or has just been deleted.
            found.append((path.relative_to(folder).as_posix(), path.stat().st_mtime_ns))
    return found


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from (Path(parent, name) for name in sorted(files) if not is_hidden(name))
