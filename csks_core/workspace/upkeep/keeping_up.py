"""Several processes on one home: each takes up the models that another has switched to, from the home's file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from csks_core.settings import saved_settings
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.workspace import Workspace

_ANSWERING, _INDEXING = {"target", "pair"}, {"embedder", "passage_tokens"}
_POLL_SECONDS = 1

log = logging.getLogger(__name__)


@contextmanager
def keeping_up(workspace: Workspace, answers: bool) -> Iterator[None]:
    """A worker that only runs jobs has no models to switch, since each job names its own."""
    home, stopping = workspace.home, Event()

    def keep_up(seen: dict[str, object]) -> None:
        while not stopping.wait(_POLL_SECONDS):
            try:
                before, seen = seen, saved_settings(home.folder)
                present = home.settings.model_dump()
                new = {
                    name: value for name, value in seen.items() if value not in (before.get(name), present.get(name))
                }
                if indexing := {name: new[name] for name in new.keys() & _INDEXING}:
                    home.settings = home.settings.changed(**indexing)
                if answers and (models := {name: str(new[name]) for name in new.keys() & _ANSWERING}):
                    workspace.models.use(models)
            except USER_ERRORS as error:
                log.warning("The home's new settings are not taken up here. %s", error)
                stopping.wait(10)

    Thread(target=keep_up, args=[saved_settings(home.folder)], name="settings", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
