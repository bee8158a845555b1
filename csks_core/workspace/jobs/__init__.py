"""The worker process, which runs the board's jobs on DBOS, and a file for each kind of job."""
