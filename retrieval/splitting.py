"""Cuts sections into passages."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from semantic_text_splitter import TextSplitter

from csks_text.references import statement_refers_back
from csks_text.structure import Structure
from retrieval.sections import HEADING_SEPARATOR, MAX_HEADING, Section

WHOLE_CODE = 3000  # characters; a longer block of code is cut between its definitions, and those between lines

_RUN = 1000  # characters. So many without a space may be one token to an embedder, and hundreds to a target.

_UNBROKEN = re.compile(rf"\S{{{_RUN},}}")
_FENCED = re.compile(r"^(`{3,})[^`\n]*\n(?s:.*?)(?:^\1$|\Z)", re.MULTILINE)
_DEFINITION = re.compile(r"\n\n(?=[^\s})\]])")  # after a blank line, one that is not indented
_WRAPPED = re.compile(r"(?<=[\w,])\n(?=[a-zà-ÿа-я])")  # a line break within a sentence


@dataclass(frozen=True)
class Piece:
    """A passage. Its text starts with the lines that it repeats from its section, such as the heading."""

    text: str
    page: int | None
    location: str
    structure: Structure
    starts_mid_thought: bool  # It goes on from the piece just before it.
    ends_mid_thought: bool  # The piece just after it goes on from it.


def fingerprint(text: str) -> str:
    """Equal for passages that are equal but for case and white space, and for no others."""
    return hashlib.blake2b(" ".join(text.casefold().split()).encode(), digest_size=16).hexdigest()


def split(sections: Iterable[Section], splitter: TextSplitter, longest: int = WHOLE_CODE + 2) -> Iterator[Piece]:
    """The passages, each with its heading in its text. One that the document repeats is given once.

    One of over `longest` characters is cut further, whatever its tokens.
    """
    seen = set()
    for section in sections:
        # The rest of a long row is still about the thing that its first cell names.
        name = section.text.partition("\n")[0] if section.kind == "row" else ""
        kept = []
        for index, chunk in enumerate(_chunks(section, splitter, longest)):
            lead = [section.heading, name if index and len(name) <= MAX_HEADING else ""]
            prefix = "".join(f"{line}\n" for line in lead if line)
            if (key := fingerprint(prefix + chunk)) not in seen:
                seen.add(key)
                kept.append((index, prefix, chunk))
        joined = [
            index + 1 == later and _goes_on(before, after, section)
            for (index, _, before), (later, _, after) in pairwise(kept)
        ]
        for (_, prefix, chunk), starts, ends in zip(kept, [False, *joined], [*joined, False], strict=False):
            text = prefix + chunk.rstrip()
            yield Piece(text, section.page, section.location, _structure(text, section), starts, ends)


def _structure(text: str, section: Section) -> Structure:
    """The reader's cells, where it knew them and the passage has them all. Otherwise they are those of the text."""
    headings = tuple(section.heading.split(HEADING_SEPARATOR)) if section.heading else ()
    if not (section.rows and text.endswith(section.text)):
        parsed = Structure.of(text)
        kind = parsed.kind if section.kind == "prose" else section.kind
        return replace(parsed, kind=kind, headings=headings, table=None if section.kind == "prose" else section.table)
    columns, rows = tuple(section.columns), tuple(map(tuple, section.rows))
    if section.kind == "row":
        names = [column or cell for column, cell in zip(columns, rows[0], strict=True)]
    else:
        names = [row[0] for row in (columns, *rows)]
    labels = tuple(filter(None, [section.heading, *names]))
    return Structure(section.kind, headings, section.table, labels, columns, rows)


def _chunks(section: Section, splitter: TextSplitter, longest: int) -> list[str]:
    """Each with the white space that follows it, and with the indent of its first line."""
    text = section.text
    if section.kind == "table":
        return [text]
    flowing = text if section.kind == "row" or section.kind == "code" else _WRAPPED.sub(" ", text)
    flowing = _UNBROKEN.sub(lambda run: re.sub(rf"(.{{{_RUN - 1}}}).", r"\1 ", run[0]), flowing)
    blocks = list(_code_blocks(section))
    starts = [start for start, _ in blocks]
    cuts = {0, len(text)}
    for cut, _ in splitter.chunk_indices(flowing):
        while cut and text[cut - 1] in " \t" and _is_indent(text, cut):
            cut -= 1
        start, end = blocks[at - 1] if (at := bisect_right(starts, cut)) else (0, 0)
        cuts.update((start, end) if start < cut < end else (cut,))
    cuts.update(
        cut for start, end in pairwise(sorted(cuts)) if end - start > longest for cut in range(start, end, _RUN)
    )
    return [chunk.lstrip("\n") for start, end in pairwise(sorted(cuts)) if (chunk := text[start:end]).strip()]


def _is_indent(text: str, end: int) -> bool:
    before = text[max(end - 200, 0) : end].rstrip(" \t")
    return before.endswith("\n")


def _code_blocks(section: Section) -> Iterator[tuple[int, int]]:
    """Where each stretch of code that must stay whole starts and ends."""
    text = section.text
    for start, end in (
        [(0, len(text))] if section.kind == "code" else (found.span() for found in _FENCED.finditer(text))
    ):
        edges = [start, end]
        if section.kind == "code" or end - start > WHOLE_CODE:
            edges[1:1] = (found.end() for found in _DEFINITION.finditer(text, start, end))
        elif text.startswith("\n\n", end):
            edges[1] += 2
        yield from ((first, last) for first, last in pairwise(edges) if last - first <= WHOLE_CODE + 2)


def _goes_on(before: str, after: str, section: Section) -> bool:
    """Whether the cut is within a paragraph, after a line that leads on, or before one that refers back."""
    if section.kind == "code":
        return after[0].isspace()
    in_paragraph = before[len(before.rstrip()) :].count("\n") < 2
    leads_on = before.rstrip().endswith((":", ",", ";")) or after[0].islower()
    return in_paragraph or leads_on or (after[0].isalpha() and statement_refers_back(after, within=1))
