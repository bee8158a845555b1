"""A zip file of XML parts, as Office files and EPUB books are."""

import io
import math
import posixpath
import re
import zipfile
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from retrieval.errors import UnreadableFileError
from retrieval.readers.titles import stated_title

MAX_UNPACKED_MB = 500
RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"

_COMPOUND_FILE = bytes.fromhex("d0cf11e0")  # the wrapper of both encrypted and pre-2007 Office files
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")  # Strict Open XML differs only in its namespaces.


class Relation(NamedTuple):
    kind: str
    target: str  # a part's name, or an address


class Package:
    def __init__(self, data: bytes) -> None:
        if data.startswith(_COMPOUND_FILE):
            raise UnreadableFileError(
                "The file is password-protected, or in the format of Office 2003. "
                "Save it again in the current format, without a password."
            )
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        if sum(part.file_size for part in self._zip.infolist()) > MAX_UNPACKED_MB * 1e6:
            raise UnreadableFileError(f"The file is too large: it unpacks to over {MAX_UNPACKED_MB} MB. Split it.")
        self._names = {name.replace("\\", "/").lower(): name for name in self._zip.namelist()}
        self._relations: dict[str, dict[str, Relation]] = {}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._names

    def open(self, part: str) -> IO[bytes]:
        return self._zip.open(self._names.get(part.lower(), part))

    def read(self, part: str) -> bytes:
        with self.open(part) as file:
            return file.read()

    def xml(self, part: str) -> Any:
        """Its root, or an empty element where there is no such part."""
        if part not in self:
            return etree.Element("none")
        data = _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", self.read(part))
        return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))

    def relations(self, part: str) -> dict[str, Relation]:
        """By their ids."""
        if part not in self._relations:
            folder, name = posixpath.split(part)
            self._relations[part] = {
                one.get("Id"): Relation(
                    one.get("Type", "").rpartition("/")[2],
                    one.get("Target", "")
                    if one.get("TargetMode") == "External"
                    else beside(part, one.get("Target", "")),
                )
                for one in self.xml(posixpath.join(folder, "_rels", f"{name}.rels"))
            }
        return self._relations[part]

    def target(self, part: str, relation: str | None) -> str:
        return self.relations(part).get(relation or "", Relation("", "")).target

    def related(self, part: str, kind: str) -> str:
        """The first part of this kind that it refers to, if any."""
        return next((one.target for one in self.relations(part).values() if one.kind == kind), "")

    def main_part(self, root: str, program: str) -> tuple[str, Any]:
        part = self.related("", "officeDocument")
        if local_name(element := self.xml(part)) != root:
            raise UnreadableFileError(f"The file is damaged, or was not made for {program}. Open it and save it again.")
        return part, element

    def title(self) -> str:
        return stated_title(self.xml(self.related("", "core-properties")).findtext("{*}title"))


def too_large(size: int, max_bytes: int) -> UnreadableFileError:
    return UnreadableFileError(
        f"The file is too large: {math.ceil(size / 1e5) / 10:,} MB, and the limit is "
        f"{max_bytes / 1e6:,.0f} MB. Split it, or raise the max_file_mb setting."
    )


def beside(part: str, reference: str) -> str:
    """The name of the part that a reference within this one means."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), unquote(reference))).lstrip("/")


def local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


def integer(text: str | None, default: int = 0) -> int:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,12}", text) else default
