"""The Monitor tab, with its own widgets and views."""
