"""The same rules, inside transformers' own `generate`."""

import re
from collections.abc import Mapping, Sequence
from itertools import dropwhile, groupby
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from transformers import BatchEncoding, LogitsProcessor, PreTrainedTokenizerBase

from csks_core.errors import InvalidInputError, PromptTooLongError
from csks_core.models.chat_template import Chat
from csks_core.models.interface import Tokens
from csks_core.models.loading import borrowed, check_memory, load_proxies, same_tokens
from csks_core.models.local.sequences import LocalSequences, log_softmax
from csks_core.settings import Settings
from csks_core.steering.decoding.alignment import Alignment, candidates
from csks_core.steering.methods import rule_for
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt
from csks_core.steering.request import Passages, as_passages, check_question
from csks_core.steering.rules import Evidence, View
from csks_core.steering.trust import parse_alpha

_VIEWS = {View.CONTEXT, View.MEMORY, View.PROXIES}
_ROLE = re.compile(r"\s*(system|user|assistant|model)?\s*")


class SteeringProcessor(LogitsProcessor):
    """Steers your own model, and loads only the proxies. It serves one `generate` at a time, and any number in turn.

    `alpha` is one number, or one for each prompt of the batch, and may be changed between calls.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: PreTrainedTokenizerBase,
        alpha: float | Sequence[float],
        method: str = "csks",
        pair: str | Path | None = None,
        **settings: Any,
    ) -> None:
        self.alpha, self._method, self._device = alpha, method, model.device
        if not {view for a in (-1, 1) for view in rule_for(method, a).views(a)} <= _VIEWS:
            raise InvalidInputError(f"The method '{method}' needs more than logits. Use it through a Steerer.")
        self._alphas(np.size(alpha))
        chosen = Settings.load(pair=pair and str(pair), **settings)
        own = Pair.named_in(chosen)
        self._target = borrowed(model, tokenizer)
        self._proxies, _ = load_proxies(chosen, own.base, own.adapters, self._target)
        self._same_tokens = same_tokens(chosen, self._target, self._proxies)
        check_memory(chosen, [self._proxies])
        self._sequences: dict[tuple[View, Tokens], LocalSequences] = {}  # by the prompt that `generate` was given
        self._prompts: dict[Tokens, Tokens] = {}  # of the last batch's sequences, so that beams may come in any order
        self._alignments: dict[Tokens, Alignment] = {}
        self._closed_book: dict[Tokens, Tokens] = {}
        self._chats: dict[Tokens, Chat] = {}  # of the prompts that `encode` made last
        self._padding = cast(int, tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id)

    def encode(self, questions: Sequence[tuple[str, Passages]], system: str = DEFAULT_SYSTEM) -> BatchEncoding:
        """A batch for `generate`, from (question, passages) pairs, in the prompt that the proxies were trained on."""
        prompts = [
            Prompt(check_question(question), tuple(passage.text for passage in as_passages(passages)), (), system)
            for question, passages in questions
        ]
        rows = [list(self._target.encode(prompt.chat())) for prompt in prompts]
        self.without_passages(rows, [self._target.encode(prompt.closed_book().chat()) for prompt in prompts])
        self._chats = dict(zip(self._unpadded(rows), (prompt.chat() for prompt in prompts), strict=True))
        width = max(map(len, rows), default=0)
        batch = {
            "input_ids": [[self._padding] * (width - len(row)) + row for row in rows],
            "attention_mask": [[0] * (width - len(row)) + [1] * len(row) for row in rows],
        }
        return BatchEncoding(batch, tensor_type="pt").to(self._device)

    def without_passages(self, input_ids: Any, closed_book_ids: Any) -> None:
        """For prompts of your own: the next batch's ids, and those of the same prompts without their passages."""
        self._closed_book = dict(zip(self._unpadded(input_ids), self._unpadded(closed_book_ids), strict=True))

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        batch, alphas, size = self._unpadded(input_ids), self._alphas(len(input_ids)), self._target.tokenizer.size
        self._prompts = {tokens: self._prompts.get(tokens[:-1], tokens) for tokens in batch}
        answers = [(self._prompts[tokens], tokens[len(self._prompts[tokens]) :]) for tokens in batch]
        self._retain(answers)
        steered = torch.full_like(scores, -torch.inf)
        for index, ((prompt, answer), alpha) in enumerate(zip(answers, alphas, strict=True)):
            rule, c = rule_for(self._method, alpha), log_softmax(scores[index : index + 1, :size].float())
            tokens, views = self._evidence(rule.views(alpha), prompt, answer, alpha, c)
            evidence = Evidence({view: torch.as_tensor(own, device=c.device) for view, own in views.items()})
            # An earlier processor rules a token out with −∞, and that stands.
            found = torch.where(evidence.c.isneginf(), evidence.c, rule.scores(evidence, alpha))
            steered[index, tokens] = log_softmax(found).to(steered.dtype)  # Beam search adds them up.
        return cast(torch.FloatTensor, steered)

    def _evidence(
        self, views: Sequence[View], prompt: Tokens, answer: Tokens, alpha: float, c: Any
    ) -> tuple[slice | list[int], Mapping[View, Any]]:
        """The tokens that may come next, and each view's log-probabilities for them."""
        told = {View.CONTEXT: c}
        for view in {*views} - {View.CONTEXT}:
            sequences = self._opened(view, prompt)
            if view is View.MEMORY or self._same_tokens:
                if view is View.PROXIES and len(answer) > sequences.room(view):
                    raise self._too_long(len(prompt) + len(answer))
                (told[view],) = sequences.compute([(view, answer)])
        if View.PROXIES in told or View.PROXIES not in views:
            return slice(c.shape[1]), told
        proxies = {View.PROXIES: self._alignments[prompt]}
        tokens, evidence = candidates(told, proxies, self._target.tokenizer, answer, alpha)
        return tokens, evidence.views

    def _opened(self, view: View, prompt: Tokens) -> LocalSequences:
        if (view, prompt) not in self._sequences:
            if view is View.MEMORY and prompt not in self._closed_book:
                raise InvalidInputError(
                    "This method and α also read each prompt without its passages. Make the batch with "
                    "processor.encode(...), or pass both batches to processor.without_passages(...)."
                )
            model, read = (self._target, self._closed_book[prompt]) if view is View.MEMORY else (self._proxies, prompt)
            if aligned := view is View.PROXIES and not self._same_tokens:
                read = model.encode(self._chats.get(prompt) or self._chat_in(prompt))
            if view is View.PROXIES and len(read) > model.context_tokens:
                raise self._too_long(len(read))
            sequences = self._sequences[view, prompt] = LocalSequences(model, {view: (read, False)}, self)
            list(sequences.prefill())
            if aligned:
                self._alignments[prompt] = Alignment(sequences, view)
        return self._sequences[view, prompt]

    def _chat_in(self, prompt: Tokens) -> Chat:
        """A caller's own prompt, for the proxies' template. A turn runs to an end token, and may open with its role."""
        tokenizer, messages = self._target.tokenizer, []
        turns = [tokenizer.decode(run) for ends, run in groupby(prompt, tokenizer.end_ids.__contains__) if not ends]
        for turn in turns[:-1] or turns:  # The last is the opening of the answer.
            opening = cast(re.Match[str], _ROLE.match(turn))
            messages.append(((opening[1] or "user").replace("model", "assistant"), turn[opening.end() :].strip()))
        return Chat(tuple(messages))

    def _retain(self, answers: Sequence[tuple[Tokens, Tokens]]) -> None:
        for (view, prompt), sequences in list(self._sequences.items()):
            going_on = [answer for own, answer in answers if own == prompt]
            if not going_on:
                self._sequences.pop((view, prompt)).close()
                self._alignments.pop(prompt, None)
            elif view is View.PROXIES and prompt in self._alignments:
                self._alignments[prompt].retain(map(self._target.tokenizer.spell, going_on))
            else:
                sequences.retain([(view, answer) for answer in going_on])

    def _too_long(self, tokens: int) -> Exception:
        window = self._proxies.context_tokens
        return PromptTooLongError(f"A row has {tokens:,} tokens, and the proxies read {window:,} at most.")

    def _unpadded(self, batch: Any) -> list[Tokens]:
        rows = (torch.as_tensor(row).tolist() for row in batch)
        return [tuple(dropwhile(lambda token: token == self._padding, row)) for row in rows]

    def _alphas(self, rows: int) -> list[float]:
        """A prompt's beams or samples lie side by side."""
        given = [parse_alpha(alpha) for alpha in np.atleast_1d(self.alpha)]
        numbers = [alpha for alpha in given if not isinstance(alpha, str)]
        if not numbers or numbers != given or rows % len(numbers):
            raise InvalidInputError(f"α is {self.alpha!r}. Give one number, or one for each prompt of the batch.")
        return [alpha for alpha in numbers for _ in range(rows // len(numbers))]
