"""What a user does: ask, search, manage documents and look back. The UI and the CLI are thin over these calls."""

from csks_core.errors import CsksError
from retrieval.errors import RetrievalError
from storage.errors import StorageError

# Errors whose messages are for the user. The system's own name a full disk or a folder that cannot be written.
USER_ERRORS = (CsksError, RetrievalError, StorageError, OSError)
