"""Steered answers beside llama.cpp's unsteered ones, in interleaved rounds. Run it with nothing else running.

It needs `pip install llama-cpp-python`, which compiles for this CPU, and the same target as a Q4_0 GGUF file.
"""

import argparse
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

from csks_core.answering.trust import format_alpha
from csks_core.steering.prompts import Prompt
from scripts.benchmarks.measuring import load_facts, machine, print_table
from scripts.benchmarks.speed.timing import (
    NOVELIST,
    STORY,
    Timed,
    counts,
    encoded,
    interleaved,
    load_peer,
    prompt_of,
    steerer,
    timed,
)

PROMPT_TOKENS, ANSWER_TOKENS = 500, 40
COPY = "Copy out the context word for word."
USERS = 4
CODE = Prompt(
    "Write a Python function that opens a ledger, posts two entries and closes it. Give only the code.",
    (
        "Open a ledger with `ledgerkit.open_ledger(path, currency='EUR')`, and close it with `ledger.close()`.\n\n"
        "```python\nimport ledgerkit\n\nledger = ledgerkit.open_ledger('books.db', currency='EUR')\n"
        "ledger.post_entry(account='rent', amount_cents=90000, memo='January')\nledger.close()\n```",
    ),
)


def by_peer(peer: Any, prompt: Prompt) -> Timed:
    tokens = encoded(prompt)
    written = islice(peer.generate(tokens, temp=0.0), ANSWER_TOKENS)
    return timed((count for count, _ in enumerate(written, 1)), ANSWER_TOKENS)


def by_us(prompt: Prompt, alpha: float) -> Timed:
    return timed(counts(prompt, alpha, ANSWER_TOKENS), ANSWER_TOKENS)


def three_columns(prompt: Prompt) -> Iterator[int]:
    options: dict[str, Any] = {"system": prompt.system, "max_new_tokens": ANSWER_TOKENS}
    for both in steerer().stream_comparison(prompt.question, prompt.passages, [1.5, 0], True, **options):
        yield min(len(answer.tokens) for answer in (*both.answers.values(), both.closed_book))


def one_user(peer: Any) -> dict[str, float]:
    story, quoting = prompt_of(PROMPT_TOKENS), prompt_of(PROMPT_TOKENS, COPY)
    peer.reset()
    theirs, their_quote = by_peer(peer, story), by_peer(peer, quoting)
    steerer().forget()
    ours, again = by_us(story, 1.5), by_us(story, 1)
    prose = {1: again, -1: by_us(story, -1), 0: by_us(story, 0)}
    quote = by_us(quoting, 1)
    code, their_code = by_us(CODE, 1), by_peer(peer, CODE)
    steerer().forget()
    columns = timed(three_columns(story), ANSWER_TOKENS)
    return {
        "llama.cpp: prompt tokens a second": PROMPT_TOKENS / theirs.first,
        "Prefill with the proxies, of its rate": theirs.first / ours.first,
        "llama.cpp: tokens a second": theirs.rate,
        "llama.cpp: seconds for a whole answer": theirs.whole,
        **{f"Free prose at α = {format_alpha(a)}, of its rate": own.rate / theirs.rate for a, own in prose.items()},
        "An answer that quotes, α = +1, of its rate": quote.rate / their_quote.rate,
        "Code that follows a passage, α = +1, of its rate": code.rate / their_code.rate,
        "A whole answer at α = +1.5, times its time": ours.whole / theirs.whole,
        "Three columns, times one steered answer": columns.whole / ours.whole,
        "The first token at a new α, of the first time": again.first / ours.first,
    }


def several_users() -> dict[str, float]:
    """Each has passages of their own, read before the clock starts."""
    passages = [fact.true_passage for fact in load_facts("known_facts", "dev")]
    prompts = [Prompt(STORY, tuple(passages[user::USERS][:3]), system=NOVELIST) for user in range(USERS)]

    def rate(own: list[Prompt]) -> float:
        steerer().forget()
        growing = [counts(prompt, 1, ANSWER_TOKENS) for prompt in own]
        before, began = sum(map(next, growing)), time.perf_counter()
        with ThreadPoolExecutor(len(own)) as pool:
            after = sum(pool.map(max, growing))
        return (after - before) / (time.perf_counter() - began)

    one = len(prompts) / sum(1 / rate([prompt]) for prompt in prompts)
    return {"One user: tokens a second": one, f"{USERS} users at once, times that": rate(prompts) / one}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--users", action="store_true", help=f"also time {USERS} users at once")
    arguments = parser.parse_args()
    peer = load_peer(arguments.gguf)
    for warming in (peer.generate([1, 2]), counts(Prompt("?", ("?",)), 1, 2)):  # Both map their weights on first use.
        next(warming)
    rows = interleaved(lambda: one_user(peer) | (several_users() if arguments.users else {}), arguments.rounds)
    print(f"{machine()}. {PROMPT_TOKENS} tokens in and {ANSWER_TOKENS} out.\n")
    print_table(["", "Median (range)"], rows)


if __name__ == "__main__":
    main()
