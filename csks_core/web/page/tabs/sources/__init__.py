"""The Sources tab, with its own widgets and views."""
