"""The same rules, inside transformers' own `generate`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import compress, dropwhile, groupby, repeat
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
from csks_core.steering import knowledge
from csks_core.steering.decoding.alignment import Alignment, candidates
from csks_core.steering.decoding.decoder import pieces_of
from csks_core.steering.decoding.excerpt import reread
from csks_core.steering.methods import DEFAULT_METHOD, rule_for
from csks_core.steering.pairs import Pair
from csks_core.steering.profiles import Profile, settings_for
from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt
from csks_core.steering.request import DEFAULT_ANSWER_TOKENS, Passages, as_passages, check_question
from csks_core.steering.rules import Evidence, Rule, View
from csks_core.steering.trust import (
    Alpha,
    Choice,
    Passage,
    TrustCurve,
    allow_for_memory,
    choose_alpha,
    parse_alpha,
    trusted_enough,
)

_VIEWS = {View.CONTEXT, View.MEMORY, View.REREAD, View.PROXIES}
_ROLE = re.compile(r"\s*(system|user|assistant|model)?\s*")


@dataclass
class _Asked:
    prompt: Tokens
    question: str
    passages: Sequence[Passage]
    system: str
    known: bool | None = None  # to the model without them; found out when it first matters


class SteeringProcessor(LogitsProcessor):
    """Steers your own model, and loads only the proxies. It serves one `generate` at a time, and any number in turn.

    `alpha` is one value, or one for each prompt of the batch, and may be changed between calls. For a batch that
    `encode` made it may be `"auto"`, `"source"` or `"calibrated"`, as for a `Steerer`; `choices` then says what came of
    it.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: PreTrainedTokenizerBase,
        alpha: Alpha | Sequence[Alpha],
        method: str = DEFAULT_METHOD,
        pair: str | Path | None = None,
        curve: TrustCurve | None = None,
        **settings: Any,
    ) -> None:
        self.alpha, self._method, self._device = alpha, method, model.device
        if not {view for a in (-1, 1) for view in rule_for(method, a).views(a)} <= _VIEWS:
            raise InvalidInputError(f"The method '{method}' needs more than logits. Use it through a Steerer.")
        self._alphas(np.size(alpha))
        profile = settings.pop("profile", None)
        chosen = settings_for(pair=pair and str(pair), profile=profile and str(profile), **settings)
        profile = Profile.read(chosen.profile) if chosen.profile else Profile()
        self._by_trust = curve or TrustCurve(profile.curve), profile.calibrated
        own = Pair.named_in(chosen)
        self._target = borrowed(model, tokenizer)
        self._proxies, _ = load_proxies(chosen, own.base, own.adapters, self._target)
        self._same_tokens = same_tokens(chosen, self._target, self._proxies)
        check_memory(chosen, [self._proxies])
        self._sequences: dict[tuple[View, Tokens], LocalSequences] = {}  # by the prompt that `generate` was given
        self._prompts: dict[Tokens, Tokens] = {}  # of the last batch's sequences, so that beams may come in any order
        self._alignments: dict[Tokens, Alignment] = {}
        self._closed_book: dict[Tokens, Tokens] = {}
        self._encoded: dict[Tokens, Prompt] = {}  # the prompts that `encode` made last
        self._asked: list[_Asked] = []  # the same, in order
        self._padding = cast(int, tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id)

    def encode(self, questions: Sequence[tuple[str, Passages]], system: str = DEFAULT_SYSTEM) -> BatchEncoding:
        """A batch for `generate`, from (question, passages) pairs, in the prompt that the proxies were trained on.

        Where α goes by trust, passages far below the most trusted one are set aside.
        """
        read, alphas = [as_passages(passages) for _, passages in questions], self._alphas(np.size(self.alpha))
        for number, alpha in enumerate(self._alphas(len(read)) if any(isinstance(a, str) for a in alphas) else ()):
            if isinstance(alpha, str):
                written = [passage for passage in read[number] if passage.text.strip()]
                read[number] = list(compress(written, trusted_enough(passage.trust for passage in written)))
        prompts = [
            Prompt(check_question(question), tuple(passage.text for passage in passages), (), system)
            for (question, _), passages in zip(questions, read, strict=True)
        ]
        rows = [list(self._target.encode(prompt.chat())) for prompt in prompts]
        self.without_passages(rows, [self._target.encode(prompt.closed_book().chat()) for prompt in prompts])
        self._encoded = dict(zip(self._unpadded(rows), prompts, strict=True))
        self._asked = list(
            map(_Asked, self._unpadded(rows), (prompt.question for prompt in prompts), read, repeat(system))
        )
        width = max(map(len, rows), default=0)
        batch = {
            "input_ids": [[self._padding] * (width - len(row)) + row for row in rows],
            "attention_mask": [[0] * (width - len(row)) + [1] * len(row) for row in rows],
        }
        return BatchEncoding(batch, tensor_type="pt").to(self._device)

    @property
    def choices(self) -> list[Choice]:
        """For each prompt that `encode` made last: its `alpha`, the `reason`, and whether it rests on `low_trust`."""
        return list(map(self._choice, self._asked, self._alphas(len(self._asked))))

    def without_passages(self, input_ids: Any, closed_book_ids: Any) -> None:
        """For prompts of your own: the next batch's ids, and those of the same prompts without their passages."""
        self._closed_book = dict(zip(self._unpadded(input_ids), self._unpadded(closed_book_ids), strict=True))

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        batch, alphas, size = self._unpadded(input_ids), self._alphas(len(input_ids)), self._target.tokenizer.size
        self._prompts = {tokens: self._prompts.get(tokens[:-1], tokens) for tokens in batch}
        answers = [(self._prompts[tokens], tokens[len(self._prompts[tokens]) :]) for tokens in batch]
        self._retain(answers)
        steered = torch.full_like(scores, -torch.inf)
        for index, ((prompt, answer), given) in enumerate(zip(answers, alphas, strict=True)):
            alpha = (
                self._choice(self._asked_in(index, len(batch), prompt), given).alpha
                if isinstance(given, str)
                else given
            )
            rule, c = self._rule(prompt, alpha), log_softmax(scores[index : index + 1, :size].float())
            tokens, views = self._evidence(rule, prompt, answer, alpha, c)
            evidence = Evidence({view: torch.as_tensor(own, device=c.device) for view, own in views.items()})
            # An earlier processor rules a token out with −∞, and that stands.
            found = torch.where(evidence.c.isneginf(), evidence.c, rule.scores(evidence, alpha))
            steered[index, tokens] = log_softmax(found).to(steered.dtype)  # Beam search adds them up.
        return cast(torch.FloatTensor, steered)

    def _rule(self, prompt: Tokens, alpha: float) -> Rule:
        """In a caller's own prompt the passages cannot be told from the question, so the proxies decide alone."""
        rule = rule_for(self._method, alpha)
        return (
            rule_for("csks-gated", alpha) if View.REREAD in rule.views(alpha) and prompt not in self._encoded else rule
        )

    def _asked_in(self, row: int, rows: int, prompt: Tokens) -> _Asked:
        """By its place, since two prompts may differ only in their trusts."""
        for asked in self._asked[row * len(self._asked) // rows :][:1]:
            if asked.prompt == prompt:
                return asked
        raise InvalidInputError(
            f"α is {self.alpha!r}, which needs the passages' trust. Make the batch with processor.encode(...), or give "
            "a number."
        )

    def _choice(self, asked: _Asked, alpha: Alpha) -> Choice:
        choice = choose_alpha(alpha, asked.passages, *self._by_trust)
        if alpha != "auto" or choice.alpha >= 0:
            return choice
        if asked.known is None:
            asked.known = self._knows(asked)
        return allow_for_memory(choice, asked.known)

    def _knows(self, asked: _Asked) -> bool:
        """From the opening of the model's greedy answer without the passages."""
        tokenizer, tokens, log_probs = self._target.tokenizer, Tokens(), list[float]()
        chat = Prompt(asked.question, system=asked.system).chat()
        with closing(self._target.open({View.MEMORY: chat}, self)) as sequences:
            list(sequences.prefill())
            while len(tokens) < knowledge.OPENING_TOKENS:
                sequences.retain([(View.MEMORY, tokens)])
                (scores,) = sequences.compute([(View.MEMORY, tokens)])[0]
                if (token := int(scores.argmax())) in tokenizer.end_ids:
                    break
                tokens += (token,)
                log_probs.append(float(scores[token]))
        return knowledge.confidence(asked.question, pieces_of(tokenizer, tokens), log_probs) >= knowledge.CONFIDENT

    def _evidence(
        self, rule: Rule, prompt: Tokens, answer: Tokens, alpha: float, c: Any
    ) -> tuple[slice | list[int], Mapping[View, Any]]:
        """The tokens that may come next, and each view's log-probabilities for them."""
        told, views = {View.CONTEXT: c}, rule.views(alpha)
        for view in {*views} - {View.CONTEXT}:
            sequences = self._opened(view, prompt)
            if view is not View.PROXIES or self._same_tokens:
                if view is View.PROXIES and len(answer) > sequences.room(view):
                    raise self._too_long(len(prompt) + len(answer))
                (told[view],) = sequences.compute([(view, answer)])
        if View.PROXIES in told or View.PROXIES not in views:
            return slice(c.shape[1]), told
        proxies = {View.PROXIES: self._alignments[prompt]}
        tokens, evidence = candidates(told, proxies, self._target.tokenizer, answer, alpha, rule.reach)
        return tokens, evidence.views

    def _opened(self, view: View, prompt: Tokens) -> LocalSequences:
        if (view, prompt) not in self._sequences:
            if view is View.MEMORY and prompt not in self._closed_book:
                raise InvalidInputError(
                    "This method and α also read each prompt without its passages. Make the batch with "
                    "processor.encode(...), or pass both batches to processor.without_passages(...)."
                )
            model, read = self._proxies if view is View.PROXIES else self._target, self._read(view, prompt)
            if view is View.PROXIES and len(read) > model.context_tokens:
                raise self._too_long(len(read))
            sequences = self._sequences[view, prompt] = LocalSequences(model, {view: (read, False)}, self)
            list(sequences.prefill())
            if view is View.PROXIES and not self._same_tokens:
                self._alignments[prompt] = Alignment(sequences, view)
        return self._sequences[view, prompt]

    def _read(self, view: View, prompt: Tokens) -> Tokens:
        """The view's own form of the prompt."""
        target = self._target
        if view is View.MEMORY:
            return self._closed_book[prompt]
        if view is View.REREAD:
            room = target.context_tokens - min(DEFAULT_ANSWER_TOKENS, target.context_tokens // 2)
            return target.encode(
                reread(self._encoded[prompt], lambda own: len(target.encode(own.chat())) <= room).chat()
            )
        if self._same_tokens:
            return prompt
        return self._proxies.encode(self._encoded[prompt].chat() if prompt in self._encoded else self._chat_in(prompt))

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

    def _alphas(self, rows: int) -> list[Alpha]:
        """A prompt's beams or samples lie side by side."""
        given = [parse_alpha(alpha) for alpha in np.atleast_1d(self.alpha)]
        if not given or rows % len(given):
            raise InvalidInputError(f"α is {self.alpha!r}. Give one value, or one for each prompt of the batch.")
        return [alpha for alpha in given for _ in range(rows // len(given))]
