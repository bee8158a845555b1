"""Widgets that several tabs have."""
