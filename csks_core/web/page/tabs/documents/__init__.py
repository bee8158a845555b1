"""The Documents tab, with its own widgets and views."""
