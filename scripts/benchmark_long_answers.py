"""Long answers and summaries at α = ±2, printed for reading, with the loops and the odd words that a program can find.

A run resumes from its file in scripts/results; delete the file to measure again.
"""

import argparse
import re
import tomllib
from collections import Counter
from pathlib import Path

from measuring import DATA, RESULTS, default_engine, recorded, written

from csks_core.evaluation.trials import Arm

ARMS = [Arm("csks", -2.0), Arm("csks", 2.0)]
ANSWER_TOKENS = 96


def loops(answer: str) -> bool:
    """Whether any four words in a row come three times."""
    words = answer.casefold().split()
    return max(Counter(zip(words, words[1:], words[2:], words[3:], strict=False)).values(), default=0) >= 3


def odd_words(answer: str, read: str) -> list[str]:
    """Those that are neither in what it read nor one or two tokens."""
    tokenizer, given = default_engine().models.tokenizer, set(re.findall(r"\w+", read.casefold()))
    new = [word for word in re.findall(r"[^\W\d]+", answer) if word.casefold() not in given]
    return [word for word in new if len(tokenizer.tokenize(f" {word}")) > 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    results = parser.parse_args().results
    texts = tomllib.loads((DATA / "long_answers.toml").read_text(encoding="utf-8"))["text"]
    asked = {
        f"{number}. {question}": (question, text["passage"])
        for number, text in enumerate(texts, 1)
        for question in (text["question"], "Summarise this text.")
    }

    def answer(key: str) -> dict[str, object]:
        return {"answers": written(default_engine(), asked[key][0], asked[key][1:], ARMS, ANSWER_TOKENS)}

    looping = Counter[str]()
    for key, record in recorded(results / "long-answers.jsonl", asked, answer).items():
        print(key)
        for arm, text in record["answers"].items():
            looping[arm] += loops(text)
            print(f"  {arm}: {text!r}", *["LOOPS"] * loops(text), *odd_words(text, " ".join(asked[key])))
    print(f"\nOf {len(asked)} answers, these loop: {dict(looping)}")


if __name__ == "__main__":
    main()
