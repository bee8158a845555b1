"""Audits of a collection: what they find, how an admin settles it, and the questions that are drafted from it."""
