"""One home, and all that can be done with it."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from csks_core.errors import CsksError, ForbiddenError, InvalidInputError, UnsupportedModelError
from csks_core.settings import Settings
from csks_core.steering.pairs import Pair
from csks_core.workspace import asking
from csks_core.workspace.accounts import OWNER, Accounts, User
from csks_core.workspace.batches import Batches
from csks_core.workspace.calibrations import Calibrations
from csks_core.workspace.datasets import Datasets
from csks_core.workspace.documents import Documents
from csks_core.workspace.evaluations import Evaluations
from csks_core.workspace.files import File
from csks_core.workspace.history import History
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.indexing import Indexer, IndexRequest
from csks_core.workspace.ingestion import Destination, Ingestion, Outcome
from csks_core.workspace.jobs.board import Jobs
from csks_core.workspace.keys import Keys
from csks_core.workspace.pairs import Pairs
from csks_core.workspace.profiles import Profiles
from csks_core.workspace.replies import Question, Reply
from csks_core.workspace.search import Search
from csks_core.workspace.server_link import ADDRESS_FILE, ServerLink
from csks_core.workspace.sources import Sources
from csks_core.workspace.trainings import Trainings
from retrieval.encoders import load_embedder, load_reranker

if TYPE_CHECKING:
    from csks_core.steering.steerer import Steerer


@dataclass(frozen=True)
class Switch:
    """None keeps the present one."""

    target: str | None = None
    pair: str | None = None


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings)
        self.indexer = Indexer(self.home)
        self.search = Search(self.home, self.indexer)
        self.documents = Documents(self.home, self.indexer)
        self.sources = Sources(self.home)
        self.profiles = Profiles(self.home, self.indexer)
        self.history = History(self.home)
        self._ingestion = Ingestion(self.home)
        self.accounts = Accounts(self.home)
        self.jobs = Jobs(self.home)
        self.batches = Batches(self.home, self.jobs, self._ingestion)
        self.datasets = Datasets(self.home, self.jobs)
        self.evaluations = Evaluations(self.jobs, self.documents)
        self.calibrations = Calibrations(self.home, self.jobs, self.profiles, self.sources, self.search)
        self.keys = Keys(self.home)
        self.pairs = Pairs(self.home)
        self.trainings = Trainings(self.home, self.jobs, self.datasets, self.pairs)
        self._chosen_models = settings.models(settings.model_fields_set)
        self._steerer: Steerer | None = None
        self._link: ServerLink | None = None
        self._switching = Lock()

    @property
    def settings(self) -> Settings:
        return self.home.settings

    def steerer(self) -> "Steerer":
        from csks_core.steering.steerer import Steerer  # loads torch, which managing documents does not need

        self._steerer = self._steerer or Steerer(self.settings)
        return self._steerer

    def load_models(self) -> None:
        self.steerer()
        load_embedder(self.settings.embedder)
        load_reranker(self.settings.reranker)

    def cautions(self) -> list[str]:
        """What everyone should know of the models that answer."""
        steerer = self.steerer()
        return [
            *(steerer.remote.cautions() if steerer.remote else ()),
            *self.profiles.current().mismatch(steerer.record),
        ]

    @contextmanager
    def reached_by(self, link: ServerLink) -> Iterator[None]:
        """Tell commands that this workspace is served, and with which models."""
        self._link = replace(link, models=self.settings.models(), profile=self._own_profile())
        self._link.publish(self.home.folder)
        try:
            yield
        finally:
            (self.home.folder / ADDRESS_FILE).unlink(missing_ok=True)

    def switch_models(self, switch: Switch) -> Iterator[Progress]:
        """Answer with these from now on, here or in the running server, and after a restart.

        The old ones go on answering until the new ones have answered a question, and stay if they cannot.
        """
        given = {name: value.strip() for name, value in asdict(switch).items() if value and value.strip()}
        switch = Switch(**self.settings.changed(**given).models(set(given)))
        if server := self.indexer.server():
            yield from server.call("switch", switch, Progress)
            return
        given = {name: value for name, value in asdict(switch).items() if value}
        settings = self.settings.changed(**given)
        yield Progress(f"Loading {settings.target} with the pair {settings.pair}. A first use converts them.", 0)
        self.use_models(given).save("target", "pair")

    def use_models(self, given: dict[str, str]) -> Settings:
        """In this process alone."""
        from csks_core.steering.steerer import Steerer

        with self._switching:
            settings = self.settings.changed(**given)
            try:
                steerer = Steerer(settings)
                if not (steerer.remote and steerer.remote.letters_only):
                    steerer.answer("Who?", ["Ada."], 1, max_new_tokens=2)
            except CsksError:
                raise
            except Exception as error:  # An adapter that does not fit its base fails in each library's own way.
                raise UnsupportedModelError(
                    f"{settings.target} cannot answer with the pair {settings.pair} ({str(error).strip()[:300]}). "
                    "Check that the pair was trained on the base that it names."
                ) from error
            self.home.settings, self._steerer = settings, steerer
            self._chosen_models |= given
            if self._link:
                self._link = replace(self._link, models=settings.models())
                self._link.publish(settings.home)
        return settings

    def active_pair(self) -> Path | None:
        """The folder of the pair that answers, if it is still there."""
        with suppress(CsksError):
            return Pair.named_in(self.settings.changed(**self.job_models())).folder
        return None

    def remove_pair(self, name: str) -> None:
        waiting = [job.models.get("pair", "") for job in self.jobs.find() if job.active]
        saved = Settings.load(home=self.settings.home).pair
        self.pairs.remove(name, [self.job_models()["pair"], saved, *waiting])

    def job_models(self) -> dict[str, Any]:
        """The models for a new job: those that were asked for, and otherwise a running server's."""
        server = self.indexer.server()
        return (server.models if server else self.settings.models()) | self._chosen_models

    def ask(self, question: Question, user: User = OWNER) -> Generator[Reply, None, None]:
        """The reply as it grows. Closing the iterator stops it, and what was written is still logged.

        A running server answers, so that the models are not loaded twice, unless other models were asked for.
        """
        began, question = time.monotonic(), asking.checked(question)
        server = self.indexer.server()
        if (
            server
            and self._chosen_models.items() <= server.models.items()
            and self._own_profile() in (None, server.profile)
        ):
            yield from server.call("ask", question, Reply)
            return
        reply = Reply(question)
        yield reply
        try:
            hits = asking.gather(question, self.search)
            for reply in asking.write(question, hits, self.steerer(), self.profiles.current(), began):
                if reply.status == "finished":
                    self.history.of(user).log(reply)
                yield reply
        finally:
            if reply.status == "writing" and reply.steered.text:
                self.history.of(user).log(replace(reply, status="stopped"))

    def answer(self, question: Question) -> Generator[Reply, None, None]:
        """The steered answer alone, for a program. It is not logged."""
        began, question = time.monotonic(), asking.checked(question)
        hits = asking.gather(question, self.search)
        yield from asking.write(question, hits, self.steerer(), self.profiles.current(), began, beside=False)

    def ingest(
        self, files: Sequence[File], destination: Destination, user: User = OWNER
    ) -> Iterator[Progress | Outcome]:
        user.require_source(destination.source)
        if destination.trust is not None and not user.admin:
            raise ForbiddenError("Only an admin can set trust.")
        yield from self._ingestion.add_files(files, destination)
        yield from self.indexer.update(IndexRequest(self.settings.embedder))

    def import_chroma(self, folder: Path, name: str | None, destination: Destination) -> Iterator[Progress | Outcome]:
        yield from self._ingestion.import_chroma(folder, name, destination)
        yield from self.indexer.update(IndexRequest(self.settings.embedder))

    def reindex(self) -> Iterator[Progress]:
        """Bring every document to the present embedder and passage size, and build the indexes from the database."""
        yield from self._ingestion.embed_again()
        yield from self.indexer.update(IndexRequest(self.settings.embedder, rebuild=True))

    def configure_passages(self, embedder: str, passage_tokens: Any) -> Iterator[Progress]:
        """Save these two settings, once they are known to work, and reindex."""
        settings = self.settings.changed(embedder=embedder.strip(), passage_tokens=passage_tokens)
        yield Progress(f"Loading {settings.embedder}", 0)
        if settings.passage_tokens > (longest := load_embedder(settings.embedder).max_tokens):
            raise InvalidInputError(f"{settings.embedder} reads {longest} tokens at most. Choose a smaller size.")
        settings.save("embedder", "passage_tokens")
        self.home.settings = settings
        yield from self.reindex()

    def _own_profile(self) -> dict[str, Any] | None:
        return self.profiles.own_file.model_dump(mode="json") if self.profiles.own_file else None
