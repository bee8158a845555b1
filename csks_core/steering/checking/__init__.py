"""Checks finished answers against their passages: citations, support, and documents that disagree."""
