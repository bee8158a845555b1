"""From a question and its passages to an answer: plan, generate, verify."""
