"""A backend that shares nothing with ours. A cache is a list of tokens, all of which are read again at each step."""

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM


class CachelessModel:
    chunk_tokens = 16

    def __init__(self, weights):
        def base():
            return AutoModelForCausalLM.from_pretrained(weights.model)

        self._networks = [PeftModel.from_pretrained(base(), adapter) for adapter in weights.adapters] or [base()]
        self.held = {}  # the caches that have not been released
        self.before_pass = lambda: None

    def prefill(self, tokens):
        logits = self._logits(tokens)
        return self.fork(tokens), logits

    def extend(self, caches, tokens):
        for cache, own in zip(caches, tokens, strict=True):
            self.held[id(cache)] += own
        return list(map(self._logits, caches))

    def fork(self, cache):
        fork = list(cache)
        return self.held.setdefault(id(fork), fork)

    def crop(self, cache, length):
        del self.held[id(cache)][length:]

    def release(self, cache):
        del self.held[id(cache)]

    @torch.inference_mode()
    def _logits(self, tokens):
        self.before_pass()
        return torch.cat([network(torch.tensor([tokens])).logits[:, -1] for network in self._networks]).numpy()
