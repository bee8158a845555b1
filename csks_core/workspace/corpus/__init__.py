"""Documents and their sources: ingestion, indexing and search."""
