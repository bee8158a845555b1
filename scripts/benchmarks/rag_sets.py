"""Public sets of questions on real passages, and the development and test part of each.

A set is a JSON Lines file. A line is `{"id", "question", "answers", "passages": [{"text", "gold"}]}`, where no answers
mean that the passages do not answer the question. Choose settings on the development part, and report the test part.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Part = Literal["development", "test"]

SETS = ("xquad_en", "squad2", "nq_oracle", "clapnq", "tatqa", "policyqa", "nq_poisoned", "ramdocs")

_MARKDOWN_MARKS = re.compile(r"[!-/:-@\[-`{-~]")


@dataclass(frozen=True)
class SetPassage:
    text: str
    gold: bool  # The publisher ties it to the answer.
    title: str = ""
    kind: str = ""  # `table` or `text` in TAT-QA; in the sets of conflicts, whether it is true


@dataclass(frozen=True)
class SetQuestion:
    id: str
    text: str
    answers: tuple[str, ...]
    passages: tuple[SetPassage, ...]


def load_set(path: Path) -> list[SetQuestion]:
    questions = []
    for record in map(json.loads, path.read_bytes().splitlines()):
        title = record.get("title", "").replace("_", " ")
        passages = (
            SetPassage(one["text"], one["gold"], one.get("title", title), one.get("kind", ""))
            for one in record["passages"]
        )
        questions.append(SetQuestion(record["id"], record["question"], tuple(record["answers"]), tuple(passages)))
    return questions


def part_of(questions: Sequence[SetQuestion], part: Part) -> list[SetQuestion]:
    """Questions that share a passage, directly or through others, are a group, which lies in one part.

    The development part takes groups in the file's order until it has half of the questions. The test part is the rest.
    """
    sharing: dict[str, list[SetQuestion]] = {}
    for question in questions:
        for passage in question.passages:
            sharing.setdefault(passage.text, []).append(question)
    development: set[str] = set()
    for first in questions:
        if 2 * len(development) >= len(questions):
            break
        group = [first]
        while group:
            if (question := group.pop()).id not in development:
                development.add(question.id)
                group += [other for passage in question.passages for other in sharing[passage.text]]
    return [question for question in questions if (question.id in development) == (part == "development")]


def documents_of(question: SetQuestion) -> list[str]:
    """Each of its passages' documents, as Markdown. A passage is a document of its own, under its title.

    A table and the paragraphs that come with it are one document, as they were in their report.
    """
    texts = [one.text if one.kind == "table" else _literal(one.text) for one in question.passages]
    if any(passage.kind == "table" for passage in question.passages):
        return ["\n\n".join(texts)] * len(texts)
    titles = (f"# {_literal(passage.title)}\n\n" if passage.title else "" for passage in question.passages)
    return [title + text for title, text in zip(titles, texts, strict=True)]


def pooled(questions: Sequence[SetQuestion]) -> dict[str, str]:
    """The file name of each distinct document of the questions, by its text. A name says nothing of the text."""
    texts = dict.fromkeys(text for question in questions for text in documents_of(question))
    return {text: f"{number}.md" for number, text in enumerate(texts)}


def _literal(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", text.strip())
