"""Writes a file whole or not at all, and tells whether a folder's files are still whole."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

SIZES = "sizes.json"


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """A hidden draft, which takes the path's place once it is on the disk. A private one only its owner can read."""
    draft, mode = path.with_name(f".{secrets.token_hex(8)}"), 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def record_sizes(folder: Path, files: Iterable[Path]) -> None:
    sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
    with replacing(folder / SIZES) as file:
        file.write(json.dumps(sizes).encode())


def is_whole(folder: Path) -> bool:
    """Whether its files' sizes were recorded, and none is shorter now."""
    try:
        return all(
            (folder / name).stat().st_size >= size for name, size in json.loads((folder / SIZES).read_bytes()).items()
        )
    except (OSError, ValueError):
        return False
