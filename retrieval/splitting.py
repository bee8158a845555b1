"""Cuts sections into passages."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from semantic_text_splitter import TextSplitter

from retrieval.sections import Section

_ROW_NAME = 120  # characters


def fingerprint(text: str) -> str:
    """Equal for passages that are equal but for case and white space, and for no others."""
    return hashlib.blake2b(" ".join(text.casefold().split()).encode(), digest_size=16).hexdigest()


def split(sections: Iterable[Section], splitter: TextSplitter) -> Iterator[Section]:
    """The passages, each with its heading in its text. One that the document repeats is given once."""
    seen = set()
    for section in sections:
        # The rest of a long row is still about the thing that its first cell names.
        name = section.text.partition("\n")[0] if section.is_row else ""
        for index, chunk in enumerate(splitter.chunks(section.text)):
            lead = [section.heading, name if index and len(name) <= _ROW_NAME else ""]
            text = "\n".join([*filter(None, lead), chunk])
            if (key := fingerprint(text)) not in seen:
                seen.add(key)
                yield replace(section, text=text, heading="")
