"""Asks the target what it knows without the passages."""

from csks_core.answering.knowledge import CONFIDENT, OPENING_TOKENS, confidence
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import CLOSED_BOOK, Rule
from csks_core.work import Work


def recall(runner: ModelRunner, prompt: Prompt, answer_tokens: int = OPENING_TOKENS) -> Work[bool]:
    """Whether the target knows the answer without the passages."""
    remembered = opening(runner, prompt, answer_tokens, CLOSED_BOOK, 0.0)
    yield from runner.decode(prompt.closed_book(), [remembered])
    return is_sure(runner, prompt, remembered)


def opening(runner: ModelRunner, prompt: Prompt, answer_tokens: int, rule: Rule, alpha: float) -> Completion:
    return runner.recent(prompt, Completion(rule, alpha, Sampling(), min(OPENING_TOKENS, answer_tokens)))


def is_sure(runner: ModelRunner, prompt: Prompt, remembered: Completion) -> bool:
    pieces = runner.pieces(remembered.tokens[:OPENING_TOKENS])
    return confidence(asked(prompt), pieces, list(map(float, remembered.log_probs))) >= CONFIDENT


def asked(prompt: Prompt) -> str:
    """Words that an answer can repeat without knowing anything."""
    return " ".join([*(text for turn in prompt.history for text in turn), prompt.question])
