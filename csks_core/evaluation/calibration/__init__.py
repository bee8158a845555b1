"""Finds the α that answers a user's own questions best."""
