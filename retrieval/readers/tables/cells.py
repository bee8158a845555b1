"""What kind of thing a cell holds, which is most of what tells a header from a row of data."""

import re
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache


class Kind(Enum):
    FIGURE = auto()  # 1,200 or $(4.5) or 15%
    MEASURE = auto()  # 12 kg
    PERIOD = auto()  # 2023, or 31 March 2019
    UNIT = auto()  # £000, or (in millions)
    MISSING = auto()  # a dash, or n/a
    CODE = auto()  # XK-4471, or an e-mail address
    TEXT = auto()


AMOUNTS = (Kind.FIGURE, Kind.MEASURE)

_MONEY = r"(?:[A-Z]{0,3}[$€£¥₹]|USD|EUR|CHF|GBP|JPY|RMB|CNY|AUD|CAD|SEK|NOK|DKK|INR)"
_NOTE = r"(?:\s?(?:\*+|\(\w\)|[⁽⁾⁰¹²³⁴-⁹]+))?"
_NUMBER = rf"[~<>≤≥±]?[-+−–(]?\s?{_MONEY}?\s?[-+−(]?\s?(?:\d[\d.,'’ ]*|\.\d+)(?:E[-+]?\d+)?\)?"
_FIGURE = re.compile(rf"{_NUMBER}\s?(?:[%‰]|{_MONEY})?\)?{_NOTE}")
_MEASURE = re.compile(rf"{_NUMBER}(?:\s?[-–x×]\s?{_NUMBER}){{0,2}}\s?[^\W\d]?[°a-zA-Zµ²³/]{{0,8}}\)?{_NOTE}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PERIOD = re.compile(
    rf"(?:.*[\s(/–-]|FY|F|Q[1-4]|H[12])?(?:19|20)\d\d(?:[/–-]\d\d)?(?:[\s(*⁽¹²³].*)?|(?:FY|Q[1-4]|H[12]) ?'?(?:\d\d)?"
    rf"|\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?:[ T][\d:]+)?|{_MONTH}[ -]\d\d?,?|\d\d?[ -]{_MONTH}(?:[ -]\d\d)?",
    re.IGNORECASE,
)
_SCALE = r"(?:[’'‘]?000s?|m|mn|bn|k|millions?|thousands?|billions?|mio\.?|tsd\.?)"
_SYMBOLS = (
    "% ‰ kg g mg t lb lbs oz km m cm mm µm nm ft mi m² m³ m2 m3 km² ha l ml s ms min h hrs hours days weeks months "
    "years W kW MW GW kWh MWh GWh V mA Hz kHz MHz GHz Pa kPa MPa bar psi Nm kN °C °F rpm dB KB MB GB TB pcs units "
    "tonnes tons litres liters metres meters cents pence percent mph mol ppm"
)
_SYMBOL = "(?:" + "|".join(map(re.escape, _SYMBOLS.split())) + ")"
_UNIT = re.compile(
    rf"[(\[]?(?:[Ii]n )?(?:(?:{_MONEY} ?(?i:{_SCALE})?|(?i:{_SCALE}) ?{_MONEY}?|{_SYMBOL})(?:/\w{{1,5}})?)[)\]]?"
)
_SCALED = re.compile(r"\bin (?:\S+ )?(?:thousands|millions|billions|percent)\b|\(un-?audited\)", re.IGNORECASE)
_MISSING = re.compile(rf"{_MONEY}?\s?[-–—−?.…]+\s?%?|(?i:#?n/?a|n\.a\.|n/?m|nil|none|null|nan|tb[acd]|unknown)")
_ANNOTATION = re.compile(r"(?: \[Comment: | \(https?://|\[[\divx]+\]).*")
_CODE = re.compile(r"\S*[\d@]\S*|https?://\S+")

# Words that name a property of a thing: along the top they head columns, and down the side they label rows.
_PROPERTIES = frozenset(
    """
    action address age amount answer area attribute author balance brand budget capacity category change city class
    client code color colour comment company contact cost count country currency customer date day deadline default
    definition department depth description detail diameter dimension discount due duration email employee end example
    feature fee field finish frequency function grade group height hour housing id item key kind label language left
    length level limit location maker manager manufacturer margin material meaning measure method metric model month
    name note number option organisation organization owner parameter part percent period person phone place population
    position power pressure price priority product profit project property purpose qty quantity quarter question range
    rank rate rating reason reference region remark requirement responsibility result revenue right role room salary
    sale score serial setting share site size sku source specification speed start state status step stock subject
    supplier task team telephone temperature term text time title total town type unit url value vendor version
    voltage volume warranty week weight width year
    anzahl artikel beschreibung betrag bezeichnung datum farbe gewicht hersteller menge nummer ort preis wert
    adresse couleur désignation montant nom poids prix produit quantité valeur ville
    cantidad ciudad descripción fecha importe nombre peso precio producto valor
    """.split()
)


@lru_cache(maxsize=4096)
def kind(cell: str) -> Kind:
    cell = _ANNOTATION.sub("", cell) if cell.endswith(("]", ")")) else cell
    if len(cell) > 60:
        return Kind.UNIT if len(cell) < 160 and _SCALED.search(cell) and cell.endswith(")") else Kind.TEXT
    if cell.isdecimal():
        return Kind.PERIOD if len(cell) == 4 and cell.startswith(("19", "20")) else Kind.FIGURE
    if _UNIT.fullmatch(cell):
        return Kind.UNIT
    if _PERIOD.fullmatch(cell):
        return Kind.PERIOD
    if _SCALED.search(cell):
        return Kind.UNIT
    patterns = {Kind.FIGURE: _FIGURE, Kind.MEASURE: _MEASURE, Kind.MISSING: _MISSING, Kind.CODE: _CODE}
    return next((found for found, pattern in patterns.items() if pattern.fullmatch(cell)), Kind.TEXT)


def is_stack(lines: Collection[str]) -> bool:
    """Whether a cell's lines are the amounts of as many rows, which share it because no rule parts them."""
    kinds = set(map(kind, lines))
    return len(lines) > 1 and bool(kinds - {Kind.MISSING}) and kinds <= {*AMOUNTS, Kind.MISSING}


def states_unit(text: str) -> bool:
    return bool(_SCALED.search(text))


def names_property(cell: str) -> bool:
    """Such as "Price", "unit_prices" or "Weight (kg)"."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"\(.*\)", "", cell[:80]).lower())
    if not 0 < len(words) <= 3 or any(map(str.isdigit, cell.partition("(")[0])):
        return False
    return words[-1] in _PROPERTIES or words[-1].removesuffix("s") in _PROPERTIES


def mostly_properties(cells: Collection[str]) -> bool:
    return 2 * sum(map(names_property, cells)) > len(cells)
