"""The rules that shift a target's logits, and the loop that decodes with them."""
