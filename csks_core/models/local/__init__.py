"""Models that run in this process: their KV caches, prefix caching, batching and speculative decoding."""
