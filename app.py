"""`python app.py` is `csks serve`."""

import sys

from csks_core.cli.main import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
