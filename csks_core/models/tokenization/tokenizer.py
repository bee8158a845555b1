"""A model's tokens: from text to ids, and from each id to its bytes."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from csks_core.models.interface import Array
from csks_core.models.tokenization.chat_template import THINK, THOUGHT

if TYPE_CHECKING:
    import tokenizers

# Byte-level BPE spells a byte as its own character where that is printable, and else as one from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {256 + place: byte for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}


class Tokenizer(Protocol):
    size: int  # every id is below it
    end_ids: Collection[int]  # the tokens that end a turn

    def encode(self, parts: Sequence[str]) -> list[int]:
        """The parts are a template's text and a user's text in turn. In a user's, a control token is only text."""

    def piece(self, token: int) -> bytes:
        """It may be part of a character. A control token has none."""

    def encode_text(self, text: str) -> list[int]:
        return self.encode(["", text])

    def encode_within(self, text: str) -> list[int]:
        """As in the middle of an answer. SentencePiece would put a space before the start of one."""
        before, tokens = self.encode_text("\x01"), self.encode_text(f"\x01{text}")
        return tokens[len(before) :] if tokens[: len(before)] == before else []

    def spell(self, tokens: Iterable[int]) -> bytes:
        return b"".join(map(self.piece, tokens))

    def decode(self, tokens: Iterable[int]) -> str:
        return self.spell(tokens).decode(errors="replace")


class LocalTokenizer(Tokenizer):
    """One that is on this machine."""

    end_ids: tuple[int, ...]

    def __init__(self, tokenizer: "tokenizers.Tokenizer", end_ids: Iterable[int]) -> None:
        self.inner, self.size, self.end_ids = tokenizer, tokenizer.get_vocab_size(), tuple(dict.fromkeys(end_ids))
        self._added = tokenizer.get_added_tokens_decoder()
        tokenizer.encode_special_tokens = True
        self._spelled_out = {
            token: tokenizer.encode(added.content, add_special_tokens=False).ids
            for token, added in self._added.items()
            if added.special
        }
        tokenizer.encode_special_tokens = False
        self._byte_level = "ByteLevel" in repr(tokenizer.decoder)
        self._pieces: dict[int, bytes] = {}

    def encode(self, parts: Sequence[str]) -> list[int]:
        text, from_user = "".join(parts), b"".join(bytes([index % 2]) * len(part) for index, part in enumerate(parts))
        encoding = self.inner.encode(text, add_special_tokens=False)
        ids: list[int] = []
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            typed = token in self._spelled_out and (start + end) // 2 < len(text) and from_user[(start + end) // 2]
            ids += self._spelled_out[token] if typed else [token]
        return ids

    def piece(self, token: int) -> bytes:
        if (piece := self._pieces.get(token)) is None:
            entry, added = self.inner.id_to_token(token) or "", self._added.get(token)
            shown = not (added and added.special) or entry in (THINK, THOUGHT)
            piece = self._pieces[token] = piece_of(entry, self._byte_level and not added) if shown else b""
        return piece

    def starting_with(self, text: bytes) -> Array:
        """The tokens whose pieces do."""
        pieces, tokens = self._sorted
        return tokens[bisect_left(pieces, text) : bisect_left(pieces, text + b"\xff" * 8)]

    def encode_bytes(self, text: bytes) -> list[int]:
        """A part of a character, by the longest pieces that fit."""
        for size in range(len(text), 0, -1):
            if len(found := self.starting_with(text[:size])) and self.piece(token := int(found[0])) == text[:size]:
                return [token, *self.encode_bytes(text[size:])]
        return []

    @cached_property
    def _sorted(self) -> tuple[list[bytes], Array]:
        tokens = sorted(range(self.size), key=self.piece)
        return list(map(self.piece, tokens)), np.array(tokens)


def piece_of(token: str, byte_level: bool) -> bytes:
    """The bytes of a vocabulary's entry, as byte-level BPE or else SentencePiece spells it."""
    if byte_level:
        return token.translate(_BYTES).encode("latin-1", errors="replace")
    byte = re.fullmatch("<0x([0-9A-F]{2})>", token)
    return bytes.fromhex(byte[1]) if byte else token.replace("▁", " ").encode()
