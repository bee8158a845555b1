"""From chat messages to a model's tokens, and back."""
