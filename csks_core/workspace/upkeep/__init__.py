"""Looking after a whole home: checks, backups, and moving it to servers."""
