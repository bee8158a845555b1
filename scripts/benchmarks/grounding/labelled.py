"""Answers and passages whose support is labelled, which the checks can be measured on without a target."""

import json
import tomllib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csks_text.words import Span
from scripts.benchmarks.measuring import DATA
from scripts.benchmarks.rag_sets import Part

_SNIPPETS = 3


@dataclass(frozen=True)
class Labelled:
    id: str
    question: str
    passages: tuple[str, ...]
    answer: str
    unsupported: tuple[Span, ...]

    def is_sound(self, start: int, end: int) -> bool:
        return not any(first < end and start < last for first, last in self.unsupported)


@dataclass(frozen=True)
class Snippets:
    id: str
    question: str
    passages: tuple[str, ...]
    answers: tuple[str, ...]  # that people found in each

    @property
    def conflict(self) -> bool:
        return len(set(self.answers)) > 1


def rows(folder: Path, name: str, part: Part) -> dict[str, Any]:
    """By their line numbers. A checksum of the question, or of the conversation's id, tells a row's part."""
    found = enumerate(map(json.loads, (folder / f"{name}.jsonl").read_bytes().splitlines()), 1)
    return {str(line): row for line, row in found if zlib.crc32(_conversation(row).encode()) % 2 == (part == "test")}


def _conversation(row: dict[str, Any]) -> str:
    return str(row["id"].partition("<::>")[0] if "history" in row else row["question"])


def twins(part: Part) -> Iterator[Labelled]:
    for number, pair in enumerate(tomllib.loads((DATA / "twins.toml").read_text("utf-8"))["pair"], 1):
        for side in ("true", "false") if pair["part"] == part else ():
            spans = ((0, len(pair[side])),) if side == "false" else ()
            yield Labelled(f"{side}/{pair['kind']}/{number}", pair["question"], (pair["passage"],), pair[side], spans)


def ragtruth(folder: Path, part: Part) -> Iterator[Labelled]:
    for line, row in rows(folder, "ragtruth_qa", part).items():
        spans = tuple((span["start"], span["end"]) for span in row["unsupported"])
        yield Labelled(line, row["question"], tuple(row["passages"]), row["answer"], spans)


def qacc(folder: Path, part: Part) -> Iterator[Snippets]:
    """Three snippets in which people found an answer. Where they found a conflict, each side has one at least."""
    for line, row in rows(folder, "qacc", part).items():
        answering = [one for one in row["passages"] if one["answer"]]
        sides = {one["answer"]: one for one in reversed(answering)}
        chosen = [*sides.values(), *(one for one in answering if one not in sides.values())][:_SNIPPETS]
        if len(chosen) == _SNIPPETS and row["conflict"] == (len(sides) > 1):
            texts, answers = (tuple(one[name] for one in answering if one in chosen) for name in ("text", "answer"))
            yield Snippets(line, row["question"], texts, answers)
