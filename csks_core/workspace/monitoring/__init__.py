"""What a server has been doing: metrics, the log of chat completions, and an overview of the history."""
