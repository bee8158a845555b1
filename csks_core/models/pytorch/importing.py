"""torch and transformers are imported only once they are needed, which may be in any thread."""

from threading import RLock

# Held for such an import. transformers replaces its own module as it loads, so a second thread would get an empty one.
IMPORTING = RLock()
