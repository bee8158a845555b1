"""The Training tab, with its own widgets and views."""
