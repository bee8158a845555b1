"""Word's styles and lists: what a paragraph or a run inherits, and the number that a paragraph is shown with."""

import re
from typing import Any

from retrieval.readers import marks
from retrieval.readers.package import integer, local_name

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_LEVELS = 9
_NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}

Properties = dict[str, str]


def properties(element: Any) -> Properties:
    """The values of a `pPr`, an `rPr` or the like, by name. One that is merely present is "1"."""
    found: Properties = {}
    for child in [] if element is None else element:
        if (name := local_name(child)) == "numPr":
            found |= properties(child)
        else:
            found[name] = child.get(f"{W}{'ascii' if name == 'rFonts' else 'fill' if name == 'shd' else 'val'}", "1")
    return found


class Styles:
    def __init__(self, root: Any) -> None:
        self._elements = {style.get(f"{W}styleId"): style for style in root.iterfind(f"{W}style")}
        self._resolved: dict[str, Properties] = {}

    def __getitem__(self, name: str) -> Properties:
        """Its properties for paragraphs and runs, with those that it inherits, and its "name" in lower case."""
        if name not in self._resolved:
            self._resolved[name] = {}  # A style may be based on itself.
            if (style := self._elements.get(name)) is not None:
                own = properties(style)
                found = (
                    self[own.get("basedOn", "")] | properties(style.find(f"{W}pPr")) | properties(style.find(f"{W}rPr"))
                )
                found["name"] = own.get("name", "").lower()
                if level := re.fullmatch(r"heading ([1-9])", found["name"]):
                    found["outlineLvl"] = str(int(level[1]) - 1)
                if style.find(f"{W}tblStylePr[@{W}type='firstRow']") is not None:
                    found["firstRow"] = "1"
                self._resolved[name] = found
        return self._resolved[name]


class Numbering:
    def __init__(self, root: Any) -> None:
        kinds = {one.get(f"{W}abstractNumId"): one for one in root.iterfind(f"{W}abstractNum")}
        by_style = {properties(one).get("styleLink"): name for name, one in kinds.items()}
        self._lists: dict[str, tuple[str, dict[int, Properties]]] = {}  # each one's kind and levels
        self._restarts: dict[tuple[str, int], int] = {}
        self._counts: dict[str, dict[int, int]] = {}  # Lists of one kind count on together.
        for one in root.iterfind(f"{W}num"):
            name, kind = one.get(f"{W}numId"), properties(one).get("abstractNumId", "")
            kind = by_style.get(properties(kinds.get(kind)).get("numStyleLink", ""), kind)
            levels = [*(kinds[kind].iter(f"{W}lvl") if kind in kinds else []), *one.iter(f"{W}lvl")]
            self._lists[name] = kind, {integer(level.get(f"{W}ilvl")): properties(level) for level in levels}
            for start in one.iter(f"{W}startOverride"):
                self._restarts[name, integer(start.getparent().get(f"{W}ilvl"))] = integer(start.get(f"{W}val"))

    def next_mark(self, paragraph: Properties) -> str | None:
        """Counts the paragraph, and gives its indent and its number or bullet. None, if it is in no list."""
        if (name := paragraph.get("numId", "0")) not in self._lists:
            return None
        kind, levels = self._lists[name]
        linked = next((at for at, own in levels.items() if own.get("pStyle", "") == paragraph.get("pStyle")), 0)
        depth = integer(paragraph.get("ilvl"), linked) % _LEVELS
        level, counts = levels.get(depth, {}), self._counts.setdefault(kind, {})
        for at in range(depth):
            counts.setdefault(at, integer(levels.get(at, {}).get("start"), 1))
        following = counts[depth] + 1 if depth in counts else integer(level.get("start"))
        counts[depth] = self._restarts.pop((name, depth), following)
        for at in range(depth + 1, _LEVELS):
            if depth < integer(levels.get(at, {}).get("lvlRestart"), at):
                counts.pop(at, None)

        def number(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            style = "decimal" if "isLgl" in level else levels.get(at, {}).get("numFmt", "decimal")
            text = marks.numeral(counts.get(at, 1), _NUMERALS.get(style, "1"))
            return "" if style == "none" else text.zfill(2) if style == "decimalZero" else text

        if level.get("numFmt") == "bullet" and not level.get("lvlText", "-").strip():
            return None  # It only indents a later paragraph of an item.
        mark = "-" if level.get("numFmt") == "bullet" else re.sub(r"%([1-9])", number, level.get("lvlText", "")[:100])
        return "  " * depth + mark.strip()
