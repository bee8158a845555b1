"""The job board that any process can write to, and the supervisor that keeps a worker running for it."""
