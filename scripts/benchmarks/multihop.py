"""Reads 2WikiMultiHopQA (.json) and MuSiQue (.jsonl), in their publishers' formats, as paragraphs and questions."""

import json
from pathlib import Path
from typing import NamedTuple


class Paragraph(NamedTuple):
    title: str
    text: str


class Multihop(NamedTuple):
    paragraphs: list[Paragraph]  # of all the questions together
    supporting: dict[str, set[Paragraph]]  # by question


def load_multihop(path: Path) -> Multihop:
    text = path.read_text(encoding="utf-8")
    paragraphs: list[Paragraph] = []
    supporting = {}
    for row in [json.loads(line) for line in text.split("\n") if line] if path.suffix == ".jsonl" else json.loads(text):
        if "paragraphs" in row:
            own = {Paragraph(p["title"], p["paragraph_text"]): p["is_supporting"] for p in row["paragraphs"]}
        elif "context" not in row:
            continue  # A question without its paragraphs cannot be found.
        else:
            titles = {title for title, _ in row["supporting_facts"]}
            own = {Paragraph(title, " ".join(sentences)): title in titles for title, sentences in row["context"]}
        paragraphs += own
        supporting[row["question"]] = {paragraph for paragraph, supports in own.items() if supports}
    return Multihop(list(dict.fromkeys(paragraphs)), supporting)
