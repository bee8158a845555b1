"""Durable jobs: the board that users see, the worker that runs them on DBOS, and a file for each kind."""
