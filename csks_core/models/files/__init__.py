"""A model's files: fetching them, describing them, and preparing what is kept in the cache."""
