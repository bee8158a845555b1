"""The History tab, with its own widgets and views."""
