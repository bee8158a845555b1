"""What a page's styles do to an element that matters to its text: hide it, strike it out, raise it, or make it bold."""

import re
from typing import Any

_EFFECTS = {
    "hidden": r"display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|mso-hide\s*:\s*all"
    r"|(?<![\w-])opacity\s*:\s*0(?![.\d])",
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
_SIMPLE_SELECTOR = re.compile(r"[a-z0-9]*[.#][\w-]+", re.IGNORECASE)


class Styles:
    """Knows an element's own style, and the page's rules for one class or one id."""

    def __init__(self, *sheets: str) -> None:
        self._rules: dict[str, set[str]] = {}
        for sheet in sheets:
            self.add(sheet)

    def add(self, sheet: str) -> None:
        depth, selectors = 0, ""
        for text, brace in re.findall(r"([^{}]*+)([{}]|$)", re.sub(r"/\*.*?(?:\*/|$)|<!--|-->", "", sheet, flags=re.S)):
            if brace == "{":
                depth, selectors = depth + 1, text.rpartition(";")[2]
            elif brace:
                effects = _effects(text)
                for selector in map(str.strip, selectors.split(",")):
                    if depth == 1 and _SIMPLE_SELECTOR.fullmatch(selector):
                        self._rules.setdefault(selector, set()).update(effects)
                    elif "shown" in effects:  # A tab, a slide or a menu, which a click or a wider window shows.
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


def _effects(declarations: str) -> set[str]:
    return {found.lastgroup or "" for found in _EFFECT.finditer(declarations.strip())}
