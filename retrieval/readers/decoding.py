"""Turns a file's bytes into text."""

import chardet

from retrieval.errors import UnreadableFileError

_UNMARKED_UTF_16 = ("utf-16-le", "utf-16-be")


def decode(data: bytes) -> str:
    plain = data.replace(b"\x1b[", b"[")  # A log's colour codes would count as signs of a binary file.
    # UTF-16 has a NUL for every space, digit and line break, so a stray one or two are no sign of it.
    unlikely = _UNMARKED_UTF_16 if data.count(0) < 4 and not data.startswith((b"\xff\xfe", b"\xfe\xff")) else None
    encoding = chardet.detect(plain, max_bytes=len(data), prefer_superset=True, exclude_encodings=unlikely)["encoding"]
    if encoding is None:
        raise UnreadableFileError(
            "The file is not text, or it holds control codes such as NUL. Remove them, and save it as UTF-8 text."
        )
    return data.decode(encoding)
