"""Long answers and summaries at α = ±2, printed for reading, with the loops and the odd words that a program can find.

A run resumes from its file in scripts/results; delete the file to measure again.
"""

import argparse
import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.trials import Arm
from csks_core.models.loading import describe
from csks_core.settings import Settings
from csks_core.steering.methods import DEFAULT_METHOD
from scripts.benchmarks.measuring import DATA, RESULTS, default_completer, markdown_table, recorded, records_in, written

ARMS = [Arm(DEFAULT_METHOD, -2.0), Arm(DEFAULT_METHOD, 2.0)]
ANSWER_TOKENS = 96
RECORDS = "long-answers.jsonl"


def loops(answer: str) -> bool:
    """Whether any four words in a row come three times."""
    words = re.findall(r"\w+", answer.casefold())
    return max(Counter(zip(words, words[1:], words[2:], words[3:], strict=False)).values(), default=0) >= 3


def new_numbers(answer: str, read: str) -> bool:
    """Of two digits or more, which leaves out those of a list."""
    return bool(set(re.findall(r"\d{2,}", answer)) - set(re.findall(r"\d{2,}", read)))


@cache
def _tokenizer() -> Any:
    return describe(Settings.load().target)[1].inner


def odd_words(answer: str, read: str) -> list[str]:
    """Those that are neither in what it read nor one or two tokens."""
    tokenizer, given = _tokenizer(), set(re.findall(r"\w+", read.casefold()))
    new = [word for word in re.findall(r"[^\W\d]+", answer) if word.casefold() not in given]
    return [word for word in new if len(tokenizer.encode(f" {word}", add_special_tokens=False)) > 2]


def questions() -> dict[str, tuple[str, str]]:
    """Each with its passage."""
    texts = tomllib.loads((DATA / "long_answers.toml").read_text(encoding="utf-8"))["text"]
    return {
        f"{number}. {question}": (question, text["passage"])
        for number, text in enumerate(texts, 1)
        for question in (text["question"], "Summarise this text.")
    }


def measure(results: Path, count: int | None = None) -> None:
    asked = questions()

    def answer(key: str) -> dict[str, object]:
        return {"answers": written(default_completer(), asked[key][0], asked[key][1:], ARMS, ANSWER_TOKENS)}

    recorded(results / RECORDS, list(asked)[:count], answer)


def table(results: Path) -> str:
    """Empty until something has been measured."""
    records, asked = records_in(results / RECORDS), questions()

    def row(arm: str) -> list[object]:
        answers = [(record["answers"][arm], " ".join(asked[record["key"]])) for record in records]
        return [arm, len(answers), sum(loops(text) for text, _ in answers), sum(new_numbers(*one) for one in answers)]

    header = ["Method", "n", "Say four words in a row three times", "Give a number that the passage lacks"]
    return markdown_table(header, [row(arm_name(arm)) for arm in ARMS]) if records else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--questions", type=int, help="at most")
    arguments = parser.parse_args()
    measure(results := arguments.results, arguments.questions)
    for record in records_in(results / RECORDS):
        print(record["key"])
        read = " ".join(questions()[record["key"]])
        for arm, text in record["answers"].items():
            print(f"  {arm}: {text!r}", *["LOOPS"] * loops(text), *odd_words(text, read))
    print(f"\n{table(results)}")


if __name__ == "__main__":
    main()
