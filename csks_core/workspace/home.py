"""A home folder: its settings and its database, and the small types that the workspace shares."""

from dataclasses import dataclass
from threading import Lock

from csks_core.errors import StaleIndexError
from csks_core.settings import Settings
from storage.database import Database
from storage.documents import other_embedder

DATABASE_FILE = "csks.db"


@dataclass(frozen=True)
class Progress:
    """Long work yields these, and is cancelled by no longer iterating it."""

    label: str
    share: float


class Home:
    """The one owner of this process's settings. Read them from here each time, since they can change."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._changing = settings, Lock()
        self.folder = settings.home
        self.incoming = self.folder / "incoming"  # where uploads wait; a server clears it as it starts
        self.database = Database(self.folder / DATABASE_FILE, settings.database_url)

    @property
    def settings(self) -> Settings:
        return self._settings

    def change_settings(self, **changes: object) -> None:
        """In this process alone. Only the named ones change, so two changes at once do not undo each other."""
        with self._changing:
            self._settings = self._settings.changed(**changes)

    def stale_embedder(self) -> str | None:
        with self.database.reading() as session:
            return other_embedder(session, self.settings.embedder)

    def require_same_embedder(self) -> None:
        if stale := self.stale_embedder():
            raise StaleIndexError(
                f"The embedder is now {self.settings.embedder}, but documents were embedded with {stale}. An "
                "admin can press Save and reindex under Documents, or set the embedder back.",
                command="In a terminal, run `csks reindex`.",
            )
