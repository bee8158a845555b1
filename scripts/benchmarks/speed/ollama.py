"""Steered decoding through Ollama, beside the same Ollama unsteered, in interleaved rounds. Run nothing else meanwhile.

OLLAMA_HOST says where it is.
"""

import argparse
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

    def unsteered(text: str) -> float:
        options = {"temperature": 0, "repeat_penalty": 1, "num_ctx": Settings.load().context_tokens}
        body = {"model": arguments.model, "raw": True, "prompt": text}
        events = server.stream("/api/generate", body | {"options": options | {"num_predict": ANSWER_TOKENS}})
        return timed((count for count, event in enumerate(events, 1) if not event["done"]), ANSWER_TOKENS).rate

    def one_round() -> dict[str, float]:
        found: dict[str, float] = {}
        for name, question in {"Free prose": STORY, "Copying its passage": COPY}.items():
            prompt = prompt_of(PROMPT_TOKENS, question)
            options: dict[str, Any] = {"system": prompt.system, "max_new_tokens": ANSWER_TOKENS}
            text = next(steerer.stream_comparison(question, prompt.passages, [1], **options)).prompt
            steerer.forget()
            plain = unsteered(text)
            found[f"{name}: Ollama's tokens a second"] = plain
            for alpha in (1, -1) if question == STORY else (1,):
                pieces = steerer.stream(question, prompt.passages, alpha, **options)
                steered = timed((len(piece.answer.tokens) for piece in pieces), ANSWER_TOKENS).rate
                found[f"{name}: α = {format_alpha(alpha)}, of that"] = steered / plain
        return found

    print(machine())
    print_table(["", "Median (range)"], interleaved(one_round, arguments.rounds))


if __name__ == "__main__":
    main()
