"""The target and pair that answer on a home: loading them, switching them, and telling commands and jobs of them."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from csks_core.answering.request import Request, RequestOptions
from csks_core.errors import CsksError, UnsupportedModelError
from csks_core.evaluation.spot_check import SpotCheck, spot_check
from csks_core.models.backends import check_backend
from csks_core.settings import ModelSettings
from csks_core.steering.pairs import Pair
from csks_core.workspace.answering.profiles import Profiles
from csks_core.workspace.corpus.indexing import Indexer
from csks_core.workspace.encoders import load_embedder, load_reranker
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.server_link import ADDRESS_FILE, ServerLink

if TYPE_CHECKING:
    from csks_core.answering.steerer import Steerer


@dataclass(frozen=True)
class Switch:
    """None keeps the present one."""

    target: str | None = None
    pair: str | None = None


class ModelsInUse:
    def __init__(self, home: Home, indexer: Indexer, profiles: Profiles) -> None:
        check_backend(home.settings.backend)
        self._home, self._indexer, self._profiles = home, indexer, profiles
        self._chosen = home.settings.models(home.settings.model_fields_set)  # those that are not left to a server
        self._steerer: Steerer | None = None
        self._link: ServerLink | None = None
        self._switching = Lock()

    def steerer(self) -> "Steerer":
        from csks_core.answering.steerer import Steerer  # Managing documents does not need its libraries.

        self._steerer = self._steerer or Steerer(self._home.settings)
        return self._steerer

    def load(self) -> None:
        self.load_steerer()
        self.load_encoders()

    def load_steerer(self) -> None:
        """With the system prompt in its prefix cache."""
        self.steerer().preload()
        request = Request.of("?", ["?"], [1], RequestOptions(**self._profiles.current().options()))
        deque(self.steerer().pipeline(request).prefill(), maxlen=0)

    def load_encoders(self) -> None:
        load_embedder(self._home.settings)
        load_reranker(self._home.settings)

    def cautions(self) -> list[str]:
        """What everyone should know of them."""
        steerer = self.steerer()
        mismatch = self._profiles.current().mismatch(steerer.record)
        return [*steerer.cautions(), *mismatch]

    def for_jobs(self) -> ModelSettings:
        """The settings of a new job's models: those that were asked for, and otherwise a running server's."""
        server = self._indexer.server()
        return (server.models if server else self._home.settings.models()) | self._chosen

    def pair_folder(self) -> Path | None:
        """Of the pair that answers, if it is still there."""
        with suppress(CsksError):
            return Pair.named_in(self._home.settings.changed(**self.for_jobs())).folder
        return None

    def server(self) -> ServerLink | None:
        """A running server that would answer as this process is asked to."""
        server = self._indexer.server()
        fits = server and self._chosen.items() <= server.models.items()
        return server if server and fits and self._profiles.own_file in (None, server.profile) else None

    @contextmanager
    def served_at(self, link: ServerLink) -> Iterator[None]:
        """Tell commands that this process serves the home, and with which models."""
        self._link = replace(link, models=self._home.settings.models(), profile=self._profiles.own_file)
        self._link.publish(self._home.folder)
        try:
            yield
        finally:
            (self._home.folder / ADDRESS_FILE).unlink(missing_ok=True)

    def switch(self, switch: Switch) -> Iterator[Progress]:
        """Answer with these from now on, here or in the running server, and after a restart.

        The old ones go on answering until the new ones have answered a question, and stay if they cannot.
        """
        typed = {name: value.strip() for name, value in asdict(switch).items() if value and value.strip()}
        given = self._home.settings.changed(**typed).models(set(typed))
        if server := self._indexer.server():
            yield from server.call("switch", Switch(given.get("target"), given.get("pair")), Progress)
            self._chosen |= given
            return
        settings = self._home.settings.changed(**given)
        yield Progress(f"Loading {settings.target} with the pair {settings.pair}. A first use converts them.", 0)
        self.use(given)
        settings.save("target", "pair")

    def check(self, target: str | None = None) -> Iterator[SpotCheck]:
        """Try a target with the present pair, without switching to it."""
        from csks_core.steering.completer import Completer

        chosen = self.for_jobs() | ({"target": target.strip()} if target and target.strip() else {})
        yield from spot_check(Completer(self._home.settings.changed(**chosen)))

    def use(self, given: ModelSettings) -> None:
        """In this process alone."""
        from csks_core.answering.steerer import Steerer

        with self._switching:
            settings = self._home.settings.changed(**given)
            try:
                (steerer := Steerer(settings)).preload()
                steerer.answer("Who?", ["Ada."], 1, max_new_tokens=2)
            except CsksError:
                raise
            except Exception as error:  # An adapter that does not fit its base fails in each library's own way.
                raise UnsupportedModelError(
                    f"{settings.target} cannot answer with the pair {settings.pair} ({str(error).strip()[:300]}). "
                    "Check that the pair was trained on the base that it names."
                ) from error
            self._home.change_settings(**given)
            self._steerer = steerer
            self._chosen |= given
            if self._link:
                self._link = replace(self._link, models=settings.models())
                self._link.publish(settings.home)
