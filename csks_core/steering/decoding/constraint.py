"""Holds an answer to a JSON schema, with llguidance. The rule chooses among the tokens that the schema allows."""

import json
import math
from collections.abc import Mapping, Sequence
from itertools import chain
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from array_api_compat import array_namespace, device
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper

from csks_core.errors import InvalidInputError, ServiceError, UnsupportedModelError
from csks_core.models.interface import Array, Tokens
from csks_core.models.language_model import LanguageModel, TopLogprobs
from csks_core.models.local.sequences import log_softmax
from csks_core.models.tokenization.tokenizer import LocalTokenizer, Tokenizer
from csks_core.steering.decoding.top_k import ABSENT
from csks_core.steering.rules import SMALL, Scores, View

MAX_SCHEMA = 100_000  # characters

# With free whitespace, a model that would rather write prose fills its answer with blank lines.
_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_PUNCTUATION = b'"}],{[ '  # in the order in which it is tried, where a server offers nothing that fits

_vocabularies: WeakKeyDictionary[Tokenizer, LLTokenizer] = WeakKeyDictionary()
_building = Lock()


class Constraint:
    """One answer's way through the schema.

    A local tokenizer's whole vocabulary is masked at once. A server's is not known, so the few tokens that it offers
    are tried by their bytes.
    """

    def __init__(self, schema: Mapping[str, Any], target: LanguageModel) -> None:
        if not target.capabilities.continues:
            raise UnsupportedModelError(
                "A chat API cannot go on from part of an answer, so CSKS cannot hold it to a response_format. Leave "
                "that out, or serve the target with Ollama, llama-server or vLLM."
            )
        self.schema, self._tokenizer, self._taken = _as_text(schema), target.tokenizer, 0
        self._by_bytes = not isinstance(target.tokenizer, LocalTokenizer)
        self._planned: dict[int, list[int]] = {}  # by position, since a character may take several forced tokens
        try:
            grammar = LLMatcher.grammar_from_json_schema(self.schema, overrides=_LAYOUT)
        except ValueError as error:
            raise _unusable(str(error)) from error
        self._matcher = LLMatcher(_vocabulary(target.tokenizer), grammar, log_level=0)
        self._mask = self._next_mask()

    def narrowed(self, answer: Tokens, told: Mapping[View, Any]) -> dict[View, Any]:
        """The target's log-probabilities among the tokens that may follow the answer, so that a guard keeps some."""
        for token in answer[self._taken :]:
            self._matcher.consume_tokens(list(self._tokenizer.piece(token)) if self._by_bytes else [token])
            self._mask = self._next_mask()
        self._taken = len(answer)
        return {view: own if view in SMALL else self._narrowed(own) for view, own in told.items()}

    def masked(self, tokens: Sequence[int], scores: Scores) -> Scores:
        """The scores of these tokens, with −∞ for any that a proxy has brought back."""
        if self._by_bytes:
            pairs = zip(tokens, np.isfinite(scores), strict=True)
            allowed = np.array([bool(offered) and self._allows(token) for token, offered in pairs])
        else:
            allowed = self._mask[: scores.shape[-1]] if isinstance(tokens, range) else self._mask[tokens]
        xp = array_namespace(scores)
        return xp.where(xp.asarray(allowed, device=device(scores)), xp.clip(scores, min=-1e9), -math.inf)

    def _narrowed(self, told: TopLogprobs | Array) -> TopLogprobs | Array:
        if not isinstance(told, TopLogprobs):
            xp, mask = array_namespace(told), self._mask[: told.shape[-1]]  # A tokenizer may outgrow the output layer.
            return log_softmax(xp.where(xp.asarray(mask, device=device(told)), told, float(ABSENT)))
        fitting = {token: own for token, own in told.likeliest.items() if self._allows(token)} or {self._forced(): 0.0}
        total = float(np.logaddexp.reduce(list(fitting.values())))
        likeliest = {token: own - total for token, own in fitting.items()}
        return TopLogprobs(likeliest, min(told.floor - total, *likeliest.values()))

    def _allows(self, token: int) -> bool:
        if not self._by_bytes:
            return token < len(self._mask) and bool(self._mask[token])
        if token in self._tokenizer.end_ids:
            return self._matcher.is_accepting()
        piece = list(self._tokenizer.piece(token))
        return bool(piece) and self._matcher.validate_tokens(piece) == len(piece)

    def _forced(self) -> int:
        """Where a server offers nothing that fits: the end, what the schema leaves no choice in, or punctuation."""
        if self._matcher.is_accepting():
            return min(self._tokenizer.end_ids)
        texts = [self._matcher.compute_ff_bytes().decode(errors="ignore"), *map(chr, _PUNCTUATION)]
        spellings = (self._tokenizer.encode_within(text) for text in texts if text)
        for tokens in chain([self._planned.get(self._taken, [])], spellings):
            if tokens and self._allows(tokens[0]):
                self._planned |= {self._taken: tokens, self._taken + 1: tokens[1:]}
                return tokens[0]
        raise ServiceError(
            "None of the tokens that the target's server offers fits the JSON schema. Say in the prompt what the JSON "
            "should hold, or raise target_top_k."
        )

    def _next_mask(self) -> Array:
        mask = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8) > 0
        if self._matcher.is_error():
            raise _unusable(self._matcher.get_error())
        return mask


def _as_text(schema: Mapping[str, Any]) -> str:
    if not isinstance(schema, Mapping):
        raise _unusable("it must be a JSON object, such as {'type': 'object'}")
    try:
        text = json.dumps(dict(schema), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise _unusable(str(error)) from error
    if len(text) > MAX_SCHEMA:
        raise _unusable(f"it has {len(text):,} characters, and may have {MAX_SCHEMA:,}")
    return text


def _unusable(cause: str) -> Exception:
    first_line = cause.strip().partition("\n")[0][:300].rstrip(".")
    return InvalidInputError(f"The JSON schema cannot be used: {first_line}.")


def _vocabulary(tokenizer: Tokenizer) -> LLTokenizer:
    if not isinstance(tokenizer, LocalTokenizer):
        return LLTokenizer(TokenizerWrapper(_Bytes()))
    with _building:  # It takes up to a second.
        if tokenizer not in _vocabularies:
            _vocabularies[tokenizer] = LLTokenizer(tokenizer.inner.to_str(), tokenizer.size, list(tokenizer.end_ids))
        return _vocabularies[tokenizer]


class _Bytes:
    """A tokenizer, as llguidance takes one, with a token for each byte."""

    tokens = (*(bytes([byte]) for byte in range(256)), b"<end>")
    eos_token_id, bos_token_id, special_token_ids = 256, None, (256,)

    def __call__(self, text: bytes) -> list[int]:
        return list(text)
