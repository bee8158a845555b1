"""The values, names and code identifiers of a text: what cannot be put in other words."""

import builtins
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal as Kind
from typing import NamedTuple

from csks_core.verifying.units import currencies
from csks_core.verifying.values import SCALES, Value, values
from csks_text.words import FILLER, NEGATIONS, Word, initials, words

_CODE = re.compile(r"(```|~~~)(?P<language>[^\n]*)\n(?P<block>.*?)(?:\1|\Z)|`(?P<line>[^`\n]+)`", re.DOTALL)
_COMMENT = re.compile(r"(?:^|(?<=\s))(?:#|//|-- ).*|(?s:/\*.*?\*/|\"\"\".*?\"\"\")", re.MULTILINE)
_STRING = re.compile(r"\"[^\"\n]*\"|'[^'\n]*'")
_NAME = re.compile(r"(?<![\w-])(?:--)?[A-Za-z_]\w*(?:(?:\.|::|-)\w+)*")
_CODE_LIKE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]\d|[A-Z]-\d|\w\w(\.|::)[A-Za-z_]|\A--")
_DEFINED = re.compile(
    r"\b(?:def|class|function|const|let|var|for|as) +(\w+)|^[ \t]*(\w+) *(?::[^=\n]*)?=", re.MULTILINE
)
_OF_THE_LANGUAGE = frozenset([*keyword.kwlist, *dir(builtins), *"function require log catch switch".split()])
_SHELLS = ("bash", "sh", "shell", "console", "zsh")
_COMMON = {"TV", "OK", "ID", "AM", "PM", "DVD", "URL", "API"}  # in capitals, but not names


class Literal(NamedTuple):
    kind: Kind["value", "name", "identifier"]
    text: str
    value: Value | None = None


def without_comments(sentence: str) -> str:
    """A comment is the writer's own, and claims nothing."""
    return _CODE.sub(lambda code: _COMMENT.sub("", code[0]) if code["block"] else code[0], sentence)


def without_code(sentence: str) -> str:
    return re.sub(r"(?<=\w)\([^()\n]*\)", " ", _CODE.sub(" ", sentence))


def literals(sentence: str) -> list[Literal]:
    found = [Literal("identifier", name) for code in _CODE.finditer(sentence) for name in _identifiers(code)]
    for code in _CODE.finditer(sentence):  # An example is free to count 1, 2, 3.
        shown = values(_STRING.sub("", code["block"] or code["line"] or ""))
        found += [Literal("value", one.text, one) for one in shown if len(one.number) > 2 and not one.loose]

    def identifier(name: re.Match[str]) -> str:
        called = name.string.startswith("(", name.end()) and not name.string.startswith("(s)", name.end())
        if re.fullmatch(r"(v|FY)[\d.]+", name[0]) or not (called or _CODE_LIKE.search(name[0])):
            return name[0]
        found.append(Literal("identifier", name[0]))
        return "-" * len(name[0])

    prose = _NAME.sub(identifier, _CODE.sub(lambda code: "-" * len(code[0]), sentence))
    for one in values(prose):
        if not one.loose:
            found.append(Literal("value", one.text, one))
            prose = prose[: one.start] + "-" * len(one.text) + prose[one.end :]
    return found + [Literal("name", name) for name in _names(prose)]


def _identifiers(code: re.Match[str]) -> Iterator[str]:
    """What it takes from elsewhere: calls, attributes, keywords, flags and commands, but not its own variables."""
    text = _STRING.sub("", code["block"] or code["line"] or "")
    own = {name for names in _DEFINED.findall(text) for name in names} if code["block"] else set()
    commands = code["language"].strip() in _SHELLS if code["block"] else True
    for name in _NAME.finditer(text):
        before, after = text[text.rfind("\n", 0, name.start()) + 1 : name.start()], text[name.end() : name.end() + 2]
        if name[0] in own or (_last(name[0]) in _OF_THE_LANGUAGE and "." not in name[0]):
            continue
        keyed = after[:1] == "=" and after != "=="
        imported = before.rstrip().endswith("import")
        used = after[:1] == "(" or name[0].startswith("--") or before.endswith(("@", "."))
        if used or keyed or imported or (commands and not before.strip("$ ") and after != ":/"):
            yield name[0]


def _last(identifier: str) -> str:
    """The object before it may have any name."""
    return re.split(r"\.(?=[A-Za-z_])|::", identifier)[-1]


def _names(text: str) -> Iterator[str]:
    """Runs of words with capitals. One that opens a clause has its capital anyway, and is left to the judge."""
    run: list[Word] = []
    for word in [*words(text), None]:
        if run and not (word and _is_name(word, goes_on=True) and text[run[-1].end : word.start] == " "):
            opens = re.search(r"(\A|[.:!?\n\"“(•*#])[\s*_]*\Z", text[max(run[0].start - 8, 0) : run[0].start])
            if not re.match(r"[*_]*:", text[run[-1].end : run[-1].end + 3]):  # a label in title case
                run = run[1:] if opens and not run[0].text.isupper() else run
                yield from [text[run[0].start : run[-1].end]] if run else ()
            run = []
        if word and _is_name(word, goes_on=bool(run)):
            run.append(word)


def _is_name(word: Word, goes_on: bool = False) -> bool:
    if not word.text[0].isupper() or word.is_number or word.plain in NEGATIONS or word.text in _COMMON:
        return False
    return word.plain not in FILLER or (len(word.text) > 1 and (goes_on or word.text.isupper()))


def _runs(name: Sequence[Word]) -> Iterator[Sequence[Word]]:
    return (name[start : start + size] for size in range(2, 6) for start in range(len(name) - size + 1))


class Lexicon:
    """All that one text has."""

    def __init__(self, text: str) -> None:
        self.text, self.words = text, words(text)
        self.stems = {word.stem for word in self.words}

    def has(self, literal: Literal) -> bool:
        if literal.value:
            return bool(self.stating(literal.value)) or self._has_in_parts(literal.value)
        if literal.kind == "identifier":
            spelled = re.sub(r"\A([A-Z]+)(?=\d+\Z)", r"\1[ -]?", re.escape(_last(literal.text)))  # ISO9001, ISO 9001
            return bool(re.search(rf"(?<!\w){spelled}(?!\w)", self.text, re.IGNORECASE))
        name = words(literal.text)
        spelled_out = {word for run in _runs(name) if initials(run) in self._acronyms for word in run}
        return all(word in spelled_out or self._has_name(word) for word in name)

    def stating(self, value: Value) -> list[Value]:
        """Its own spellings of the value. A bare figure is in a currency unless the text names only others."""
        foreign = value.units and self._currencies and all(unit.kind.isupper() for unit in value.units)
        bare = not (foreign and self._currencies.isdisjoint(unit.kind for unit in value.units))
        # A table says "in millions" once, above its figures.
        readings = [value, *([replace(value, scale=1.0)] if value.scale in self._scales else [])]
        return [own for own in self._values if any(one.stated_by(own) for one in readings) and (own.units or bare)]

    def _has_name(self, word: Word) -> bool:
        return word.stem in self.stems or (word.text.isupper() and word.plain in self._initials)

    def _has_in_parts(self, value: Value) -> bool:
        """A table may give the day in one line of its header, and the year in the next."""
        yearless = {day._replace(year=0) for day in value.days if str(day.year) in self.stems}
        return any(day.within(own) and not own.year for day in yearless for one in self._values for own in one.days)

    @cached_property
    def _values(self) -> tuple[Value, ...]:
        return values(self.text)

    @cached_property
    def _scales(self) -> set[float]:
        return {
            scale
            for name, scale in SCALES.items()
            if re.search(rf"(?i)\bin {name}|\b{name}s\b|[^\d\s] ?{name}\)", self.text)
        }

    @cached_property
    def _currencies(self) -> set[str]:
        signs = set(re.findall(r"[$£¥€\u20a0-\u20bf]|\b[A-Z]{3}\b", self.text))
        named = (unit for one in self._values for unit in one.units if unit.kind.isupper())
        return {unit.kind for unit in (*named, *(unit for sign in signs for unit in currencies(sign)))}

    @cached_property
    def _acronyms(self) -> set[str]:
        found = re.findall(r"\b(?:[A-Z]{2,5}\b|(?:[A-Z]\.){2,5})", self.text)
        return {acronym.replace(".", "").lower() for acronym in found}

    @cached_property
    def _initials(self) -> set[str]:
        """Those of its names, for which an acronym may stand."""
        names = re.findall(r"[A-Z]\w+(?: (?:of |and )?[A-Z]\w+){1,5}", self.text)
        return self._acronyms | {initials(run) for name in names for run in _runs([*filter(_is_name, words(name))])}
