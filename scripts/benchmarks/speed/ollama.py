"""Steered decoding through Ollama, beside the same Ollama unsteered, in interleaved rounds. Run nothing else meanwhile.

OLLAMA_HOST says where it is.
"""

import argparse
from collections.abc import Iterator
from typing import Any

from csks_core import Steerer
from csks_core.answering.trust import format_alpha
from csks_core.models.remote.ollama_server import ollama_server
from csks_core.settings import OLLAMA, Settings
from scripts.benchmarks.measuring import machine, print_table
from scripts.benchmarks.speed.timing import STORY, interleaved, prompt_of, timed

PROMPT_TOKENS, ANSWER_TOKENS = 200, 24
COPY = "Copy the context, word for word."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="as `ollama list` names it")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    steerer, server = Steerer.load(OLLAMA + arguments.model), ollama_server(timeout=600)
    steerer.preload()

    def unsteered(text: str, length: int) -> Iterator[int]:
        options = {"temperature": 0, "repeat_penalty": 1, "num_ctx": Settings.load().context_tokens}
        body = {"model": arguments.model, "raw": True, "prompt": text}
        events = server.stream("/api/generate", body | {"options": options | {"num_predict": length}})
        return (count for count, event in enumerate(events, 1) if not event["done"])

    def forget() -> None:
        steerer.forget()
        list(unsteered("Another prompt takes its cache.", 1))

    def one_round() -> dict[str, float]:
        found: dict[str, float] = {}
        for name, question in {"Free prose": STORY, "Copying its passage": COPY}.items():
            prompt = prompt_of(PROMPT_TOKENS, question)
            options: dict[str, Any] = {"system": prompt.system, "max_new_tokens": ANSWER_TOKENS}
            text = next(steerer.stream_comparison(question, prompt.passages, [1], **options)).prompt
            forget()
            plain = timed(unsteered(text, ANSWER_TOKENS), ANSWER_TOKENS)
            found[f"{name}: Ollama's tokens a second"] = plain.rate
            for alpha in (1, -1) if question == STORY else (1,):
                forget()
                pieces = steerer.stream(question, prompt.passages, alpha, **options)
                steered = timed((len(piece.answer.tokens) for piece in pieces), ANSWER_TOKENS)
                own = f"{name}: α = {format_alpha(alpha)}"
                # From Ollama's first token, since writing ahead may be done before a steered answer has one.
                found[f"{own}, of that"] = (plain.last - plain.first) / (steered.last - plain.first)
                found[f"{own}, times its whole time"] = steered.last / plain.last
        return found

    print(machine())
    print_table(["", "Median (range)"], interleaved(one_round, arguments.rounds))


if __name__ == "__main__":
    main()
