"""The same rules, inside transformers' own `generate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from threading import Lock
from typing import Any, cast

import numpy as np
import torch
from transformers import BatchEncoding, LogitsProcessor, PreTrainedTokenizerBase

from csks_core.errors import InvalidInputError, PromptTooLongError
from csks_core.models.eager import EagerModel
from csks_core.models.interface import Logits
from csks_core.models.loading import Loader, describe, require_same_tokens
from csks_core.models.passes import Passes
from csks_core.settings import Settings
from csks_core.steering.methods import rule_for
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt, PromptEncoder
from csks_core.steering.reader import PromptReader
from csks_core.steering.request import Passages, as_passages, check_question
from csks_core.steering.rules import Evidence, View
from csks_core.steering.sampling import log_softmax
from csks_core.steering.trust import parse_alpha

Tokens = tuple[int, ...]

_VIEWS = {View.CONTEXT, View.MEMORY, View.PROXIES}


@dataclass(eq=False)
class _Rows:
    """A model's rows, each known by the tokens that `generate` has for it, so beams may come in any order."""

    reader: PromptReader
    grown: dict[Tokens, tuple[Any, Logits]] = field(default_factory=dict)
    passes: Passes = field(default_factory=Passes)

    def advance(self, wanted: Sequence[Tokens], prompts: Mapping[Tokens, Tokens] | None = None) -> None:
        """`prompts` says what this model reads in place of a new prompt."""
        model, parents = self.reader.model, self.grown
        children = {tokens: model.fork(parents[tokens[:-1]][0]) for tokens in wanted if tokens[:-1] in parents}
        for row, _ in parents.values():
            model.release(row)
        self.grown = {}
        rows, added = list(children.values()), [tokens[-1:] for tokens in children]
        found = [logits for (logits,) in self.passes.step(self, model, rows, added, quick=True)]
        self.grown = dict(zip(children, zip(rows, found, strict=True), strict=True))
        for tokens in (tokens for tokens in wanted if tokens not in self.grown):
            if prompts is not None and tokens not in prompts:
                raise InvalidInputError(
                    "This method and α also read each prompt without its passages. Make the batch with "
                    "processor.encode(...), or pass both batches to processor.without_passages(...)."
                )
            *_, (_, row, logits) = self.reader.read(tokens if prompts is None else prompts[tokens])
            self.grown[tokens] = row, logits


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
        self.alpha, self._method, self._tokenizer = alpha, method, tokenizer
        if not {view for a in (-1, 1) for view in rule_for(method, a).views(a)} <= _VIEWS:
            raise InvalidInputError(f"The method '{method}' needs more than logits. Use it through a Steerer.")
        self._alphas(np.size(alpha))
        chosen = Settings.load(pair=pair and str(pair), **settings)
        own = Pair.named_in(chosen)
        config, proxy_tokenizer = describe(own.base)
        require_same_tokens(model.name_or_path, tokenizer, own.base, proxy_tokenizer)
        loader = Loader(chosen, {own.base: config})
        self._window, self._device, self._encoder = loader.context_tokens, model.device, PromptEncoder(tokenizer)
        models = {View.PROXIES: loader.proxies(own.base, own.adapters), View.MEMORY: EagerModel(model)}
        self._rows = {view: _Rows(PromptReader(reader, Lock())) for view, reader in models.items()}
        self._closed_book: dict[Tokens, Tokens] = {}
        self._padding = cast(int, tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id)

    def encode(self, questions: Sequence[tuple[str, Passages]], system: str = DEFAULT_SYSTEM) -> BatchEncoding:
        """A batch for `generate`, from (question, passages) pairs, in the prompt that the proxies were trained on."""
        prompts = [
            Prompt(check_question(question), tuple(passage.text for passage in as_passages(passages)), (), system)
            for question, passages in questions
        ]
        rows = [self._encoder.encode(prompt) for prompt in prompts]
        self.without_passages(rows, [self._encoder.encode(prompt.closed_book()) for prompt in prompts])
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
        batch, alphas, size = self._unpadded(input_ids), self._alphas(len(input_ids)), len(self._tokenizer)
        if (longest := max(map(len, batch))) > self._window:
            raise PromptTooLongError(f"A row has {longest:,} tokens, and the proxies read {self._window:,} at most.")
        rules = [rule_for(self._method, alpha) for alpha in alphas]
        for view, rows in self._rows.items():
            wanted = [tokens for tokens, rule, a in zip(batch, rules, alphas, strict=True) if view in rule.views(a)]
            rows.advance(wanted, self._closed_book if view is View.MEMORY else None)

        steered = torch.full_like(scores, -torch.inf)
        for index, (tokens, rule, alpha) in enumerate(zip(batch, rules, alphas, strict=True)):
            logits = {view: rows.grown[tokens][1] for view, rows in self._rows.items() if view in rule.views(alpha)}
            logits[View.CONTEXT] = scores[index : index + 1].float()
            here = {view: torch.as_tensor(own[:, :size], device=scores.device) for view, own in logits.items()}
            evidence = Evidence({view: log_softmax(own) for view, own in here.items()})
            # An earlier processor rules a token out with −∞, and that stands.
            found = torch.where(evidence.c.isneginf(), evidence.c, rule.scores(evidence, alpha))
            steered[index, :size] = log_softmax(found)  # Beam search adds them up.
        return cast(torch.FloatTensor, steered)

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
