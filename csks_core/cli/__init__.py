"""The `csks` command. Its modules import the workspace only when a command runs, so that help is instant."""
