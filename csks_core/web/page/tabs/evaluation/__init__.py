"""The Evaluation tab, with its own widgets and views."""
