"""Prompts, rules, the decoding loop, and the way from trust to α."""
