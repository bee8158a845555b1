"""Shows a number as Excel does under a number format (ECMA-376, part 1, 18.8.31), in English."""

import math
import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

# Those that a file gives only by number. The short date differs from country to country, so it is given as ISO's.
BUILT_IN = {
    **dict(enumerate(["General", "0", "0.00", "#,##0", "#,##0.00"])),
    **dict(enumerate(["#,##0;(#,##0)"] * 2 + ["#,##0.00;(#,##0.00)"] * 2, 5)),
    **dict(enumerate(["0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??", "yyyy-mm-dd", "d-mmm-yy", "d-mmm", "mmm-yy"], 9)),
    **dict(enumerate(["h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss", "yyyy-mm-dd h:mm"], 18)),
    **dict.fromkeys([*range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
    **dict(enumerate(["#,##0;(#,##0)"] * 2 + ["#,##0.00;(#,##0.00)"] * 2, 37)),
    **dict(enumerate(['#,##0;(#,##0);"-"'] * 2 + ['#,##0.00;(#,##0.00);"-"'] * 2, 41)),
    **dict(enumerate(["mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"], 45)),
}

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|(?<=s)\.0+|(?<=s\])\.0+|(?<=/)[1-9]\d*|.',
    re.IGNORECASE | re.DOTALL,
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_TIME = re.compile(r"y+|m+|d+|h+|s+|\[(?:h+|m+|s+)\]|am/pm|a/p")
_DIGITS = ("0", "#", "?")
_MONTHS = "January February March April May June July August September October November December".split()
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_MAX_CODE = 255  # characters, as in Excel


class _Section(NamedTuple):
    tokens: tuple[str, ...]
    condition: tuple[str, float] | None
    is_time: bool


def displayed(stored: str, code: str, from_1904: bool = False) -> str:
    """A number as a file stores it, under this format."""
    try:
        value = float(stored)
    except ValueError:
        return stored
    if code == "General" or not math.isfinite(value):
        return _general(value)
    sections = [section for section in _sections(code)[:3] if "@" not in section.tokens]
    if not sections:
        return _general(value)
    section, is_signed = _choose(sections, value)
    if section.is_time:
        if code.lower().replace("\\", "") in ("yyyy-mm-dd h:mm:ss", "yyyy-mm-dd hh:mm:ss") and value.is_integer():
            section = _sections("yyyy-mm-dd")[0]  # Programs write every date so, and mean no midnight by it.
        return (
            _time(section.tokens, value, from_1904) if abs(value) < 2_900_000 and value > -690_000 else _general(value)
        )
    text = " ".join(_number(section.tokens, Decimal(f"{abs(value):.15g}")).split())
    return f"-{text}" if is_signed and value < 0 and re.search("[1-9]", text) else text


def displayed_text(text: str, code: str) -> str:
    if code == "General":
        return text
    sections = _sections(code)
    if len(sections) < 4 and "@" not in sections[-1].tokens:
        return text
    return "".join(text if token == "@" else _literal(token) for token in sections[-1].tokens)


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_MAX_CODE] or "General"):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token.lower() if _TIME.fullmatch(token.lower()) or token.lower() == "general" else token)
    return [
        _Section(
            tuple(tokens),
            next(((found[1], float(found[2])) for found in map(_CONDITION.fullmatch, tokens) if found), None),
            any(map(_TIME.fullmatch, tokens)) and not any(token in ("#", "?", "general") for token in tokens),
        )
        for tokens in parts
    ]


def _choose(sections: list[_Section], value: float) -> tuple[_Section, bool]:
    """The section for this value, and whether it needs a minus sign. One for negative numbers has its own."""
    defaults = [(">" if len(sections) > 2 else ">=", 0.0), ("<", 0.0)]
    for index, section in enumerate(sections[:2] if len(sections) > 1 else []):
        if index == 1 and not section.condition and len(sections) == 2:
            return section, sections[0].condition is not None
        sign, limit = section.condition or defaults[index]
        if _COMPARISONS[sign](value, limit):
            return section, not (sign in ("<", "<=") and limit <= 0)
    return sections[-1], True


def _general(value: float) -> str:
    digits = 15 if abs(value) >= 1e6 else 10
    return f"{value + 0:.{digits}g}".upper() if not 1e-9 <= abs(value) < 1e-4 else f"{value:.10f}".rstrip("0")


def _literal(token: str) -> str:
    if token.startswith("["):  # a colour, a condition, or a currency with its country
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return token[1:-1] if token[0] == '"' else token[1:] if token[0] == "\\" else "" if token[0] in "_*" else token


def _number(tokens: tuple[str, ...], value: Decimal) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    value = value.scaleb(2 * tokens.count("%"))
    if not places or "general" in tokens:
        return "".join(_general(float(value)) if token == "general" else _literal(token) for token in tokens)
    if "/" in tokens and tokens[tokens.index("/") - 1] in _DIGITS:
        return _fraction(tokens, value)
    power = next((index for index, token in enumerate(tokens) if token.upper() in ("E+", "E-")), None)
    if power is None:
        scaling = re.search(r"0(,+)(?!,*0)", "".join("0" if t in _DIGITS else t if t == "," else "x" for t in tokens))
        return _fixed(tokens, value.scaleb(-3 * len(scaling[1])) if scaling else value)
    mantissa = tokens[:power]
    whole = sum(token in _DIGITS for token in mantissa[: mantissa.index(".") if "." in mantissa else None]) or 1
    decimals = sum(token in _DIGITS for token in mantissa) - whole
    rounded = Context(prec=max(decimals, 0) + whole, rounding=ROUND_HALF_UP).plus(value)
    exponent = rounded.adjusted() // whole * whole if value else 0
    sign = "-" if exponent < 0 else ("+" if tokens[power].endswith("+") else "")
    return f"{_fixed(mantissa, value.scaleb(-exponent))}E{sign}{_fixed(tokens[power + 1 :], Decimal(abs(exponent)))}"


def _fixed(tokens: tuple[str, ...], value: Decimal) -> str:
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = tokens[:point], tokens[point + 1 :]
    slots = "".join(token for token in before if token in _DIGITS)
    decimals = "".join(token for token in after if token in _DIGITS)
    whole, _, fraction = f"{value.quantize(Decimal(1).scaleb(-len(decimals)), context=_EXACT):f}".partition(".")
    whole = whole.lstrip("0").zfill(len(slots.lstrip("#?")))
    digits = list(whole)
    if re.search("[0#?],+[0#?]", "".join(token if len(token) == 1 else "x" for token in before)):
        digits = [digit + ("," if at > 0 and at % 3 == 0 else "") for at, digit in enumerate(whole[::-1])][::-1]
    texts, left = [] if slots else ["".join(digits)], len(slots)
    for token in reversed(before):  # The first place takes all the digits that are left.
        if token in _DIGITS:
            left -= 1
            texts.append((digits.pop() if digits else "") if left else "".join(digits))
        elif token != "," or not slots:
            texts.append(_literal(token))
    shown = iter(fraction.rstrip("0").ljust(len(decimals.rstrip("#?")), "0"))
    rest = (next(shown, "") if token in _DIGITS else _literal(token) for token in after if token != ",")
    return "".join(reversed(texts)) + ("." if point < len(tokens) else "") + "".join(rest)


def _fraction(tokens: tuple[str, ...], value: Decimal) -> str:
    start = end = slash = tokens.index("/")
    while start and tokens[start - 1] in _DIGITS:
        start -= 1
    while end + 1 < len(tokens) and (tokens[end + 1] in _DIGITS or tokens[end + 1].isdecimal()):
        end += 1
    below, is_mixed = "".join(tokens[slash + 1 : end + 1]), any(token in _DIGITS for token in tokens[:start])
    if below.isdecimal() and int(below):
        top, bottom = int((value * int(below)).to_integral_value(ROUND_HALF_UP)), int(below)
    else:
        top, bottom = Fraction(value).limit_denominator(max(10 ** len(below) - 1, 1)).as_integer_ratio()
    whole, top = divmod(top, bottom) if is_mixed else (0, top)
    lead = _fixed(tokens[:start], Decimal(whole)) if start else ""
    part = f"{top}/{bottom}" if top or not is_mixed else "" if whole or "0" in lead else "0"
    return (lead if top else lead.rstrip()) + part + "".join(map(_literal, tokens[end + 1 :]))


def _time(tokens: tuple[str, ...], value: float, from_1904: bool) -> str:
    decimals = max((len(token) - 1 for token in tokens if token.startswith(".0")), default=0)
    is_duration = any(token.startswith("[") and _TIME.fullmatch(token) for token in tokens)
    seconds = round((abs(value) if is_duration else value) * 86400, min(decimals, 3))
    # Excel counts a 29 February 1900, which there never was.
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if 0 <= value < 60 else 30)
    moment = epoch + timedelta(seconds=seconds)
    has_half = "am/pm" in tokens or "a/p" in tokens
    units = [(index, token.strip("[]")[0]) for index, token in enumerate(tokens) if _TIME.fullmatch(token)]
    texts = {}
    for at, (index, unit) in enumerate(units):
        token, width = tokens[index], min(len(tokens[index].strip("[]")), 2)
        is_minute = (
            unit == "m"
            and len(token) < 3
            and ((at and units[at - 1][1] == "h") or [u for _, u in units[at + 1 : at + 2]] == ["s"])
        )
        if token.startswith("["):
            texts[index] = str(int(seconds // {"h": 3600, "m": 60, "s": 1}[unit])).zfill(width)
        elif unit == "a":
            texts[index] = ("AM" if moment.hour < 12 else "PM")[: len(token) // 2]
        elif unit == "y":
            texts[index] = str(moment.year) if len(token) > 2 else f"{moment.year % 100:02}"
        elif unit in "md" and len(token) > 2:
            name = _MONTHS[moment.month - 1] if unit == "m" else _DAYS[moment.weekday()]
            texts[index] = name[: {3: 3, 5: 1}.get(len(token))]
        else:
            hour = (moment.hour - 1) % 12 + 1 if has_half else moment.hour
            number = {"m": moment.minute if is_minute else moment.month, "d": moment.day, "h": hour, "s": moment.second}
            texts[index] = str(number[unit]).zfill(width)
    shown = (
        texts.get(index) or (f".{moment.microsecond:06}"[: len(token)] if token.startswith(".0") else _literal(token))
        for index, token in enumerate(tokens)
    )
    return ("-" if is_duration and value < 0 else "") + "".join(shown).strip()
