"""A zip file as a folder, with the zip files in it as folders too."""

import io
import zipfile
from collections.abc import Iterator

from retrieval.errors import UnreadableFileError
from retrieval.readers import package

SUFFIX = ".zip"
MAX_MEMBERS, MAX_DEPTH = 50_000, 3

Member = tuple[str, ...]  # its name in each zip file, from the outermost in


class Archive:
    """One that is damaged, locked or beyond the limits is refused before any of its files is read."""

    def __init__(self, data: bytes) -> None:
        self._zips: dict[Member, zipfile.ZipFile] = {}
        self._unpacked = self._count = 0
        try:
            self.members = list(self._listed((), data))
        except UnreadableFileError:
            raise
        except Exception as error:  # Each way of compressing has its own.
            raise UnreadableFileError(f"The zip file is damaged ({str(error)[:160]}). Make it again.") from error
        if not self.members:
            raise UnreadableFileError("The zip file is empty. Check that it is the right one.")

    def read(self, member: Member, max_bytes: int) -> bytes:
        try:
            if (size := self._zips[member[:-1]].getinfo(member[-1]).file_size) <= max_bytes:
                return self._zips[member[:-1]].read(member[-1])
        except Exception as error:
            raise UnreadableFileError(f"The file cannot be unpacked ({str(error)[:160]}). Zip it again.") from error
        raise package.too_large(size, max_bytes)

    def _listed(self, place: Member, data: bytes) -> Iterator[Member]:
        if len(place) >= MAX_DEPTH:
            raise UnreadableFileError(f"It has zip files over {MAX_DEPTH} levels deep. Unpack it, and add the folder.")
        own = self._zips[place] = zipfile.ZipFile(io.BytesIO(data))
        files = {one.filename: one for one in own.infolist() if not one.is_dir()}
        self._unpacked += sum(one.file_size for one in files.values())
        self._count += len(files)
        if self._unpacked > package.MAX_UNPACKED_MB * 1e6 or self._count > MAX_MEMBERS:
            limits = f"{package.MAX_UNPACKED_MB} MB or {MAX_MEMBERS:,} files"
            raise UnreadableFileError(
                f"The file is too large: it unpacks to over {limits}. Unpack it, and add the folder."
            )
        if any(one.flag_bits & 1 for one in files.values()):
            raise UnreadableFileError("The zip file is password-protected. Unpack it, and add the folder.")
        for name in sorted(files):
            is_zip = name.lower().endswith(SUFFIX) and not name.rpartition("/")[2].startswith(".")
            yield from self._listed((*place, name), own.read(name)) if is_zip else [(*place, name)]
