"""What all three programs draw alike: text in shapes, tables, charts and SmartArt."""

from collections.abc import Iterator
from typing import Any

from retrieval.readers import marks
from retrieval.readers.equations import office_math
from retrieval.readers.office.number_formats import displayed
from retrieval.readers.office.runs import Run, joined
from retrieval.readers.package import RELATION, Package, integer, is_on, local_name
from retrieval.readers.tables import Grid, Merge
from retrieval.sections import check_cells

_NUMBERINGS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_MAX_LEVEL = 8


def shape_text(package: Package, part: str, body: Any, inherited: Any = None) -> str:
    """A line for each paragraph. `inherited` is the list style of the layout's placeholder."""
    lines, counts = [], dict[int, int]()
    for paragraph in [] if body is None else body.iterfind("{*}p"):
        if not (text := joined(_runs(package, part, paragraph)).strip()):
            continue
        own = paragraph.find("{*}pPr")
        level = min(max(integer(None if own is None else own.get("lvl")), 0), _MAX_LEVEL)
        styles = [
            style.find(f"{{*}}lvl{level + 1}pPr")
            for style in (body.find("{*}lstStyle"), inherited)
            if style is not None
        ]
        bullets = (one.iter("{*}buAutoNum", "{*}buNone", "{*}buChar") for one in (own, *styles) if one is not None)
        bullet = next((found for some in bullets for found in some), None)
        is_numbered = bullet is not None and local_name(bullet) == "buAutoNum"
        counts = {at: count for at, count in counts.items() if at < level + is_numbered}
        if bullet is not None and is_numbered:
            counts[level] = counts.get(level, 0) + 1
            scheme = bullet.get("type", "")
            number = marks.numeral(
                integer(bullet.get("startAt"), 1) + counts[level] - 1, _NUMBERINGS.get(scheme[:7], "1")
            )
            text = f"({number}) {text}" if "Both" in scheme else f"{number}{')' if 'Paren' in scheme else '.'} {text}"
        lines.append("  " * level + text)
    return "\n".join(lines)


def _runs(package: Package, part: str, paragraph: Any) -> Iterator[Run]:
    for run in paragraph:
        name, style = local_name(run), run.find("{*}rPr")
        own = {} if style is None else style.attrib
        if name == "br":
            yield Run("\n")
        elif name == "m":
            yield Run(office_math(run))
        elif name == "AlternateContent":
            yield from (one for choice in run[:1] for one in _runs(package, part, choice))
        elif name in ("r", "fld") and own.get("strike", "noStrike") == "noStrike" and run.get("type") != "slidenum":
            rise, link = integer(own.get("baseline", "").rstrip("%")), run.find("{*}rPr/{*}hlinkClick")
            address = "" if link is None or link.get("action") else package.target(part, link.get(f"{RELATION}id"))
            yield Run(run.findtext("{*}t") or "", "superscript" if rise > 0 else "subscript" if rise else "", address)


def table_grid(package: Package, part: str, table: Any) -> Grid:
    grid = Grid([], styled_header=any(is_on(own.get("firstRow")) for own in table.iterfind("{*}tblPr")))
    for top, row in enumerate(table.iterfind("{*}tr")):
        texts = []
        for left, cell in enumerate(row.iterfind("{*}tc")):
            is_covered = is_on(cell.get("hMerge")) or is_on(cell.get("vMerge"))
            texts.append("" if is_covered else shape_text(package, part, cell.find("{*}txBody")))
            down, across = integer(cell.get("rowSpan"), 1), integer(cell.get("gridSpan"), 1)
            if not is_covered and max(down, across) > 1:
                grid.merges.append(Merge(top, left, top + down - 1, left + across - 1))
            styles = [run.find("{*}rPr") for run in cell.iter("{*}r")]
            if styles and all(style is not None and is_on(style.get("b")) for style in styles):
                grid.marked.add((top, left))
        grid.rows.append(texts)
    return grid


def chart(package: Package, part: str) -> tuple[str, Grid]:
    """Its title, and the figures that it plots, with a column for each series."""
    root = package.xml(part)
    title = _title(root.find("{*}chart/{*}title"))
    across = next(filter(None, map(_title, root.iterfind(".//{*}catAx/{*}title"))), "")
    units = ", ".join(filter(None, map(_title, root.iterfind(".//{*}valAx/{*}title"))))
    names, rows = [across], dict[tuple[int, str], dict[int, str]]()
    for column, series in enumerate(root.iter("{*}ser"), 1):
        names.append(" ".join(value.text or "" for value in series.iterfind("{*}tx//{*}v")) or f"Series {column}")
        labels = _points(series, "cat") or _points(series, "xVal")
        for index, value in (_points(series, "val") or _points(series, "yVal")).items():
            rows.setdefault((index, labels.get(index, str(index + 1))), {})[column] = value
    check_cells(len(names) * len(rows))
    body = [
        [label, *(own.get(at, "") for at in range(1, len(names)))]
        for (_, label), own in sorted(rows.items(), key=lambda row: row[0][0])
    ]
    grid = Grid([names, *body] if body else [], marked={(0, column) for column in range(len(names))})
    return f"{title} ({units})" if title and units else title or units, grid


def _title(element: Any) -> str:
    return "" if element is None else "".join(text.text or "" for text in element.iter("{*}t", "{*}v")).strip()


def _points(series: Any, name: str) -> dict[int, str]:
    points: dict[int, str] = {}
    for level in series.findall(f"{{*}}{name}//{{*}}lvl") or series.findall(f"{{*}}{name}"):
        code, own = level.findtext(".//{*}formatCode"), {}
        for point in level.iter("{*}pt"):
            value = point.findtext("{*}v") or ""
            own[integer(point.get("idx"))] = displayed(value, point.get("formatCode", code)) if code else value
        group = ""  # An outer label holds until the next one.
        for index in sorted(points):
            group = own.get(index, group)
            points[index] = f"{group} {points[index]}".strip()
        points = points or own
    return points


def diagram(package: Package, part: str) -> str:
    """SmartArt, as the indented list from which it is drawn."""
    root = package.xml(part)
    points = {
        point.get("modelId"): point for point in root.iter("{*}pt") if point.get("type", "node") in ("node", "asst")
    }
    links = sorted(
        (one for one in root.iter("{*}cxn") if one.get("type", "parOf") == "parOf"),
        key=lambda one: integer(one.get("srcOrd")),
    )
    children: dict[str, list[str]] = {}
    for link in links:
        children.setdefault(link.get("srcId"), []).append(link.get("destId"))
    tops = [child for parent, own in children.items() if parent not in points for child in own]
    lines, waiting = [], [(name, 0) for name in reversed([*tops, *points])]
    while waiting:
        name, level = waiting.pop()
        if (point := points.pop(name, None)) is not None:
            if text := " ".join(shape_text(package, part, point.find("{*}t")).split()):
                lines.append(f"{'  ' * min(level, _MAX_LEVEL)}- {text}")
            waiting += [(child, level + 1) for child in reversed(children.get(name, []))]
    return "\n".join(lines)


def description(properties: Any) -> str:
    """A picture's alternative text, unless it is only a file's name or a program's guess."""
    text = "" if properties is None else " ".join(properties.get("descr", "").split())
    is_machinery = text.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".emf", ".svg", ".tif", ".bmp"))
    return (
        "" if not text or is_machinery or "automatically generated" in text or "AI-generated" in text else f"[{text}]"
    )
