"""Writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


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
