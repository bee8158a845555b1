"""The reader and the judge that the settings name. Each loads once in a process, when a check first needs it."""

from collections.abc import Callable
from functools import lru_cache
from threading import Lock
from typing import Any, Generic, TypeVar

from csks_core.errors import CsksError
from csks_core.settings import Settings
from csks_core.verifying.extractor import Extractor
from csks_core.verifying.judge import Judge
from csks_core.verifying.units import units

T = TypeVar("T")

_loading = Lock()
_extractor, _judge = lru_cache(maxsize=1)(Extractor), lru_cache(maxsize=1)(Judge)


class Lazy(Generic[T]):
    def __init__(self, load: Callable[..., T], name: str, *arguments: Any) -> None:
        self._load, self._name, self._arguments = load, name.strip(), arguments
        self._failure = ""

    def load(self) -> T | None:
        """None where it is turned off."""
        with _loading:
            return None if self._name.lower() in ("", "none") else self._load(self._name, *self._arguments)

    def failure(self) -> str:
        """Why it does not load, if it does not."""
        try:
            if not self._failure:
                self.load()
        except CsksError as error:
            self._failure = str(error)
        return self._failure


class CheckModels:
    def __init__(self, settings: Settings) -> None:
        self.reader = Lazy(_extractor, settings.reader, settings.cache, settings.threads)
        self.judge = Lazy(_judge, settings.judge, settings.cache, settings.threads)
        self.multilingual = settings.judge_multilingual

    def preload(self) -> None:
        """What nearly every answer needs. One goes on without the judge, and then says why."""
        self.judge.failure()
        units("m")
