"""What a word beside a number may mean: a unit, as Pint knows them, or a currency, as Babel does."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from threading import Lock
from typing import Any, NamedTuple

from csks_text.words import FILLER

_registering = Lock()


class Unit(NamedTuple):
    """A number of them is `zero + size * number` of the kind's base unit."""

    kind: str  # a dimension, or a currency's code
    size: float = 1.0
    zero: float = 0.0


@lru_cache(maxsize=4096)
def units(spelled: str) -> frozenset[Unit]:
    """Every reading: "pounds" are a mass or money, and "m" are metres or minutes."""
    if spelled.lower() in FILLER and spelled not in ("m", "s", "t", "d", "A"):
        return frozenset()
    with _registering:
        return frozenset({*currencies(spelled), *filter(None, map(_physical, _spellings(spelled)))})


def currencies(spelled: str) -> frozenset[Unit]:
    """By its sign, its code or its name. "$" and "dollars" may be any country's."""
    known = _currencies()
    return frozenset(map(Unit, known.get(spelled) or known.get(f" {spelled.lower()}", set())))


def _spellings(spelled: str) -> Iterator[str]:
    """As Pint writes it."""
    if degrees := re.fullmatch(
        r"(?:[°º] ?|deg(?:rees?)? )?(?:(c)(?:elsius|entigrade)?|f(?:ahrenheit)?)", spelled, re.I
    ):
        yield "degC" if degrees[1] else "degF"
        return
    spelled = re.sub(r"(?i)\Aper ?cent\Z", "%", spelled)
    spelled = re.sub(r"(?<=[a-z])([23])\Z", r"**\1", spelled)
    yield from (spelled, spelled.lower()) if len(spelled) > 1 else (spelled,)
    if re.fullmatch(r"(?i)[kmgt]b", spelled):
        yield spelled.upper().replace("K", "k")
    if spelled == "m":
        yield "minute"


def _physical(spelled: str) -> Unit | None:
    registry = _registry()
    try:
        zero, one = (registry.Quantity(number, spelled).to_root_units() for number in (0.0, 1.0))
    except Exception:  # Its parser raises a dozen kinds of error for words that are no units.
        return None
    kind = "percent" if spelled == "%" else str(one.units)
    return None if kind in ("dimensionless", "radian", "count") else Unit(kind, one.m - zero.m, zero.m)


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry()


@cache
def _currencies() -> dict[str, set[str]]:
    """The codes that each spelling may mean. A name, in which case does not matter, has a space before it."""
    from babel.core import get_global
    from babel.numbers import get_currency_name, get_currency_symbol, get_territory_currencies

    found = defaultdict(set)
    for country in get_global("territory_currencies"):
        for code in get_territory_currencies(country):
            names = [get_currency_name(code, count, "en").lower() for count in (1, 2)]
            sign = get_currency_symbol(code, "en")
            spellings = [code, sign, *(f" {name}" for name in names), *(f" {name.split()[-1]}" for name in names)]
            for spelled in (*spellings, *([] if sign[-1].isalpha() else [sign[-1]])):
                found[spelled].add(code)
    return dict(found)
