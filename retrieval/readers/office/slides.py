"""PowerPoint: each slide's shapes under its title, and then its notes and comments."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from retrieval.readers.colours import LEFT_OUT
from retrieval.readers.office import drawings
from retrieval.readers.office.unseen import clear_slide
from retrieval.readers.outline import Outline
from retrieval.readers.package import RELATION, Package, integer, is_on, local_name
from retrieval.sections import Content, listed

_TITLES = ("title", "ctrTitle")
_RUNNING = ("ftr", "hdr", "dt")
_LARGE_PICTURE = 0.1  # of the slide


def read_slides(data: bytes) -> Content:
    package = Package(data)
    main, root = package.main_part("presentation", "PowerPoint")
    deck = _Deck(package, sum(integer(size.get("cx")) * integer(size.get("cy")) for size in root.iter("{*}sldSz")))
    hidden, cleared = [], False
    width, height = (sum(integer(size.get(side)) for size in root.iter("{*}sldSz")) for side in ("cx", "cy"))
    parsed = cache(package.xml)
    for number, entry in enumerate(root.iterfind("{*}sldIdLst/{*}sldId"), 1):
        part = package.target(main, entry.get(f"{RELATION}id"))
        if (slide := package.xml(part)).get("show") in ("0", "false"):
            hidden.append(number)
        else:
            layout = package.related(part, "slideLayout")
            cleared |= clear_slide(
                slide, [parsed(layout), parsed(package.related(layout, "slideMaster"))], width, height
            )
            deck.add(part, slide, number)
    deck.outline.close_headings()
    for text, number in deck.running.items():
        deck.outline.turn_to(number, f"slide {number}")
        deck.outline.paragraph(text)
    warnings = [f"Hidden slides were left out: {listed(hidden)}."] if hidden else []
    warnings += [LEFT_OUT] * cleared
    if deck.unread:
        warnings.append(f"Pictures or embedded objects on these slides were not read: {listed(sorted(deck.unread))}.")
    return Content(deck.outline.sections(), warnings, deck.title or package.title())


class _Deck:
    def __init__(self, package: Package, area: int) -> None:
        self._package, self._area = package, area
        self._layouts: dict[str, dict[str, Any]] = {}
        self.outline, self.title = Outline(), ""
        self.running: dict[str, int] = {}  # each footer once, with its first slide
        self.unread: set[int] = set()

    def add(self, part: str, slide: Any, number: int) -> None:
        package, outline = self._package, self.outline
        outline.close_headings()
        outline.turn_to(number, f"slide {number}")
        shapes = list(_shapes(slide.find("{*}cSld/{*}spTree")))
        if (title := next((shape for shape in shapes if _placeholder(shape).get("type") in _TITLES), None)) is not None:
            shapes.remove(title)
            outline.heading(1, text := drawings.shape_text(package, part, title.find("{*}txBody")))
            if number == 1 and _placeholder(title).get("type") == "ctrTitle":
                self.title = " ".join(text.split())
        for shape in shapes:
            self._add_shape(part, shape, number)
        notes = package.related(part, "notesSlide")
        for shape in _shapes(package.xml(notes).find("{*}cSld/{*}spTree")):
            if _placeholder(shape).get("type", "body") == "body":
                outline.paragraph(drawings.shape_text(package, notes, shape.find("{*}txBody")))
        for comment in package.xml(package.related(part, "comments")).iter("{*}cm", "{*}reply"):
            text = comment.findtext("{*}text") or drawings.shape_text(package, part, comment.find("{*}txBody"))
            outline.paragraph(text and f"Comment: {text}")

    def _add_shape(self, part: str, shape: Any, number: int) -> None:
        package, outline, role = self._package, self.outline, _placeholder(shape)
        if (table := shape.find(".//{*}tbl")) is not None:
            outline.table(drawings.table_grid(package, part, table))
        elif (chart := shape.find(".//{*}chart")) is not None:
            title, grid = drawings.chart(package, package.target(part, chart.get(f"{RELATION}id")))
            outline.table(grid, title)
            self.unread.update([] if grid.rows else [number])
        elif (diagram := shape.find(".//{*}relIds")) is not None:
            outline.paragraph(drawings.diagram(package, package.target(part, diagram.get(f"{RELATION}dm"))))
        elif local_name(shape) != "sp":
            outline.paragraph(described := drawings.description(shape.find("*/{*}cNvPr")))
            sizes = [integer(size.get("cx")) * integer(size.get("cy")) for size in shape.iterfind("*/{*}xfrm/{*}ext")]
            if not described and (not sizes or sizes[0] > _LARGE_PICTURE * self._area):
                self.unread.add(number)
        elif role.get("type") != "sldNum":
            text = drawings.shape_text(package, part, shape.find("{*}txBody"), self._list_style(part, role.get("idx")))
            if role.get("type") in _RUNNING:
                self.running.setdefault(text, number)
            else:
                outline.paragraph(text)

    def _list_style(self, part: str, placeholder: str | None) -> Any:
        if (layout := self._package.related(part, "slideLayout")) not in self._layouts:
            shapes = (shape for shape in self._package.xml(layout).iter("{*}sp") if "idx" in _placeholder(shape))
            self._layouts[layout] = {_placeholder(s)["idx"]: s.find("{*}txBody/{*}lstStyle") for s in shapes}
        return self._layouts[layout].get(placeholder or "")


def _shapes(group: Any) -> Iterator[Any]:
    """In the order in which PowerPoint reads them out."""
    for shape in [] if group is None else group:
        name, properties = local_name(shape), shape.find("*/{*}cNvPr")
        if properties is not None and is_on(properties.get("hidden")):
            continue
        if name in ("grpSp", "AlternateContent"):
            yield from _shapes(shape if name == "grpSp" else shape.find("*"))
        elif name in ("sp", "pic", "graphicFrame"):
            yield shape


def _placeholder(shape: Any) -> dict[str, str]:
    found = shape.find("*/{*}nvPr/{*}ph")
    return {} if found is None else dict(found.attrib)
