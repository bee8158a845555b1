"""Whether the history keeps chat completions, and for how long."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from threading import Event

from csks_core.workspace.background import in_background
from csks_core.workspace.home import Home
from storage import questions

LOG_SETTINGS = ("log_api", "log_api_days", "log_api_compare")

_EXPIRY_SECONDS = 600


class ApiLog:
    def __init__(self, home: Home) -> None:
        self._home = home

    def configure(self, on: bool, days: int, compare: bool) -> None:
        """From the next request, and after a restart."""
        changes = dict(zip(LOG_SETTINGS, (on, days, compare), strict=True))
        self._home.settings.changed(**changes).save(*changes)
        self._home.change_settings(**changes)
        self.expire()

    def expire(self) -> None:
        """Marked or not, and also once the log is turned off."""
        oldest = datetime.now(UTC) - timedelta(self._home.settings.log_api_days)
        with self._home.database.writing() as session:
            questions.delete_questions(session, questions.Filter(via="chat", until=oldest))

    def expiring(self) -> AbstractContextManager[None]:
        def expire(stopping: Event) -> None:
            self.expire()
            stopping.wait(_EXPIRY_SECONDS)

        return in_background(expire, "Old chat completions are not deleted for now.")
