"""A model as a source of next-token logits."""
