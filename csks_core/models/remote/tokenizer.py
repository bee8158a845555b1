"""The tokenizer and chat template of a server that takes token ids. It is asked for what it has not yet told."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from csks_core.errors import UnsupportedModelError
from csks_core.models.tokenization.chat_template import ChatTemplate
from csks_core.models.tokenization.tokenizer import Tokenizer
from csks_core.servers import Server

BROKEN = "\ufffd"  # how a server spells a part of a character

# How tokenizers spell their control tokens, as in <|im_end|>, <end_of_turn> and [INST].
LIKE_A_CONTROL = re.compile(r"<[^\s<>]{1,40}>|\[/?[A-Z_]{2,40}\]")


def as_text(parts: Sequence[str], is_control: Callable[[str], bool]) -> str:
    """For a server that finds control tokens in any text. In a user's, each is parted by a zero-width space."""

    def parted(found: re.Match[str]) -> str:
        return f"{found[0][0]}\u200b{found[0][1:]}" if is_control(found[0]) else found[0]

    return "".join(LIKE_A_CONTROL.sub(parted, part) if index % 2 else part for index, part in enumerate(parts))


class ServerTokenizer(Tokenizer):
    def __init__(self, server: Server, model: str) -> None:
        self.server, self.model, self.size, self.end_ids = server, model, 0, frozenset[int]()
        self.pieces: dict[int, bytes] = {}
        self._tokens = lru_cache(64)(self.tokenise)
        self._is_control = lru_cache(4096)(lambda text: len(self.tokenise(text, False)) == 1)

    def tokenise(self, text: str, whole_prompt: bool) -> list[int]:
        """A whole prompt may get a first token that its template leaves out."""
        raise NotImplementedError

    def apply_template(self, messages: list[dict[str, str]], thinking: bool) -> str:
        raise NotImplementedError

    def template(self) -> ChatTemplate:
        template = ChatTemplate(self.apply_template)
        if not (end := LIKE_A_CONTROL.match(template.end_of_turn())) or not self._is_control(end[0]):
            raise UnsupportedModelError(
                f"The chat template at {self.server.url} ends a turn with no token of its own, so its answers cannot "
                "be steered token by token. Serve an instruction-tuned model, or set target_api to chat."
            )
        self.learn({self.tokenise(end[0], False)[0]: b""})
        return template

    def learn(self, pieces: Mapping[int, bytes]) -> None:
        """A model writes a control token, which has no piece, only to end its turn."""
        self.pieces.update(pieces)
        self.end_ids = frozenset({*self.end_ids, *(token for token, piece in pieces.items() if not piece)})
        self.size = max([self.size, *(token + 1 for token in pieces)])

    def encode(self, parts: Sequence[str]) -> list[int]:
        return list(self._tokens(as_text(parts, self._is_control), bool(parts[0])))

    def piece(self, token: int) -> bytes:
        return self.pieces[token]
