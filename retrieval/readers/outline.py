"""Gathers a document's headings, paragraphs, code and tables, in order, into sections."""

import re
from dataclasses import replace

from retrieval.readers.key_figures import is_figure, is_label, paired
from retrieval.readers.tables import Grid, table_sections
from retrieval.readers.tables.cells import states_unit
from retrieval.sections import MAX_HEADING, Section, check_sections, heading_path

CAPTION = re.compile(
    r"(?:table|tab\.|tabelle|tableau|tabla|tabella|exhibit|表) ?[A-Z]?[\dIVX][\d.IVX-]*(?:[:.–—]|$| (?-i:[^a-z]))",
    re.IGNORECASE,
)
_INTRODUCES = re.compile(r"\b(?:following|below|this|next) table\b|\btable below\b|\bas follows\b", re.IGNORECASE)
_TITLE_LINE = re.compile(r"(?![a-z`\[-])(?=.*[^\W\d]{2})[^|=]*[\w)%:*’€$£]")
_LAST_SENTENCE = re.compile(r"(?<=[a-z)]{2}[.!?])\s+(?=[A-Z])")
_MAX_CAPTION = 2 * MAX_HEADING


class Outline:
    def __init__(self) -> None:
        self._sections: list[Section] = []
        self._path: list[tuple[int, str]] = []  # each open heading, with its level
        self._is_bare = False  # Nothing stands under the last heading yet.
        self._prose: list[str] = []  # a separator and a paragraph, in turn
        self._figures: set[int] = set()  # which of those paragraphs are key figures
        self._table: tuple[Grid, list[str]] | None = None  # It waits, since its caption may follow it.
        self._page: int | None = None
        self._location = ""

    def turn_to(self, page: int | None, location: str) -> None:
        self._close()
        self._page, self._location = page, location

    def heading(self, level: int, text: str) -> None:
        if len(text := " ".join(text.split())) > MAX_HEADING:
            self.paragraph(text)
        elif is_figure(text) and self._prose and is_label(self._prose[-1]) and not self._is_under_figure():
            self.figure(text)
        elif text:
            self.close_headings(level)
            self._path.append((level, text))
            self._is_bare = True

    def figure(self, text: str) -> None:
        """One in large type, which is no heading. It is joined to its label."""
        self.paragraph(text)
        self._figures.add(len(self._prose) // 2 - 1)

    def _is_under_figure(self) -> bool:
        return bool(self._path) and is_figure(self._path[-1][1])

    def close_headings(self, level: int = 0) -> None:
        """Ends what stands under the headings of this level and the deeper ones."""
        self._close()
        if self._is_bare and self._path[-1][0] >= level:
            self._add(Section(self._path.pop()[1]))
        self._path = [(own, text) for own, text in self._path if own < level]

    def paragraph(self, text: str, tight: bool = False) -> None:
        """A `tight` one, such as a list's item, is on the line below the one before it."""
        if not text.strip():
            return
        if self._table and CAPTION.match(text) and not any(map(CAPTION.match, self._table[1])):
            if len(text) <= _MAX_CAPTION:
                self._table[1].insert(0, " ".join(text.split()))
                self._close()
                return
            self._table[1].insert(0, _LAST_SENTENCE.split(text)[0][:_MAX_CAPTION])
        if self._table:
            self._close()
        self._prose += ["\n" if tight else "\n\n", text]

    def code(self, text: str, language: str = "") -> None:
        if text.strip():
            fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
            self.paragraph(f"{fence}{language}\n{text.strip(chr(10)).rstrip()}\n{fence}")

    def table(self, grid: Grid, caption: str = "") -> None:
        if len(caption := " ".join(caption.split())) > _MAX_CAPTION:
            self.paragraph(caption)
        titles = [caption] if 0 < len(caption) <= _MAX_CAPTION else self._take_titles()
        self._close()
        self._table = grid, titles

    def sections(self) -> list[Section]:
        self.close_headings()
        return self._sections

    def _take_titles(self) -> list[str]:
        """What the lines above a table say of it. A caption moves to the table, and a sentence is only copied."""
        titles: list[str] = []
        for index in range(len(self._prose) - 1, max(len(self._prose) - 6, 0), -2):
            text, is_item = " ".join(self._prose[index].split()), self._prose[index - 1] == "\n"
            is_item = is_item or bool(re.search(r"\A\d+[.)]\t|\n\d+[.)] ", self._prose[index]))
            if CAPTION.match(text) and len(text) <= _MAX_CAPTION:
                if index == len(self._prose) - 1:
                    del self._prose[-2:]
                return [text, *titles]
            sentence = _LAST_SENTENCE.split(text[-2 * _MAX_CAPTION :])[-1]
            is_line = len(text) <= MAX_HEADING and not is_item and bool(_TITLE_LINE.fullmatch(text))
            introduces = sentence.endswith(":") or _INTRODUCES.search(sentence) or states_unit(sentence)
            if not (is_line or introduces) or len(sentence) > _MAX_CAPTION:
                break
            titles.insert(0, (text if is_line else sentence).rstrip(":. "))
            if not (is_line and (states_unit(text) or re.search(r"^\(|(19|20)\d\d", text))):
                break
        return titles

    def _close(self) -> None:
        if self._prose:
            paragraphs = zip(self._prose[::2], paired(self._prose[1::2], self._figures), strict=True)
            self._add(Section("".join([part for gap, text in paragraphs if text for part in (gap, text)][1:])))
            self._prose, self._figures = [], set()
        if self._table:
            (grid, titles), self._table = self._table, None
            rows = list(table_sections(grid, heading_path(*titles), self._location if grid.numbers else ""))
            for section in rows or [Section("\n".join(titles))]:
                self._add(section)

    def _add(self, section: Section) -> None:
        headings = [text for _, text in self._path]
        place = f"page {section.page}" if section.page else section.location
        location = place or self._location or (headings[-1] if headings else "")
        heading = heading_path(*headings, section.heading)
        self._sections.append(replace(section, heading=heading, page=section.page or self._page, location=location))
        self._is_bare = False
        check_sections(len(self._sections))
