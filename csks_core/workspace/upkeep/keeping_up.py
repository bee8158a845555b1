"""Several processes on one home: each takes up the models and settings that another has saved, from the home's file."""

from contextlib import AbstractContextManager
from threading import Event

from csks_core.settings import saved_settings
from csks_core.workspace.background import in_background
from csks_core.workspace.monitoring.api_log import LOG_SETTINGS
from csks_core.workspace.workspace import Workspace

_ANSWERING, _INDEXING = {"target", "pair"}, {"multilingual", "embedder", "passage_tokens"}
_POLL_SECONDS = 1


def keeping_up(workspace: Workspace, answers: bool) -> AbstractContextManager[None]:
    """A worker that only runs jobs has no models to switch, since each job names its own."""
    home, seen = workspace.home, saved_settings(workspace.home.folder)

    def keep_up(stopping: Event) -> None:
        nonlocal seen
        before, seen, present = seen, saved_settings(home.folder), home.settings.model_dump()
        new = {name: value for name, value in seen.items() if value not in (before.get(name), present.get(name))}
        if plain := {name: new[name] for name in new.keys() & {*_INDEXING, *LOG_SETTINGS}}:
            home.change_settings(**plain)
        if answers and (names := new.keys() & _ANSWERING):
            workspace.models.use(home.settings.changed(**{name: new[name] for name in names}).models(names))
        stopping.wait(_POLL_SECONDS)

    return in_background(keep_up, "The home's new settings are not taken up here.", wait=False)  # A load takes minutes.
