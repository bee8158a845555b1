"""Reads another program's Chroma collection. Opening one writes to it, so only a copy is opened."""

import shutil
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from retrieval.errors import UnreadableFileError
from retrieval.sections import Content, Section
from retrieval.vectors import open_chroma

_FILE_KEYS = ("source", "file_path", "file_name", "filename", "title")  # as LangChain and LlamaIndex write them
_PAGE_SIZE = 1000


def read_chroma(folder: Path, collection: str | None = None) -> dict[str, Content]:
    """The collection's texts, by the file that they came from. With only one collection, it need not be named."""
    if not (folder / "chroma.sqlite3").is_file():
        raise UnreadableFileError(f"{folder} has no chroma.sqlite3. Give the folder that Chroma persists to.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for part in [*folder.glob("chroma.sqlite3*"), *(index.parent for index in folder.glob("*/header.bin"))]:
            (shutil.copytree if part.is_dir() else shutil.copyfile)(part, Path(scratch, part.name))
        try:
            with closing(open_chroma(Path(scratch))) as client:
                return _documents(client, collection)
        except UnreadableFileError:
            raise
        except Exception as error:  # Chroma's Rust core raises several unrelated types.
            raise UnreadableFileError(f"The Chroma folder {folder} is damaged or too new: {error}") from error


def _documents(client: Any, name: str | None) -> dict[str, Content]:
    names = sorted(collection.name for collection in client.list_collections())
    name = name or (names[0] if len(names) == 1 else None)
    if name not in names:
        raise UnreadableFileError(f"Name one of the folder's Chroma collections: {', '.join(names) or 'it has none'}.")
    collection = client.get_collection(name, embedding_function=None)
    sections = defaultdict(list)
    for offset in range(0, collection.count(), _PAGE_SIZE):
        records = collection.get(include=["documents", "metadatas"], limit=_PAGE_SIZE, offset=offset)
        for text, metadata in zip(records["documents"], records["metadatas"], strict=True):
            if text:
                fields = metadata or {}
                file = next((str(fields[key]) for key in _FILE_KEYS if fields.get(key)), "records")
                page = fields.get("page_label", fields.get("page"))
                sections[f"{name}/{file}"].append(Section(text, location="" if page is None else f"page {page}"))
    if not sections:
        raise UnreadableFileError(f"The Chroma collection '{name}' holds no texts, and vectors alone cannot be read.")
    return {path: Content(own) for path, own in sections.items()}
