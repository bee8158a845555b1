"""Finds out what a server is, and that it can be steered, before any question is sent."""

import re
from typing import Any

from csks_core.errors import ModelNotFoundError
from csks_core.models.language_model import Capabilities
from csks_core.models.local.model import LocalModel
from csks_core.models.remote.chat import ChatApi
from csks_core.models.remote.llama_server import LlamaServer, LlamaServerTokenizer
from csks_core.models.remote.model import Remote, RemoteModel
from csks_core.models.remote.ollama import connect_ollama
from csks_core.models.remote.tokenizer import ServerTokenizer
from csks_core.models.remote.vllm import Vllm, VllmTokenizer
from csks_core.models.tokenization.chat_template import ChatTemplate
from csks_core.models.tokenization.tokenizer import Tokenizer
from csks_core.servers import Server
from csks_core.settings import Settings

_APIS: dict[str, tuple[type[RemoteModel], type[ServerTokenizer] | None]] = {
    "llama-server": (LlamaServer, LlamaServerTokenizer),
    "vllm": (Vllm, VllmTokenizer),
    "chat": (ChatApi, None),
}
_OWNERS = {"llamacpp": "llama-server", "vllm": "vllm"}  # as each lists its models
_WORDS_CHECKED = 400


def connect(settings: Settings, proxies: LocalModel) -> tuple[RemoteModel, Remote]:
    if settings.ollama:
        model: RemoteModel = connect_ollama(settings, proxies.tokenizer)
        remote = Remote(model.server.url, "ollama", model.name, model.capabilities.top_k or 0, model.context_tokens)
    else:
        model, remote = _connect_by_address(settings, proxies)
    model.probe()
    return model, remote


def _connect_by_address(settings: Settings, proxies: LocalModel) -> tuple[RemoteModel, Remote]:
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

    api, tokenizer = _APIS[kind]
    own = tokenizer(server, remote.model) if tokenizer else None
    tokens: tuple[Tokenizer, ChatTemplate] = proxies.tokenizer, proxies.template
    if own and not _agrees(own, proxies):
        tokens = own, own.template()
    window = min(settings.context_tokens, remote.context_tokens or settings.context_tokens)
    capabilities = Capabilities(remote.top_k, continues=own is not None)
    return api(url, remote.model, f"{kind} top-{remote.top_k}", *tokens, window, capabilities, server, prefix), remote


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


def _agrees(server: ServerTokenizer, proxies: LocalModel) -> bool:
    """By whole words from all over the vocabulary, which every implementation splits alike, and the control tokens."""
    tokenizer, size = proxies.tokenizer.inner, proxies.tokenizer.size
    spaced = tokenizer.decode_batch([[token] * 2 for token in range(0, size, size // 4000 + 1)], False)
    words = [found[1] for text in spaced if (found := re.fullmatch(r" ?([A-Za-z]+) \1", text))]
    added = (token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items()))
    controls = [token for token in added if token in proxies.template.source]
    text = " ".join(words[:: len(words) // _WORDS_CHECKED + 1]) + "".join(controls)
    return server.tokenise(text, False) == proxies.tokenizer.encode([text])
