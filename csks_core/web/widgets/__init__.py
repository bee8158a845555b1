"""The forms and panels that tabs are built from."""
