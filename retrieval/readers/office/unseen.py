"""Takes out of a Word document or a slide the text that has the colour of its background, or no size to speak of.

Where the background is a picture, a shape or a table's style, its colour is unknown, and the text stays.
"""

from typing import Any

from retrieval.readers.colours import WHITE, Colour, blends, colour
from retrieval.readers.office.word_styles import Properties, Styles, W, properties
from retrieval.readers.package import integer, local_name

_SMALLEST = 2  # points
_FILLS = ("{*}solidFill", "{*}gradFill", "{*}blipFill", "{*}pattFill")


class WordPage:
    def __init__(self, root: Any, styles: Styles, margins: list[Any]) -> None:
        background, self._styles = root.find(f"{W}background"), styles
        has_shapes = any(
            one.find(path) is not None for one in (root, *margins) for path in (".//{*}anchor", f".//{W}pict")
        )
        self._colour = None if has_shapes else WHITE if background is None else colour(background.get(f"{W}color"))

    def hides(self, run: Any, style: Properties) -> bool:
        ink = colour(style.get("color"))
        return integer(style.get("sz"), 22) <= 2 * _SMALLEST or bool(ink and blends(ink, self._ground(run, style)))

    def _ground(self, run: Any, style: Properties) -> Colour | None:
        layers = [style.get("highlight"), style.get("shd")]
        for around in run.iterancestors(f"{W}p", f"{W}tc", f"{W}tbl", f"{W}txbxContent"):
            own = properties(around.find(f"{W}{local_name(around)}Pr"))
            styled = "firstRow" in self._styles[own.get("tblStyle", "")] or local_name(around) == "txbxContent"
            layers += [own.get("shd"), "unknown" if styled else None]
        top = next((layer for layer in layers if layer not in (None, "auto", "none", "1")), None)
        return colour(top) if top else self._colour


def clear_slide(slide: Any, beneath: list[Any], width: int, height: int) -> bool:
    """Whether there was any. `beneath` are its layout and its master."""
    parts = [slide, *beneath]
    drawn = ("{*}pic", "{*}bgPr", "{*}style", "{*}graphicFrame")
    shapes = (one for part in parts for one in part.iter("{*}spPr"))
    is_plain = not any(next(part.iter(*drawn), None) is not None for part in parts)
    is_plain = is_plain and all(one.find(fill) is None for one in shapes for fill in _FILLS)
    is_white = all(one.get("bg1") == "lt1" for part in parts for one in part.iter("{*}clrMap"))
    found = False
    for shape in slide.iter("{*}sp"):
        ground = _fill(shape.find("{*}spPr")) or ("bg1" if is_plain else None)
        for run in [*shape.iter("{*}r")]:
            style = run.find("{*}rPr")
            inks = [WHITE if is_white and one == "bg1" else one for one in (_fill(style), ground)]
            same = inks[0] is not None and inks[0] == inks[1]
            if _is_off(shape, width, height) or same or _is_blank(style):
                run.getparent().remove(run)
                found = True
    return found


def _fill(element: Any) -> Colour | str | None:
    """A colour of the theme is known by its name."""
    if element is None or (own := element.find("{*}solidFill/*")) is None or len(own):  # It may be a shade of it.
        return None
    return colour(own.get("val")) or own.get("val")


def _is_blank(style: Any) -> bool:
    if style is None:
        return False
    clear = style.find("{*}noFill") is not None or style.find("{*}solidFill/*/{*}alpha[@val='0']") is not None
    return (clear and style.find("{*}ln") is None) or integer(style.get("sz"), 1800) <= 100 * _SMALLEST


def _is_off(shape: Any, width: int, height: int) -> bool:
    """A group has coordinates of its own."""
    at, size = shape.find("{*}spPr/{*}xfrm/{*}off"), shape.find("{*}spPr/{*}xfrm/{*}ext")
    if at is None or size is None or not width or local_name(shape.getparent()) != "spTree":
        return False
    left, top = integer(at.get("x")), integer(at.get("y"))
    return left >= width or top >= height or left + integer(size.get("cx")) < 0 or top + integer(size.get("cy")) < 0
