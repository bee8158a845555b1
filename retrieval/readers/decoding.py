"""Turns a file's bytes into text."""

import re

import chardet

from retrieval.errors import UnreadableFileError

_UNMARKED_UTF_16 = ("utf-16-le", "utf-16-be")


def decode(data: bytes) -> str:
    plain = data.replace(b"\x1b[", b"[")  # A log's colour codes would count as signs of a binary file.
    # UTF-16 has a NUL in the same half of every space, digit and line break. A few stray ones are no sign of it.
    unlikely = _UNMARKED_UTF_16 if abs(data[::2].count(0) - data[1::2].count(0)) < 4 else None
    encoding = chardet.detect(plain, max_bytes=len(data), prefer_superset=True, exclude_encodings=unlikely)["encoding"]
    if encoding is None:
        raise UnreadableFileError(
            "The file is not text, or it holds control codes such as NUL. Remove them, and save it as UTF-8 text."
        )
    return data.decode(encoding)


def decode_data(data: bytes) -> str:
    """A table or JSON that was copied from a chat often still has the fence of its code block around it."""
    text = decode(data)
    opening = re.match(r"\s*```\w*[ \t]*(?=[\r\n])", text)
    return text[opening.end() :].rstrip().removesuffix("```") if opening and text.rstrip().endswith("```") else text
