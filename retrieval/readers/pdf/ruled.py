"""Finds the tables whose cells have lines around them."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise, product

from retrieval.readers.pdf.geometry import Page, Rule, Table, Word, lines_of, run_on
from retrieval.readers.tables import Grid, Merge
from retrieval.readers.tables.cells import Kind, is_stack, kind

_SNAP = 3.0  # points; lines so near are one
_MAX_RULES = 500  # in each direction; a page with more is a drawing
_MAX_LINES = 30  # in a cell; a box with more holds a column of text


def with_ruled_tables(page: Page) -> list[Word]:
    """The page's words, with those of each ruled table replaced by one that stands for it."""
    words = page.words
    for level, upright in _lattices(_joined(page.level), _joined(page.upright)):
        xs = _distinct([*(r.at for r in upright), min(r.start for r in level), max(r.end for r in level)])
        ys = _distinct([*(r.at for r in level), min(r.start for r in upright), max(r.end for r in upright)])
        inside = [word for word in words if xs[0] < word.centre[0] < xs[-1] and ys[0] < word.centre[1] < ys[-1]]
        if len(xs) > 2 and inside and (grid := _grid(inside, xs, ys, level, upright)):
            table, taken = Table(grid, list(pairwise(xs))), set(map(id, inside))
            whole = Word("", xs[0], xs[-1], ys[-1], inside[0].size, order=inside[0].order, table=table)
            whole.height = ys[-1] - ys[0]
            words = [*(word for word in words if id(word) not in taken), whole]
    return words


def _joined(rules: list[Rule]) -> list[Rule]:
    """Programs draw one line in many pieces, and often twice."""
    places = _distinct([rule.at for rule in rules])
    joined: list[Rule] = []
    for rule in sorted(rule._replace(at=places[bisect(places, rule.at) - 1]) for rule in rules):
        if joined and joined[-1].at == rule.at and rule.start <= joined[-1].end + _SNAP:
            joined[-1] = joined[-1]._replace(end=max(rule.end, joined[-1].end))
        else:
            joined.append(rule)
    return joined if len(joined) <= _MAX_RULES else []


def _distinct(places: list[float]) -> list[float]:
    distinct: list[float] = []
    for place in sorted(places):
        if not distinct or place - distinct[-1] > _SNAP:
            distinct.append(place)
    return distinct


def _lattices(level: list[Rule], upright: list[Rule]) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """The groups of lines that touch one another."""
    groups: list[tuple[list[Rule], set[Rule]]] = []
    for rule in level:
        if crossed := {one for one in upright if _reaches(rule, one.at) and _reaches(one, rule.at)}:
            touching = [group for group in groups if group[1] & crossed]
            groups = [group for group in groups if not group[1] & crossed]
            groups.append(
                ([rule, *(r for group in touching for r in group[0])], crossed.union(*(g[1] for g in touching)))
            )
    return ((rules, sorted(crossed)) for rules, crossed in groups if len(rules) > 1)


def _reaches(rule: Rule, place: float) -> bool:
    return rule.start - _SNAP <= place <= rule.end + _SNAP


def _grid(words: list[Word], xs: list[float], ys: list[float], level: list[Rule], upright: list[Rule]) -> Grid | None:
    """None where the lines do not part every cell: they frame a form, a chart or a page."""
    height, width = len(ys) - 1, len(xs) - 1
    walls = [[rule for rule in upright if abs(rule.at - x) <= _SNAP] for x in xs]
    floors = [[rule for rule in level if abs(rule.at - y) <= _SNAP] for y in ys]
    cell_at: dict[tuple[int, int], Merge] = {}
    for top, left in product(range(height), range(width)):
        if (top, left) not in cell_at:
            x, y, bottom, right = (xs[left] + xs[left + 1]) / 2, (ys[top] + ys[top + 1]) / 2, top, left
            while right + 1 < width and not any(rule.start < y < rule.end for rule in walls[right + 1]):
                right += 1
            while bottom + 1 < height and not any(rule.start < x < rule.end for rule in floors[bottom + 1]):
                bottom += 1
            for place in product(range(top, bottom + 1), range(left, right + 1)):
                cell_at.setdefault(place, Merge(top, left, bottom, right))
    held: dict[Merge, list[Word]] = {}
    for word in words:
        held.setdefault(cell_at[bisect(ys, word.centre[1]) - 1, bisect(xs, word.centre[0]) - 1], []).append(word)
    rows = [[""] * width for _ in range(height)]
    grid, parted = Grid(list(rows)), 0
    lined = {cell: lines_of(own) for cell, own in held.items()}
    stacked = {cell.top for cell, lines in lined.items() if is_stack([line.text for line in lines])}
    for cell, own in held.items():
        lines = lined[cell]
        figures = sum(kind(line.text) is Kind.FIGURE for line in lines)
        if (
            len(lines) > _MAX_LINES
            or (figures > 2 and (height < 3 or cell.top not in stacked))
            or any(word.table for word in own)
        ):
            return None
        parted += sum(len(line.words) for line in lines if len(line.cells(3)) > 1)
        rows[cell.top][cell.left] = ("\n".join if cell.top in stacked else run_on)([line.text for line in lines])
        if (cell.top, cell.left) != (cell.bottom, cell.right):
            grid.merges.append(cell)
        if all(line.bold for line in lines):
            grid.marked.add((cell.top, cell.left))
    is_sparse = len(held) < max(2, 0.2 * len(set(cell_at.values())))
    return None if is_sparse or parted > 0.2 * len(words) else grid
