"""Builds new conflict sets."""
