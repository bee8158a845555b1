"""A model's tokens: from text to ids, and from each id to its bytes."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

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

    def spell(self, tokens: Iterable[int]) -> bytes:
        return b"".join(map(self.piece, tokens))

    def decode(self, tokens: Iterable[int]) -> str:
        return self.spell(tokens).decode(errors="replace")


class LocalTokenizer(Tokenizer):
    """One of transformers' tokenizers."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase", end_ids: Iterable[int]) -> None:
        self.inner, self.size, self.end_ids = tokenizer, len(tokenizer), frozenset(end_ids)
        self._added = tokenizer.added_tokens_decoder
        self._spelled_out = {
            token: tokenizer.encode(added.content, add_special_tokens=False, split_special_tokens=True)
            for token, added in self._added.items()
            if added.special
        }
        self._byte_level = "ByteLevel" in repr(tokenizer.backend_tokenizer.decoder)

    def encode(self, parts: Sequence[str]) -> list[int]:
        text, from_user = "".join(parts), b"".join(bytes([index % 2]) * len(part) for index, part in enumerate(parts))
        encoding = self.inner(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        ids: list[int] = []
        for token, (start, end) in zip(encoding["input_ids"], encoding["offset_mapping"], strict=True):
            typed = token in self._spelled_out and (start + end) // 2 < len(text) and from_user[(start + end) // 2]
            ids += self._spelled_out[token] if typed else [token]
        return ids

    def piece(self, token: int) -> bytes:
        if added := self._added.get(token):
            return b"" if added.special else piece_of(added.content, byte_level=False)
        return piece_of(self.inner.backend_tokenizer.id_to_token(token) or "", self._byte_level)


def piece_of(token: str, byte_level: bool) -> bytes:
    """The bytes of a vocabulary's entry, as byte-level BPE or else SentencePiece spells it."""
    if byte_level:
        return token.translate(_BYTES).encode("latin-1", errors="replace")
    byte = re.fullmatch("<0x([0-9A-F]{2})>", token)
    return bytes.fromhex(byte[1]) if byte else token.replace("▁", " ").encode()
