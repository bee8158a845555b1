"""`python -m csks_core` is `csks`."""

from csks_core.cli.main import main

main()
