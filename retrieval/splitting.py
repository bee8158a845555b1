"""Cuts sections into passages."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from semantic_text_splitter import TextSplitter

from retrieval.sections import Section

_ROW_NAME = 120  # characters


@dataclass(frozen=True)
class Piece(Section):
    """A passage. Its text starts with its prefix."""

    prefix: str = ""  # the lines that it repeats from its section, such as the heading, with their last line break
    starts_mid_thought: bool = False  # It goes on from the piece just before it.
    ends_mid_thought: bool = False  # The piece just after it goes on from it.


def fingerprint(text: str) -> str:
    """Equal for passages that are equal but for case and white space, and for no others."""
    return hashlib.blake2b(" ".join(text.casefold().split()).encode(), digest_size=16).hexdigest()


def split(sections: Iterable[Section], splitter: TextSplitter) -> Iterator[Piece]:
    """The passages, each with its heading in its text. One that the document repeats is given once."""
    seen = set()
    for section in sections:
        # The rest of a long row is still about the thing that its first cell names.
        name = section.text.partition("\n")[0] if section.is_row else ""
        kept = []
        for index, (start, chunk) in enumerate(splitter.chunk_indices(section.text)):
            lead = [section.heading, name if index and len(name) <= _ROW_NAME else ""]
            prefix = "".join(f"{line}\n" for line in lead if line)
            if (key := fingerprint(prefix + chunk)) not in seen:
                seen.add(key)
                kept.append((index, start, prefix, chunk))
        joined = [
            one[0] + 1 == other[0] and not re.search(r"\n\n", section.text[one[1] + len(one[3]) : other[1]])
            for one, other in zip(kept, kept[1:], strict=False)
        ]
        for (_, _, prefix, chunk), before, after in zip(kept, [False, *joined], [*joined, False], strict=False):
            yield Piece(prefix + chunk, "", section.page, section.location, section.is_row, prefix, before, after)
