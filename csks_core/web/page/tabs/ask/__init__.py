"""The Ask tab, with its own widgets and views."""
