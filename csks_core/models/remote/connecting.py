"""Finds out what a server is, and checks that proxies can steer it, before any question is sent."""

import re
from typing import Any

from csks_core.errors import ModelNotFoundError, TokenizerMismatchError
from csks_core.models.chat_template import Chat
from csks_core.models.language_model import Abilities, LanguageModel
from csks_core.models.remote.apis import APIS
from csks_core.models.remote.model import Remote, RemoteModel
from csks_core.servers import Server
from csks_core.settings import Settings

_OWNERS = {"llamacpp": "llama-server", "vllm": "vllm"}  # as each lists its models
_WORDS_CHECKED = 400


def connect(settings: Settings, proxies: LanguageModel) -> tuple[RemoteModel, Remote]:
    url = settings.target.rstrip("/")
    # An address that is more than a host already ends where OpenAI's routes begin.
    prefix = "/v1" if url.endswith("/v1") or url.count("/") == 2 else ""
    server = Server(url.removesuffix("/v1"), settings.target_key, settings.target_timeout)
    listed = {"id": settings.target_model}
    if settings.target_api != "chat" or not settings.target_model:
        cards = server.call(f"{prefix}/models", None, lambda reply: {str(one["id"]): one for one in reply["data"]})
        listed = _chosen(cards, settings)
    kind = _OWNERS.get(listed.get("owned_by", ""), "chat") if settings.target_api == "auto" else settings.target_api
    remote = Remote(url, kind, listed["id"], settings.target_top_k, _window(listed))
    window, abilities = remote.context_tokens or proxies.context_tokens, Abilities(remote.top_k, kind != "chat")
    about = (url, remote.model, f"{kind} top-{remote.top_k}", proxies.tokenizer, proxies.template, window, abilities)
    model = APIS[kind](*about, server, prefix)
    _check_vocabulary(model, proxies)
    model.likeliest(Chat((("user", "Hello"),)), ())
    return model, remote


def _chosen(cards: dict[str, Any], settings: Settings) -> Any:
    if len(cards) == 1 and not settings.target_model:
        return next(iter(cards.values()))
    if settings.target_model not in cards:
        listed = ", ".join(list(cards)[:20]) or "it has none"
        raise ModelNotFoundError(f"Set target_model to one of the models at {settings.target}: {listed}.")
    return cards[settings.target_model]


def _window(card: dict[str, Any]) -> int | None:
    found = card.get("max_model_len") or (card.get("meta") or {}).get("n_ctx")
    return found if isinstance(found, int) else None


def _check_vocabulary(api: RemoteModel, proxies: Any) -> None:
    """By whole words from all over the vocabulary, which every implementation splits alike, and the control tokens."""
    tokenizer = proxies.tokenizer.inner
    spaced = tokenizer.batch_decode([[token] * 2 for token in range(0, len(tokenizer), len(tokenizer) // 4000 + 1)])
    words = [found[1] for text in spaced if (found := re.fullmatch(r" ?([A-Za-z]+) \1", text))]
    controls = [token for token in tokenizer.get_added_vocab() if token in str(tokenizer.chat_template)]
    text = " ".join(words[:: len(words) // _WORDS_CHECKED + 1]) + "".join(controls)
    if api.tokenise(text) not in (None, tokenizer.encode(text, add_special_tokens=False)):
        raise TokenizerMismatchError(
            f"The model at {api.server.url} and the proxies' base {proxies.name} have different tokenizers, so their "
            "logits cannot be added. Choose a target and proxies of one family."
        )
