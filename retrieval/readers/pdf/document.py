"""Puts the pages together: sentences and tables that run over a break, broken words, and the levels of headings."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from csks_text.dictionary import is_word
from retrieval.readers.key_figures import is_figure
from retrieval.readers.outline import CAPTION, Outline
from retrieval.readers.pdf.geometry import BROKEN, LIST_MARK, Page, Table, run_on
from retrieval.readers.pdf.margins import without_margins
from retrieval.readers.pdf.paragraphs import ENDS_SENTENCE, Paragraph, blocks
from retrieval.readers.tables import Merge
from retrieval.readers.tables.cells import AMOUNTS, kind, mostly_properties
from retrieval.sections import MAX_HEADING, Content, listed

_SENTENCE = re.compile(r".*?(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?][\"'”’)]*(?= [^a-z]|$)|[。！？]|$)", re.DOTALL)
_CONTINUED = re.compile(r".{0,100}\bcont(?:inued|['’]?d)\b.{0,25}", re.IGNORECASE)
_ADDRESS = re.compile(r"\w@\w|://|\bwww\.")
_ENDINGS = {"ing", "able", "less", "ness", "ion", "ions", "ally"}
_NUMBERING = re.compile(r"\d+((?:\.\d+)*)\.? ")
_FIGURE = -1  # in place of a heading's level
_ASIDE = 200  # characters
_LOOK_BACK = 8  # blocks, past the footnotes, captions and tables that interrupt a sentence

Placed = tuple[int, Paragraph | Table]  # with its page


def assemble(pages: Iterable[Page], title: str = "") -> Content:
    running: dict[str, str] = {}
    placed: list[Placed] = []
    asides: dict[str, int] = {}  # each once, with its first page
    for page in without_margins(pages, running):
        for block in blocks(page):
            if isinstance(block, Table):
                block.grid.pages = [page.number] * len(block.grid.rows)
                if _extends_table(placed, block, page.number):
                    continue
            elif block.opens_region:
                _finish_sentence(placed, block, page.number)
            if isinstance(block, Table) or block.text:
                placed.append((page.number, block))
        for turned in page.turned:  # A label or a stamp is an aside. A table or more text takes its place on the page.
            own = [block for block in blocks(turned) if isinstance(block, Table) or block.text]
            said = " ".join(block.text for block in own if isinstance(block, Paragraph))
            if len(said) > _ASIDE or any(isinstance(block, Table) for block in own):
                placed += [(page.number, block) for block in own]
            else:
                page.asides.append(said)
        for aside in filter(None, page.asides):
            asides.setdefault(aside, page.number)

    prose = [block for _, block in placed if isinstance(block, Paragraph)]
    mend, level_of = _mender(prose), _levels(placed)
    outline, current = Outline(), 0
    levels = [level_of(block) if isinstance(block, Paragraph) and not block.is_code else 0 for _, block in placed]
    # Lines in large type with nothing under them, as in a letterhead or on a cover, are no headings.
    for at in range(len(placed) - 1):
        if 0 < levels[at] == levels[at + 1] and placed[at][0] == placed[at + 1][0]:
            levels[at] = 0
    for (number, block), level in zip(placed, levels, strict=True):
        if number != current:
            outline.turn_to(current := number, f"page {number}")
        if isinstance(block, Table):
            block.grid.pages = block.grid.pages or [number] * len(block.grid.rows)
            rows = [[mend(cell) for cell in row] for row in block.grid.rows]
            if len(rows) > 1 and not block.is_plain:
                outline.table(replace(block.grid, rows=list(rows)))
            else:
                outline.paragraph("\n".join(" | ".join(filter(None, row)) for row in rows))
        elif block.is_code:
            outline.code(block.text)
        elif level == _FIGURE:
            outline.figure(block.text)
        elif level:
            outline.heading(level, mend(block.text))
        else:
            outline.paragraph(mend(block.text), block.is_tight)
    outline.close_headings()
    for aside, number in asides.items():
        outline.turn_to(number, f"page {number}")
        outline.paragraph(aside)
    doubtful = [*dict.fromkeys(number for number, block in placed if isinstance(block, Table) and block.is_doubtful)]
    warning = f"The columns on these pages could not be told apart, so their lines were kept: {listed(doubtful)}."
    return Content(outline.sections(), [warning] if doubtful else [], title, running)


def _finish_sentence(placed: list[Placed], block: Paragraph, page: int) -> None:
    """Moves the end of a sentence from the top of this column to the paragraph in which it began."""
    if block.is_code or LIST_MARK.fullmatch(block.text.partition(" ")[0]) or CAPTION.match(block.text):
        return
    for number, before in placed[: -_LOOK_BACK - 1 : -1]:
        if (
            isinstance(before, Table)
            or (before.size < 0.93 * block.size and not block.bold)
            or CAPTION.match(before.text)
        ):
            continue
        words = before.text.split()
        unfinished = before.ends_full or (len(words) > 3 and (words[-1].islower() or words[-1].endswith(",")))
        alike = abs(before.size - block.size) < 0.08 * block.size and before.bold == block.bold and not before.is_code
        is_open = not ENDS_SENTENCE.search(before.text) or (block.text[0].islower() and before.ends_full)
        if alike and is_open and page - number <= 1 and (block.text[0].islower() or unfinished):
            found = _SENTENCE.match(block.text)
            rest = found[0] if found and number != page else block.text
            before.text, before.ends_full = run_on([before.text, rest]), block.ends_full
            block.text = block.text[len(rest) :].strip()
        return


def _extends_table(placed: list[Placed], table: Table, page: int) -> bool:
    """Adds the rows to the table that ended the page before, if they are the rest of it."""
    for index in range(len(placed) - 1, max(len(placed) - 4, -1), -1):
        before = placed[index][1]
        if isinstance(before, Table) and (before.is_doubtful or table.is_doubtful or not before.grid.pages):
            return False
        if isinstance(before, Table):
            break
        if not _CONTINUED.fullmatch(before.text):
            return False
    else:
        return False
    grid, more = before.grid, table.grid
    columns = list(range(len(table.columns)))
    if len(table.columns) != len(before.columns):  # A column may be empty on this page.
        columns = [
            min(range(len(before.columns)), key=lambda at: _apart(before.columns[at], own)) for own in table.columns
        ]
    shift = before.columns[0][0] - table.columns[0][0] if columns[0] == 0 else 0  # Facing pages differ in margins.
    aligned = all(
        _apart(before.columns[at], (left + shift, right + shift)) < 15
        for at, (left, right) in zip(columns, table.columns, strict=True)
    )
    if grid.pages[-1] != page - 1 or len(set(columns)) < max(len(columns), 0.6 * len(before.columns)) or not aligned:
        return False
    rows = [
        [dict(zip(columns, row, strict=True)).get(at, "") for at in range(len(before.columns))] for row in more.rows
    ]
    top = [list(row) for row in grid.rows[:4]]
    repeated = next((at for at, row in enumerate(rows) if row not in top), len(rows))
    is_bold = sum((0, column) in more.marked for column in range(len(columns))) > 1
    if not repeated and len(rows) > 1 and (is_bold or _is_header(rows[0], rows[1])):
        return False
    if before.is_plain and len(grid.rows) == 1 and not table.is_plain:
        before.is_plain = False  # Only its header fitted on the page before.
    offset = len(grid.rows) - repeated
    grid.rows += rows[repeated:]
    grid.pages += more.pages[repeated:]
    grid.marked |= {(row + offset, columns[column]) for row, column in more.marked if row >= repeated}
    grid.merges += [
        Merge(top + offset, columns[left], bottom + offset, columns[right])
        for top, left, bottom, right in more.merges
        if top >= repeated
    ]
    del placed[index + 1 :]
    return True


def _is_header(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether the first row on a page heads a table of its own."""
    has_amounts = [any(kind(cell) in AMOUNTS for cell in own) for own in (row, below)]
    return not has_amounts[0] and (mostly_properties(row) or (has_amounts[1] and all(row[1:])))


def _apart(one: tuple[float, float], other: tuple[float, float]) -> float:
    """Below 0 where they overlap."""
    return max(one[0], other[0]) - min(one[1], other[1])


def _mender(prose: list[Paragraph]) -> Callable[[str], str]:
    """Joins a word that a line's end broke. An address keeps its hyphen, and so do two words that make no one."""
    words: set[str] = set()
    for block in prose:
        words.update(re.findall(rf"[\w{BROKEN}-]+", block.text.lower()))

    def is_known(word: str) -> bool:
        return word in words or is_word(word)

    def mended(found: re.Match[str]) -> str:
        start, end = found[1].lower(), found[2].lower()
        apart = min(len(start), len(end)) > 2 and end not in _ENDINGS and is_known(start) and is_known(end)
        is_compound = f"{start}-{end}" in words or (apart and not is_known(start + end))
        alike = found[2].isupper() == found[1].isupper() and not found[2].istitle()
        return found[1] + ("" if (start + end).isalpha() and alike and not is_compound else "-")

    def mend(text: str) -> str:
        if BROKEN not in text:
            return text
        parts = (part.replace(BROKEN, "-") if _ADDRESS.search(part) else part for part in text.split(" "))
        return re.sub(rf"\b(\w+){BROKEN}(?=(\w+))", mended, " ".join(parts))

    return mend


def _levels(placed: list[Placed]) -> Callable[[Paragraph], int]:
    """A heading's level, a key figure's, or 0. Larger type ranks higher, then bold type, then a shorter number."""
    styles = Counter[tuple[float, bool]]()
    for _, block in placed:
        if isinstance(block, Paragraph) and not block.is_code:
            styles[block.size, block.bold] += len(block.text)
    # Beside a table, a title may be most of the prose. The body is the smallest type of which there is much.
    body, is_bold = min(
        (style for style, count in styles.items() if 2 * count >= max(styles.values())), default=(0, False)
    )
    has_tables = any(isinstance(block, Table) for _, block in placed)

    def level(block: Paragraph) -> int:
        text = block.text
        stands_out = block.size > 1.14 * body or (
            block.bold and block.size > 0.95 * body and (not is_bold or (has_tables and len(styles) == 1))
        )
        stands_out = stands_out or (text.isupper() and not block.is_tight and not re.search(r"\d{3}|[|@]", text))
        if block.size > 1.3 * body and (is_figure(text) or text.isdecimal()):
            return _FIGURE if is_figure(text) or len(text) != 4 else 0
        is_phrase = len(text) <= MAX_HEADING and text[-1] not in ".,;" and not text[0].islower()
        if (
            not (stands_out and is_phrase and re.search(r"[^\W\d]{2}", text) and not re.search("[=©]", text))
            or CAPTION.match(text)
            or text.startswith("- ")
        ):
            return 0
        numbered = _NUMBERING.match(text)
        return (
            100_000
            - 100 * min(round(block.size), 900)
            - (10 if block.bold and block.size <= 1.14 * body else 0)
            + (numbered[1].count(".") if numbered else 0)
        )

    return level
