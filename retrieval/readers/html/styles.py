"""What a page's styles do to an element that matters to its text: hide it, strike it out, raise it, or make it bold."""

import re
from typing import Any

from retrieval.readers.colours import WHITE, Colour, blends, colour

_EFFECTS = {
    "hidden": r"display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|mso-hide\s*:\s*all"
    r"|(?<![\w-])opacity\s*:\s*0(?:\.0+)?(?![.\d])|(?<![\w-])(?:left|top|text-indent)\s*:\s*-\d{4}",
    "shown": r"display\s*:\s*(?!none)\w",
    "struck": r"text-decoration[\w-]*\s*:[^;]*line-through",
    "raised": r"vertical-align\s*:\s*super",
    "lowered": r"vertical-align\s*:\s*sub",
    "bold": r"font-weight\s*:\s*(?:bold|[6-9]00)",
    "block": r"display\s*:\s*(?:block|flex|grid|list-item|table-row)",
    "preformatted": r"white-space\s*:\s*pre(?:-wrap|-line)?\s*(?:;|$)",
}
_EFFECT = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _EFFECTS.items()), re.IGNORECASE)
_TAGS = {
    **dict.fromkeys(["s", "strike", "del"], "struck"),
    **dict.fromkeys(["b", "strong", "th"], "bold"),
    "sup": "raised",
    "sub": "lowered",
}
_PAINT = re.compile(r"(?<![\w-])(color|background|font-size)(?:-color|-image)?\s*:\s*([^;!]*)", re.IGNORECASE)
_CLEAR = re.compile(r"transparent|rgba\(.*, *0\)")
_TINY = re.compile(r"(?:0|[01](?:\.\d+)?p[xt]|0[a-z%]+)")
_SIMPLE_SELECTOR = re.compile(r"[a-z0-9]*[.#][\w-]+", re.IGNORECASE)


class Styles:
    """Knows an element's own style, and the page's rules for one class or one id."""

    def __init__(self, *sheets: str, is_white: bool = True) -> None:
        """`is_white` is for a page that has no background but what these sheets and its elements give it."""
        self._rules: dict[str, set[str]] = {}
        self._paints: dict[str, dict[str, str]] = {}
        self._is_white = is_white
        for sheet in sheets:
            self.add(sheet)

    def add(self, sheet: str) -> None:
        depth, selectors = 0, ""
        for text, brace in re.findall(r"([^{}]*+)([{}]|$)", re.sub(r"/\*.*?(?:\*/|$)|<!--|-->", "", sheet, flags=re.S)):
            if brace == "{":
                depth, selectors = depth + 1, text.rpartition(";")[2]
            elif brace:
                effects, paint = _effects(text), _paint(text)
                for selector in map(str.strip, selectors.split(",")):
                    if depth == 1 and _SIMPLE_SELECTOR.fullmatch(selector):
                        self._rules.setdefault(selector, set()).update(effects)
                        self._paints.setdefault(selector, {}).update(paint)
                        continue
                    self._is_white &= "background" not in paint or blends(colour(paint["background"]), WHITE)
                    if "shown" in effects:  # A tab, a slide or a menu, which a click or a wider window shows.
                        for name in re.findall(r"[.#][\w-]+", selector.rpartition(" ")[2]):
                            self._rules.setdefault(name, set()).add("shown")
                depth, selectors = max(depth - 1, 0), ""

    def of(self, element: Any) -> set[str]:
        effects = {_TAGS[element.tag]} if element.tag in _TAGS else set()
        if not element.attrib:
            return effects
        for name in (f"#{element.get('id')}", *(f".{name}" for name in element.get("class", "").split())):
            effects.update(self._rules.get(name, ()), self._rules.get(element.tag + name, ()))
        if "shown" in effects:
            effects.discard("hidden")
        if element.get("hidden") not in (None, "until-found"):
            effects.add("hidden")
        own = _effects(element.get("style", ""))
        return (effects - {"hidden"} if "shown" in own else effects) | own

    def hides_text(self, element: Any) -> bool:
        """Whether it gives all of its text no size, or the colour of its background."""
        own = self._paint_of(element)
        if not own.keys() & {"color", "font-size"}:
            return False
        is_blank = _TINY.fullmatch(own.get("font-size", "")) or _CLEAR.fullmatch(own.get("color", ""))
        if not (is_blank or blends(colour(own.get("color")), self._ground(element))):
            return False
        kept = {"font-size"} if _TINY.fullmatch(own.get("font-size", "")) else {"color", "background"}
        others = (one for one in element.iterdescendants() if self._paint_of(one).keys() & kept or one.tag == "a")
        return next(others, None) is None and not ("background" in own and _CLEAR.fullmatch(own.get("color", "")))

    def _ground(self, element: Any) -> Colour | None:
        for around in (element, *element.iterancestors()):
            if (fill := self._paint_of(around).get("background", "none")) not in ("none", "transparent"):
                return colour(fill)
        return WHITE if self._is_white else None

    def _paint_of(self, element: Any) -> dict[str, str]:
        if not element.attrib:
            return {}
        old = {"color": element.get("color"), "background": element.get("background") or element.get("bgcolor")}
        found = {name: value for name, value in old.items() if value}
        for name in (*(f".{name}" for name in element.get("class", "").split()), f"#{element.get('id')}"):
            found |= self._paints.get(name, {}) | self._paints.get(element.tag + name, {})
        return found | _paint(element.get("style", ""))


def _paint(declarations: str) -> dict[str, str]:
    return {name.lower(): value.strip().lower() for name, value in _PAINT.findall(declarations)}


def _effects(declarations: str) -> set[str]:
    return {found.lastgroup or "" for found in _EFFECT.finditer(declarations.strip())}
