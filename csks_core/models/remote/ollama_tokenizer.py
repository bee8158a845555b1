"""The tokens of a model in Ollama, which tells pieces of text and no ids."""

import re
from collections.abc import Sequence
from threading import Lock
from typing import Any

from csks_core.models.remote.tokenizer import LIKE_A_CONTROL, as_text
from csks_core.models.tokenization.chat_template import THINK, THOUGHT
from csks_core.models.tokenization.tokenizer import Tokenizer, piece_of

END = 0

_CONTROL = 3  # GGUF's type of token
_LONGEST_PIECE = 24
_SURELY_A_CONTROL = re.compile(r"<.*[|\uff5c].*>|<(/?s|bos|eos)>")


class PieceTokenizer(Tokenizer):
    """Numbers pieces of text as they come. Each is whole characters, since Ollama can be sent nothing less.

    Ollama lists a GGUF model's vocabulary in `info`. For an MLX model, another vocabulary stands in to count a prompt,
    and the control tokens are known by their spelling, or from the `template`'s text.
    """

    end_ids = frozenset({END})

    def __init__(self, info: dict[str, Any], template: str, stand_in: Tokenizer) -> None:
        def told(key: str) -> Any:
            return info.get(f"tokenizer.ggml.{key}")

        self._listed = bool(entries := told("tokens") or ())
        kinds = zip(entries, told("token_type") or (), strict=False)
        controls = {entry for entry, kind in kinds if kind == _CONTROL} if entries else LIKE_A_CONTROL.findall(template)
        self._controls = set(controls) - {THINK, THOUGHT}
        pieces = [piece_of(entry, told("model") == "gpt2") for entry in entries]
        self._known = {one.decode(errors="replace") for one in pieces or map(stand_in.piece, range(stand_in.size))}
        # llama.cpp starts a prompt with this token itself, for these two families whatever their files say.
        starts = told("add_bos_token") or {told("pre"), told("model")} & {"lfm2", "gemma4"}
        self._start = entries[told("bos_token_id")] if starts and told("bos_token_id") in range(len(entries)) else ""
        self._pieces, self._ids, self._lock = [b""], {"": END}, Lock()
        self.size = 1

    def prompt(self, parts: Sequence[str]) -> str:
        """As it is sent."""
        return as_text([parts[0].removeprefix(self._start), *parts[1:]], self._is_control)

    def token(self, text: str) -> int:
        """A model writes a control token only to end its turn."""
        with self._lock:
            if text not in self._ids and not self._is_control(text):
                self._ids[text], self.size = self.size, self.size + 1
                self._pieces.append(text.encode())
            return self._ids.get(text, END)

    def encode(self, parts: Sequence[str]) -> list[int]:
        """The longest known pieces in turn, which are about as many as the model's own tokens."""
        text, tokens, place = as_text(parts, self._is_control), [], 0
        while place < len(text):
            pieces = (text[place : place + size] for size in range(_LONGEST_PIECE, 1, -1))
            tokens.append(self.token(piece := next(filter(self._known.__contains__, pieces), text[place])))
            place += len(piece)
        return tokens

    def piece(self, token: int) -> bytes:
        return self._pieces[token]

    def _is_control(self, text: str) -> bool:
        return text in self._controls or (not self._listed and bool(_SURELY_A_CONTROL.fullmatch(text)))
