"""Equations as one line of text, from Office's markup (OMML) and the web's (MathML)."""

import re
from typing import Any

from retrieval.readers.marks import lowered, raised

_ATOM = re.compile(r"[\w.′]+|\([^()]*\)|.?")


def office_math(element: Any) -> str:
    name = _name(element)
    if name == "t":
        return element.text or ""
    if name.endswith("Pr") or name in ("del", "moveFrom"):
        return ""
    children = [(_name(child), office_math(child)) for child in element]
    part = dict.fromkeys(["e", "sub", "sup", "num", "den", "deg", "lim", "fName"], "") | dict(children)
    each = [text for tag, text in children if tag in ("e", "mr", "oMath")]

    def option(key: str, default: str) -> str:
        found = element.find(f"{{*}}{name}Pr/{{*}}{key}")
        return default if found is None else next(iter(found.attrib.values()), default)

    match name:
        case "f" if option("type", "bar") == "noBar":
            return f"{part['num']} choose {part['den']}"
        case "f":
            return fraction(part["num"], part["den"])
        case "sSup" | "sSub" | "sSubSup":
            return _scripts(_grouped(part["e"]), part["sub"], part["sup"])
        case "sPre":
            return _scripts("", part["sub"], part["sup"]) + part["e"]
        case "rad":
            return _root(part["e"], part["deg"])
        case "nary":
            return f"{_scripts(option('chr', '∫'), part['sub'], part['sup'])} {part['e']}"
        case "d":
            return option("begChr", "(") + option("sepChr", "|").join(each) + option("endChr", ")")
        case "func":
            return part["fName"] + (part["e"] if part["e"].startswith("(") else f"({part['e']})")
        case "limLow":
            return _scripts(part["e"], part["lim"], "")
        case "limUpp":
            return _scripts(part["e"], "", part["lim"])
        case "acc":
            return _grouped(part["e"]) + option("chr", "\u0302")
        case "bar":
            return _grouped(part["e"]) + "\u0305"
        case "m":
            return f"[{'; '.join(each)}]"
        case "mr":
            return ", ".join(each)
        case "eqArr" | "oMathPara":
            return "; ".join(each)
    return _in_a_row(children, "f")


def mathml(element: Any) -> str:
    name = _name(element)
    if name in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if not len(element):
        text = re.sub("[\u2061-\u2064]", "", (element.text or "").strip())  # the invisible operators
        return f" {text} " if name == "mtext" or (name == "mo" and text in tuple("=<>≤≥≈≠")) else text
    children = [(_name(child), mathml(child)) for child in element]
    each = [text for _, text in children]
    first, second, third = (text.strip() for text in [*each, "", ""][:3])
    match name:
        case "mfrac":
            return fraction(first, second)
        case "msup" | "mover":
            return _scripts(_grouped(first), "", second)
        case "msub" | "munder" | "msubsup" | "munderover":
            return _scripts(_grouped(first), second, third)
        case "msqrt":
            return _root("".join(each), "")
        case "mroot":
            return _root(first, second)
        case "mfenced":
            return f"{element.get('open', '(')}{', '.join(each)}{element.get('close', ')')}"
        case "mtable":
            return "; ".join(each)
        case "mtr":
            return ", ".join(each)
    return _in_a_row(children, "mfrac")


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _in_a_row(children: list[tuple[str, str]], stacked: str) -> str:
    """A fraction that touches a number or a letter gets brackets: 1/2 and then x is not 1/2x."""
    texts = ["", *(text for _, text in children if text), ""]
    names = [name for name, text in children if text]
    return "".join(
        f"({text})" if name == stacked and (before[-1:].isalnum() or after[:1].isalnum()) else text
        for name, before, text, after in zip(names, texts, texts[1:], texts[2:], strict=False)
    )


def _grouped(text: str) -> str:
    return text.strip() if _ATOM.fullmatch(text.strip()) else f"({text.strip()})"


def fraction(above: str, below: str) -> str:
    is_product = re.match(r"[\d.]+[^\W\d⁰¹²³⁴-⁹]", below.strip())
    return f"{_grouped(above)}/{f'({below.strip()})' if is_product else _grouped(below)}"


def _scripts(base: str, below: str, above: str) -> str:
    power = f"^{above}" if above.isalpha() and len(above) == 1 and above != "n" else raised(above.strip())
    return base + lowered(below.strip()) + (f"^({power})" if power.isascii() and power.isalpha() else power)


def _root(text: str, degree: str) -> str:
    return f"{raised(degree)}√({text.strip()})"
