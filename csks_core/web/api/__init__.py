"""The routes under /v1: OpenAI's chat completions, and REST for the rest."""
