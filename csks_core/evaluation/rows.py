"""One row of a file of questions, whose columns are found however they were spelled."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from csks_core.answering.request import well_formed
from csks_core.errors import BadDataError
from csks_core.evaluation.requirements import all_spellings, spellings

MAX_CELL = 100_000  # characters
MAX_SPELLINGS = 100  # in a cell of terms

# The other names of a column, as `column_names` spells them.
_SYNONYMS = {
    "question": "questions query q prompt",
    "answer": "answers a right_answer correct_answer true_answer gold_answer expected_answer expected ground_truth "
    "reference reference_answer",
    "passage": "passages context contexts true_passage true_passages true_context",
    "false_answer": "wrong_answer negtive_answer negative_answer",
    "false_passage": "false_passages false_context wrong_passage",
    "must": "must_contain must_include must_use must_have",
    "must_not": "mustnot mustnt mustn_t must_not_contain must_not_include must_not_use must_not_have",
    "choices": "options",
    **{f"option_{letter}": f"choice_{letter} option{n} option_{n}" for n, letter in enumerate("abcdefgh", 1)},
    "part": "group category",
    "source": "sources source_name",
    "subject": "subj",
    "relation": "prop",
    "popularity": "s_pop",
}
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")  # how a missing number is written
_NO_ANSWER = re.compile(r"\[\s*\]|[(<\[]?(no[ _-]answer|unanswerable)[)>\]]?\.?", re.IGNORECASE)
_NO_TERM = ("-", "–", "—", "n/a", "#n/a")  # "None" and "null" are terms of code.
_LIKE_A_LIST = re.compile(r"""\[(?:[\s\[]*["'“‘].*|[^,]*,.*\])""", re.DOTALL)
_CODE = r"(```|~~~|`)(?s:.+?)\1"
_USUAL = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
_LETTERS = {letter: f"option_{letter}" for letter in "abcdefgh"}


def column_names(headings: Iterable[object]) -> list[str]:
    """“A” is the answer, as in Q and A, unless there is a “B”: then they are options."""
    spaced = (re.sub("(?<=[a-z])(?=[A-Z])", " ", str(heading)).casefold() for heading in headings)
    names = ["_".join(re.findall(r"[^\W_]+", heading)) for heading in spaced]
    usual = _USUAL | _LETTERS if {"a", "b"} <= set(names) else _USUAL
    return [usual.get(name, name) for name in names]


class Row:
    """A cell that cannot be used raises `BadDataError`, with what is wrong with it."""

    def __init__(self, cells: Mapping[str, Any]) -> None:
        self.cells = cells

    def text(self, column: str, needed: bool = True) -> str:
        if not (text := _text(self.cells.get(column), column)) and needed:
            raise BadDataError(f"its {_label(column)} is empty")
        return text

    def texts(self, column: str, needed: bool = True, separator: str | None = None) -> tuple[str, ...]:
        """A list, without its blanks."""
        texts = tuple(filter(None, self.listed(column, separator)))
        if not texts and needed:
            raise BadDataError(f"its {_label(column)} is empty")
        return texts

    def answers(self, has_terms: bool = False) -> tuple[str, ...]:
        """None where the row says that there is no answer. A blank may be an oversight, unless the row has terms."""
        if said := _NO_ANSWER.fullmatch(str(self.cells.get("answer")).strip()):
            if has_terms and said[1]:
                raise BadDataError("it says that there is no answer, but has “must” or “must not”; empty one of them")
            return ()
        if not (answers := self.texts("answer", needed=False, separator="|")) and not has_terms:
            raise BadDataError("its answer is empty (give one or a “must”, or write “no answer” if there is none)")
        return answers

    def terms(self, column: str) -> tuple[str, ...]:
        """A list, which in a table is written as JSON, or with a semicolon or a new line between its entries."""
        entries = self.texts(column, needed=False)
        if self._list(column) == [self.cells.get(column)] and entries:
            if _LIKE_A_LIST.fullmatch(entries[0]):
                raise BadDataError(
                    f"its “{_label(column)}” is not a JSON list of texts; write it as a; b, or put backticks round code"
                )
            entries = tuple(one.strip() for line in _split(entries[0], "\n") for one in _split(line, ";"))
        terms = tuple(dict.fromkeys(one for one in entries if spellings(one) and one.lower() not in _NO_TERM))
        if len(all_spellings(terms)) > MAX_SPELLINGS:
            raise BadDataError(f"its “{_label(column)}” has over {MAX_SPELLINGS} spellings")
        return terms

    def passages(self, column: str) -> tuple[str, ...]:
        """Each is a text, or a record with a `text` and perhaps a `title`, which is put above it."""
        texts = []
        for one in self._list(column):
            record = dict(zip(column_names(one), one.values(), strict=True)) if isinstance(one, dict) else {"text": one}
            if "text" not in record:
                raise BadDataError(f"one of its {_label(column)}s has no field named “text”")
            if text := _text(record["text"], column):
                texts.append(f"{_text(record.get('title'), 'title')}\n{text}".lstrip())
        return tuple(texts)

    def turns(self, column: str) -> tuple[tuple[str, str], ...]:
        if not any(texts := self.listed(column)):
            return ()
        if len(texts) % 2:
            raise BadDataError(f"its “{column}” is not a JSON list of earlier questions and their answers, in turn")
        return tuple(zip(texts[::2], texts[1::2], strict=True))

    def has_records(self, column: str) -> bool:
        return any(isinstance(one, dict) for one in self._list(column))

    def listed(self, column: str, separator: str | None = None) -> tuple[str, ...]:
        """A list, which in a table is written as JSON or with the separator."""
        return tuple(_text(one, column) for one in self._list(column, separator))

    def _list(self, column: str, separator: str | None = None) -> list[Any]:
        value = self.cells.get(column)
        if isinstance(value, str) and re.match(r'\s*\[\s*["{\]]', value):
            with suppress(ValueError, RecursionError):
                value = json.loads(value, parse_float=str)
        if isinstance(value, str) and separator:
            value = _split(value, separator)
        return value if isinstance(value, list) else [value]

    def count(self, column: str) -> float | None:
        if (text := self.text(column, needed=False)).lower() in _MISSING:
            return None
        with suppress(ValueError):
            grouped = re.fullmatch(r"[1-9]\d{0,2}([,.' ]\d{3})+", text)  # 1,200 and 1.200: a count has no decimals
            number = float(re.sub(r"\D", "", text) if grouped else text.replace(",", "."))
            if math.isfinite(number) and number >= 0:
                return number
        raise BadDataError(f"its {_label(column)} is “{text[:30]}”, not a number")

    def rank(self, column: str, highest: int) -> int:
        number = self.count(column)
        if number is None or number not in range(1, highest + 1):
            raise BadDataError(f"its {_label(column)} must be a whole number from 1 to {highest}")
        return int(number)


def _split(text: str, separator: str) -> list[str]:
    """Within code, fenced or in a line, the separator is the code's own."""
    cuts = [found.span() for found in re.finditer(rf"{_CODE}|{re.escape(separator)}", text) if not found[1]]
    edges = [0, *(edge for cut in cuts for edge in cut), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _text(value: object, column: str) -> str:
    if isinstance(value, dict | list):
        raise BadDataError(f"its {_label(column)} is not text")
    text = "" if value is None else str(value)
    if len(text) > MAX_CELL:
        raise BadDataError(f"its {_label(column)} has over {MAX_CELL:,} characters")
    lines = unicodedata.normalize("NFC", well_formed(text)).replace("\xa0", " ").replace("\0", "").splitlines()
    return "\n".join(line.rstrip() for line in lines).strip()


def _label(column: str) -> str:
    return column.replace("_", " ")
