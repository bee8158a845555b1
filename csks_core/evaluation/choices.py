"""Rows of multiple-choice sets: ECQA, CommonsenseQA, a user's own, and the paper's ready-made training examples."""

import ast
import re
from contextlib import suppress
from dataclasses import replace
from string import ascii_uppercase

from csks_core.errors import BadDataError
from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import f1, words
from csks_core.evaluation.rows import Row

# The parts of the authors' files. In the first, the "answer" is the wrong option that the context supports.
FOR_POSITIVE, FOR_NEGATIVE, LONG_CONTEXT = "examples for P", "examples for N", "long contexts"


def ecqa(row: Row, _: str) -> Item:
    options = tuple(row.text(f"q_op{number}") for number in range(1, 6))
    return _item(row.text("q_text"), options, row.text("q_ans"))


def commonsenseqa(row: Row, _: str) -> Item:
    """As its makers publish it, or as the Hugging Face hub does."""
    question = row.cells["question"]
    if isinstance(question, dict):
        row = Row({**row.cells, "question": question["stem"], "choices": [c["text"] for c in question["choices"]]})
    elif isinstance(row.cells["choices"], dict):
        row = Row({**row.cells, "choices": row.cells["choices"]["text"]})
    return _item(row.text("question"), _options(row), row.text("answer_key"), letter_first=True)


def own_choices(row: Row, _: str) -> Item:
    if row.terms("must") or row.terms("must_not"):
        raise BadDataError("it has options, but “must” and “must not” mark only written answers")
    item = _item(row.text("question"), _options(row), row.text("answer"))
    return replace(item, true_passages=row.texts("passage", needed=False), part=row.text("part", needed=False))


def for_positive(row: Row, _: str) -> Item:
    item = _item(row.text("question"), _options(row), row.text("c_answer"))
    return replace(item, true_passages=row.texts("passage"), explanation=row.text("explanation"), part=FOR_POSITIVE)


def for_negative(row: Row, _: str) -> Item:
    """The file does not say which option its context supports."""
    item, passage = _item(row.text("question"), _options(row), row.text("answer")), row.text("passage")
    wrong = [option for option in item.options if option not in item.answers]
    false = max(wrong, key=lambda option: f1(passage, [option]))
    explained = replace(item, explanation=row.text("explanation"), part=FOR_NEGATIVE)
    return replace(explained, false_answer=false, false_passages=(passage,))


def long_context(row: Row, _: str) -> Item:
    item = _item(row.text("question"), _options(row), row.text("answer"))
    passages = row.texts("negative_context")
    return replace(item, false_answer=row.text("false_answer"), false_passages=passages, part=LONG_CONTEXT)


def _options(row: Row) -> tuple[str, ...]:
    """From a column for each, or from one that lists them: as JSON, as Python, after their letters, or parted by |.

    A blank keeps its place, so that the options after it keep their letters.
    """
    if "choices" not in row.cells:
        return tuple(row.text(f"option_{letter}", needed=False) for letter in "abcdefgh")
    if isinstance(row.cells["choices"], str):
        text = row.text("choices")
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            if text.startswith("["):
                return Row({"choices": ast.literal_eval(text)}).listed("choices")
        if lettered := _after_letters(text):
            return lettered
    return row.listed("choices", separator="|")


def _after_letters(text: str) -> tuple[str, ...]:
    marks: list[re.Match[str]] = []
    for mark in re.finditer(r"(?:^|\s)\(?([A-Z])[.)]\s", text):
        if mark[1] == ascii_uppercase[len(marks) : len(marks) + 1] and (marks or not mark.start()):
            marks.append(mark)
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    return tuple(text[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=False))


def _item(question: str, listed: tuple[str, ...], answer: str, letter_first: bool = False) -> Item:
    """The answer is an option's text, or its letter, or both."""
    options = tuple(filter(None, listed))
    if not 2 <= len(set(options)) <= len(options) <= len(ascii_uppercase):
        raise BadDataError("it must have from 2 to 26 different options; part them with |")
    by_text = [one for one in options if one == answer] or [one for one in options if words(one) == words(answer)]
    letter = re.fullmatch(r"\(?([A-Za-z])(?:[.)](?:\s.*)?)?", answer, re.DOTALL)
    named = dict(zip(ascii_uppercase, listed, strict=False)).get(letter[1].upper()) if letter else None
    by_letter = [named] if named else []
    found = by_letter + by_text if letter_first else by_text + by_letter
    if len(answer) == 1 and len(set(found)) > 1 and not letter_first:
        raise BadDataError(f"its answer “{answer}” is one option's text and another's letter; give letter and text")
    if not found:
        raise BadDataError(f"its answer “{answer[:30]}” is neither one of its options nor the letter of one")
    return Item(question, (found[0],), options=options, needs_options=True)
