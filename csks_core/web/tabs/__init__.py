"""A file for each tab. A handler turns widgets into one call on the workspace, and the result into widgets."""
