"""Puts a page's words into reading order, by cutting it at the gutters between columns of text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import inf
from statistics import median

from retrieval.readers.pdf.geometry import LIST_MARK, RIGHT_TO_LEFT, UNSPACED, Line, Word, lines_of, usual_size

_GUTTER = 0.75  # times the size of the type, at least
_MAX_DEPTH = 12
_TRIES = 8
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d{UNSPACED}]+")

Span = tuple[float, float]


def regions(words: list[Word]) -> Iterator[list[Word]]:
    """Stretches of one column each, in the order in which they are read."""
    for run in _as_drawn(words):
        yield from _cut(run, 0)


def _as_drawn(words: list[Word]) -> list[list[Word]]:
    """Where the page draws a column of prose and then goes up to the next, that parts them, gutter or none."""
    runs: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.order):
        if not runs or word.baseline < runs[-1][-1].baseline - 3 * word.size:
            runs.append([])
        runs[-1].append(word)
    parts = [list(run) for run in runs[:1]]
    for run, following in pairwise(runs):
        before = lines_of(word for word in run if word.baseline > following[0].top)
        after = lines_of(word for word in following if word.baseline < run[-1].baseline + word.size)
        beside = min(len(before), len(after)) > 3 and _is_prose(before) and _is_prose(after)
        if beside and median(line.right for line in before) < median(line.left for line in after) + run[0].size:
            parts.append([])
        parts[-1] += following
    return parts


def _cut(words: list[Word], depth: int) -> Iterator[list[Word]]:
    if not words:
        return
    strips, size = _strips(words), usual_size(words)
    for first, last, middle in _gutters(strips, _GUTTER * size)[: _TRIES if depth < _MAX_DEPTH else 0]:
        if bands := _as_columns(strips[first:last], middle, size):
            parts = [[word for strip in strips[:first] for word in strip]]
            for band in bands:
                sides = [[word for word in band if (word.left < middle) is is_left] for is_left in (True, False)]
                is_right_to_left = 2 * sum(bool(RIGHT_TO_LEFT.match(word.text)) for word in band) > len(band)
                parts += sides[::-1] if is_right_to_left else sides
            for part in [*parts, [word for strip in strips[last:] for word in strip]]:
                yield from _cut(part, depth + 1)
            return
    yield words


def _strips(words: list[Word]) -> list[list[Word]]:
    """From the top down, the groups of words between which a level line could be drawn."""
    strips: list[list[Word]] = []
    bottom = -inf
    for word in sorted(words, key=lambda word: word.top):
        if word.top >= bottom:
            strips.append([])
        strips[-1].append(word)
        bottom = max(bottom, word.baseline)
    return strips


def _gutters(strips: list[list[Word]], least: float) -> list[tuple[int, int, float]]:
    """Each blank channel's first strip, the one after its last, and its middle. The longest comes first."""
    blanks = [_blanks(strip, least) for strip in strips]
    found: list[tuple[int, int, float]] = []
    for index, own in enumerate(blanks):
        reaching = [middle for _, last, middle in found if index < last]
        for blank in own[1:-1]:
            if any(blank[0] < middle < blank[1] for middle in reaching):
                continue
            ends = []
            for step in (1, -1):
                at = index + step
                while 0 <= at < len(strips):
                    shared = [(max(blank[0], left), min(blank[1], right)) for left, right in blanks[at]]
                    widest = max(shared, key=lambda span: span[1] - span[0])
                    if widest[1] - widest[0] < least:
                        break
                    blank, at = widest, at + step
                ends.append(at)
            found.append((ends[1] + 1, ends[0], sum(blank) / 2))
    return sorted(found, key=lambda gutter: -sum(map(len, strips[gutter[0] : gutter[1]])))


def _blanks(strip: list[Word], least: float) -> list[Span]:
    blanks, right = [], -inf
    for word in sorted(strip, key=lambda word: word.left):
        if word.left - right >= least:
            blanks.append((right, word.left))
        right = max(right, word.right)
    return [*blanks, (right, inf)]


def _as_columns(strips: list[list[Word]], middle: float, size: float) -> list[list[Word]]:
    """The bands, from the top down, in each of which the left is read before the right. None, if it is a table."""
    words = [word for strip in strips for word in strip]
    left, right = (lines_of(word for word in words if (word.left < middle) is is_left) for is_left in (True, False))
    if (len(left) < 2 and not left[0].words[0].table) or all(LIST_MARK.fullmatch(line.text) for line in left):
        return []
    # Most programs draw a column to its end before the next. A band then ends where all that follows is drawn later.
    drawn = sorted(words, key=lambda word: word.order)
    crossings = sum(one.left < middle <= other.left for one, other in pairwise(drawn))
    by_line = crossings > max(1, 0.6 * min(len(left), len(right)))
    prose = _is_prose([line.cells(2.5)[-1] for line in left]), _is_prose([line.cells(2.5)[0] for line in right])
    level_with = {round(line.baseline) + off for line in left for off in (-1, 0, 1)}
    unaligned = 2 * sum(round(line.baseline) in level_with for line in right) < len(right)
    has_table = any(word.table for word in words)
    side_by_side = right[0].words[0].top < left[-1].baseline and left[0].words[0].top < right[-1].baseline
    is_apart = crossings == 1 and (has_table or (len(right) > 1 and any(prose)) or (len(right) > 2 and unaligned))
    if not (side_by_side and (all(prose) or is_apart or (crossings == 1 and prose[0] and len(left) > 4))):
        return []
    bands = [list(strips[0])]
    for index, strip in enumerate(strips[1:], 1):
        if by_line:
            starts = min(word.top for word in strip) - max(word.baseline for word in strips[index - 1]) > 2.5 * size
        else:
            latest = max(word.order for word in bands[-1])
            is_whole = any(word.left >= middle for word in bands[-1])
            starts = is_whole and all(word.order > latest for later in strips[index:] for word in later)
            starts = starts and any(word.left < middle for word in strip)
        if starts:
            bands.append([])
        bands[-1] = [*bands[-1], *strip]
    return bands


def _is_prose(lines: list[Line]) -> bool:
    """Whether these are the lines of running text, and not a table's cells."""
    texts = [line.text for line in lines]
    if len(lines) < 2 or median(len(_WORD.findall(text)) for text in texts) < 3:
        return False
    if all(text.endswith(".") and text.count(" ") > 2 for text in texts):
        return True
    running_on = sum(after[:1].islower() and before[-1:] not in ".!?" for before, after in pairwise(texts))
    if running_on >= 0.25 * (len(lines) - 1) and not all(text[:1].islower() and "." not in text for text in texts):
        return True
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    full = sum(line.right - left > 0.8 * (right - left) for line in lines)
    is_wide = right - left > 13 * lines[0].size
    return is_wide and len(lines) > 3 and full > 0.6 * len(lines) and median(map(len, map(_WORD.findall, texts))) > 4
