"""How plain text keeps the marks that carry meaning: raised and lowered characters, links and list numbers."""

import re
from urllib.parse import unquote

_PLAIN = "0123456789+-−–=()"
_RAISED = str.maketrans(_PLAIN + "n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ")
_LOWERED = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_RAISED_BY_CUSTOM = re.compile(r"st|nd|rd|th|e|er|re|ème|[®™©°*†‡§′″,.]+|\[.*\]")
_ADDRESS = re.compile(r"(?:https?|ftps?|mailto|tel):|//|www\.", re.IGNORECASE)
_FILE = re.compile(r"[^:#?]*\.[a-z]\w{1,4}(?:#.*)?", re.IGNORECASE)
_MAX_ADDRESS = 300  # characters; a longer one is a tracker's or holds data
_ROMAN = dict(
    zip("m cm d cd c xc l xl x ix v iv i".split(), [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1], strict=True)
)


def raised(text: str) -> str:
    """10⁶ where Unicode has the characters, and otherwise e^(kt)."""
    core = text.strip()
    if _RAISED_BY_CUSTOM.fullmatch(core):
        return text
    return text.replace(core, f" {core}") if re.fullmatch(r"\([a-z]\)|TM|SM", core) else _shifted(text, _RAISED, "^")


def lowered(text: str) -> str:
    return _shifted(text, _LOWERED, "_")


def _shifted(text: str, characters: dict[int, int], sign: str) -> str:
    if not (core := text.strip()):
        return text
    if all(ord(character) in characters for character in core):
        return text.translate(characters)
    return text.replace(core, sign + (core if len(core) == 1 else f"({core})"))


def linked(text: str, address: str) -> str:
    """The text with its address, if that leads anywhere from outside the document and says more than the text."""
    address, core = address.strip(), text.rstrip()
    if not core or len(address) > _MAX_ADDRESS or not (_ADDRESS.match(address) or _FILE.fullmatch(address)):
        return text
    shown = re.sub("^(mailto|tel):", "", address)
    if unquote(shown).rstrip("/") in unquote(core):
        return text
    if re.sub("^https?://", "", shown).rstrip("/") == core.strip().rstrip("/"):
        return text.replace(core.strip(), shown)
    return f"{core} ({shown}){text[len(core) :]}"


def as_cell(text: str) -> str:
    """A table puts several lines in one, once it knows that they are not several rows."""
    return text.strip() if "\n" in text.strip() else in_one_line(text)


def in_one_line(text: str) -> str:
    """A cell's lines, with a semicolon between those that are items of a list."""
    items = re.sub(r"(?<![\s.,:;!?])\s*\n\s*(?=- |\d+[.)] )|(?<=\d)\s*\n\s*(?=[\d$€£])", "; ", text.strip())
    return " ".join(re.sub(r"(?:^|(?<=; ))- (?=\D)", "", items).split())


def numeral(number: int, style: str) -> str:
    """A list's number in one of HTML's styles: 1, a, A, i or I."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    if style in "aA":
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    else:
        text = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if style.isupper() else text
