"""The data and the trainer that make a proxy pair."""
