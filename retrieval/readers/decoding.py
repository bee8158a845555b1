"""Turns a file's bytes into text."""

import re

import chardet

from retrieval.errors import UnreadableFileError

# A few bytes, such as the £ of a price, fit many code pages about as badly. Most such files are Western.
_LIKELIER = {"Windows-1252": 0.01, "MacRoman": 0.01}
_IN_USE = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC


def decode(data: bytes) -> str:
    found = chardet.detect_all(data, True, encoding_era=_IN_USE, max_bytes=len(data), prefer_superset=True)
    encoding = max(found, key=lambda one: one["confidence"] + _LIKELIER.get(str(one["encoding"]), 0))["encoding"]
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
