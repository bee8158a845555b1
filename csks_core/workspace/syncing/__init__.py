"""Makes a source follow a folder: scan the folder, plan the changes, make them, and watch for more."""
