"""The same rules, inside transformers' own `generate`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, groupby
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from transformers import BatchEncoding, LogitsProcessor, PreTrainedTokenizerBase

from csks_core.answering import memory
from csks_core.answering.planning import Planner
from csks_core.answering.profiles import Profile, settings_for
from csks_core.answering.request import DEFAULT_ANSWER_TOKENS, Passages, Request, RequestOptions
from csks_core.answering.trust import Alpha, Choice, TrustCurve, allow_for_memory, choose_alpha, parse_alpha
from csks_core.errors import InvalidInputError, PromptTooLongError
from csks_core.models.interface import Tokens
from csks_core.models.loading import Models, borrowed, check_memory, load_proxies, same_tokens
from csks_core.models.local.sequences import LocalSequences, log_softmax
from csks_core.models.tokenization.chat_template import Chat
from csks_core.passages import Passage
from csks_core.steering.decoding.alignment import Alignment, candidates
from csks_core.steering.decoding.excerpt import reread
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.steering.methods import DEFAULT_METHOD, rule_for
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt
from csks_core.steering.rules import LogProbs, Rule, View
from csks_core.work import finished

_VIEWS = {View.CONTEXT, View.MEMORY, View.REREAD, View.PROXIES}
_ROLE = re.compile(r"\s*(system|user|assistant|model)?\s*")


@dataclass
class _Encoded:
    tokens: Tokens
    prompt: Prompt
    passages: Sequence[Passage]  # those in the prompt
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
        self._proxies, base = load_proxies(chosen, own.base, own.adapters, self._target)
        self._same_tokens = same_tokens(chosen, self._target, self._proxies)
        check_memory(chosen, [self._proxies])
        models = Models(self._target, self._proxies, base, self._target.backend, self._same_tokens)
        self._runner = ModelRunner(models, self._target.name, own)
        self._sequences: dict[tuple[View, Tokens], LocalSequences] = {}  # by the prompt that `generate` was given
        self._prompts: dict[Tokens, Tokens] = {}  # of the last batch's sequences, so that beams may come in any order
        self._alignments: dict[Tokens, Alignment] = {}
        self._closed_book: dict[Tokens, Tokens] = {}
        self._encoded: dict[Tokens, Prompt] = {}  # the prompts that `encode` made last
        self._asked: list[_Encoded] = []  # the same, in order
        self._padding = cast(int, tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id)

    def encode(self, questions: Sequence[tuple[str, Passages]], system: str = DEFAULT_SYSTEM) -> BatchEncoding:
        """A batch for `generate`, from (question, passages) pairs, in the prompt that the proxies were trained on.

        Where α goes by trust, passages far below the most trusted one are set aside.
        """
        alphas = self._alphas(
            len(questions) if any(isinstance(a, str) for a in self._alphas(np.size(self.alpha))) else 0
        )
        self._asked = [
            self._planned(question, passages, system, by_trust=bool(alphas) and isinstance(alphas[number], str))
            for number, (question, passages) in enumerate(questions)
        ]
        prompts = [asked.prompt for asked in self._asked]
        rows = [list(self._target.encode(prompt.chat())) for prompt in prompts]
        self.without_passages(rows, [self._target.encode(prompt.closed_book().chat()) for prompt in prompts])
        self._encoded = dict(zip(self._unpadded(rows), prompts, strict=True))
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
            tokens, views = self._log_probs(rule, prompt, answer, alpha, c)
            log_probs = LogProbs({view: torch.as_tensor(own, device=c.device) for view, own in views.items()})
            # An earlier processor rules a token out with −∞, and that stands.
            found = torch.where(log_probs.c.isneginf(), log_probs.c, rule.scores(log_probs, alpha))
            steered[index, tokens] = log_softmax(found).to(steered.dtype)  # Beam search adds them up.
        return cast(torch.FloatTensor, steered)

    def _rule(self, prompt: Tokens, alpha: float) -> Rule:
        """In a caller's own prompt the passages cannot be told from the question, so the proxies decide alone."""
        rule = rule_for(self._method, alpha)
        return (
            rule_for("csks-gated", alpha) if View.REREAD in rule.views(alpha) and prompt not in self._encoded else rule
        )

    def _asked_in(self, row: int, rows: int, prompt: Tokens) -> _Encoded:
        """By its place, since two prompts may differ only in their trusts."""
        for asked in self._asked[row * len(self._asked) // rows :][:1]:
            if asked.tokens == prompt:
                return asked
        raise InvalidInputError(
            f"α is {self.alpha!r}, which needs the passages' trust. Make the batch with processor.encode(...), or give "
            "a number."
        )

    def _choice(self, asked: _Encoded, alpha: Alpha) -> Choice:
        choice = choose_alpha(alpha, asked.passages, *self._by_trust)
        if alpha != "auto" or choice.alpha >= 0:
            return choice
        if asked.known is None:
            asked.known = finished(memory.recall(self._runner, asked.prompt))
        return allow_for_memory(choice, asked.known)

    def _planned(self, question: str, passages: Passages, system: str, by_trust: bool) -> _Encoded:
        """The caller chooses the answer's length later, and has no notes to read, so no passage may be dropped."""
        options = RequestOptions(method="origin", system=system, max_new_tokens=1, weigh_trust=by_trust)
        request = Request.of(question, passages, [0], options)
        plan = Planner(self._runner, request).first
        if len(plan.prompt.passages) < len(plan.among):
            raise PromptTooLongError(
                f"The passages of “{question[:60]}” do not fit into {plan.room:,} tokens. Give fewer."
            )
        (tokens,) = self._unpadded([self._target.encode(plan.prompt.chat())])
        return _Encoded(tokens, plan.prompt, [request.passages[position] for position in plan.positions("used")])

    def _log_probs(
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
        tokens, log_probs = candidates(told, proxies, self._target.tokenizer, answer, alpha, rule.reach)
        return tokens, log_probs.views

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
