"""One home, and all that can be done with it."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from csks_core.answering.request import Request
from csks_core.answering.translating import in_english
from csks_core.errors import EmptyCollectionError, InvalidInputError
from csks_core.settings import Settings
from csks_core.work import finished
from csks_core.workspace.access.accounts import Accounts
from csks_core.workspace.access.keys import Keys
from csks_core.workspace.access.limits import Limits
from csks_core.workspace.access.users import OWNER, User
from csks_core.workspace.answering import asking, retrieving
from csks_core.workspace.answering.history import History, Via
from csks_core.workspace.answering.models_in_use import ModelsInUse
from csks_core.workspace.answering.preparing import Preparer
from csks_core.workspace.answering.profiles import Profiles
from csks_core.workspace.answering.replies import Question, Reply
from csks_core.workspace.auditing.audits import Audits
from csks_core.workspace.auditing.findings import Findings
from csks_core.workspace.corpus.batches import Batches, report
from csks_core.workspace.corpus.documents import Documents
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.indexing import Indexer, IndexRequest
from csks_core.workspace.corpus.ingestion import Destination, Ingestion, Outcome
from csks_core.workspace.corpus.search import Search
from csks_core.workspace.corpus.sources import Sources
from csks_core.workspace.corpus.uploads import Import, PassageSettings, Uploads
from csks_core.workspace.encoders import load_embedder, load_reranker
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.monitoring.api_log import ApiLog
from csks_core.workspace.monitoring.metrics import Metrics
from csks_core.workspace.runs.calibrations import Calibrations
from csks_core.workspace.runs.datasets import Datasets
from csks_core.workspace.runs.evaluations import Evaluations
from csks_core.workspace.runs.pairs import Pairs
from csks_core.workspace.runs.trainings import Trainings
from csks_core.workspace.scheduling.board import Jobs
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.syncing.syncs import Syncs


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings)
        self.indexer = Indexer(self.home)
        self.documents = Documents(self.home, self.indexer)
        self.sources = Sources(self.home)
        self.profiles = Profiles(self.home, self.indexer)
        self.models = ModelsInUse(self.home, self.indexer, self.profiles)
        self._preparer = Preparer(self._prefill)
        self.accounts = Accounts(self.home)
        self.limits = Limits(self.home)
        self.metrics, self.api_log = Metrics(), ApiLog(self.home)
        self.jobs = Jobs(self.home)
        self.batches = Batches(self.home, self.jobs, self.indexer)
        self.uploads = Uploads(self.documents, self.batches, self.jobs)
        self.jobs.supervisor.local.kinds = {
            "upload": self.batches.run,
            "import": self._import,
            "reindex": self._configure,
        }
        self.findings = Findings(self.home)
        self.audits = Audits(self.jobs, self.findings, self.search_of(OWNER))
        self.syncs = Syncs(self.home, self.indexer, self.jobs, self._audit_again)
        self.datasets = Datasets(self.home, self.jobs)
        self.evaluations = Evaluations(self.jobs, self.documents, self.profiles, self.findings)
        self.calibrations = Calibrations(self.home, self.jobs, self.profiles, self.sources, self.search_of(OWNER))
        self.keys = Keys(self.home)
        self.pairs = Pairs(self.home, self.jobs)
        self.trainings = Trainings(self.home, self.jobs, self.datasets, self.pairs)

    @property
    def settings(self) -> Settings:
        return self.home.settings

    def search_of(self, user: User) -> Search:
        return Search(self.home, self.indexer, user)

    def history_of(self, user: User) -> History:
        return History(self.home, user)

    def remove_pair(self, name: str) -> None:
        waiting = [job.models.get("pair", "") for job in self.jobs.find() if job.active]
        saved = Settings.load(home=self.settings.home).pair
        self.pairs.remove(name, [self.models.for_jobs()["pair"], saved, *waiting])

    def ask(self, question: Question, user: User) -> Generator[Reply, None, None]:
        """The reply as it grows. Closing the iterator stops it, and what was written is still logged.

        A running server answers, so that the models are not loaded twice, unless other models were asked for.
        """
        began, question = time.monotonic(), asking.checked(question)
        if server := self.models.server():
            yield from server.call("ask", question, Reply)
            return
        yield Reply(question)
        yield from self.metrics.watch(self._replies(question, user, began, "ask", beside=True), "ask", began)

    def answer(
        self, question: Question, user: User, notes: tuple[str, ...] = (), log: bool = True
    ) -> Generator[Reply, None, None]:
        """The steered answer, for a program, with its `notes` added. It is logged only where the settings say so.

        Its time counts from this call, so that a wait for its turn is a part of it.
        """
        began, logged = time.monotonic(), log and self.settings.log_api
        beside = logged and self.settings.log_api_compare
        replies = self._replies(asking.checked(question), user, began, "chat" if logged else None, beside, notes)
        return self.metrics.watch(replies, "chat", began)

    def check(self, question: Question, answer: str, user: User) -> Generator[Reply, None, None]:
        """Check any model's answer against the question's passages. It loads no target, and nothing is logged."""
        began, question = time.monotonic(), asking.checked(question)
        passages = retrieving.retrieve(question, self.search_of(user))
        yield from asking.check(question, passages, answer, self.settings, began)

    def prepare(self, question: Question, user: User) -> None:
        """Search and read for a question that is still being typed, so that its answer starts sooner.

        It returns at once, and the work gives way to any real question. Nothing is logged, or sent to a remote target.
        """
        self._preparer.submit(question, user)

    def _prefill(self, question: Question, user: User) -> Iterator[object]:
        question = asking.checked(question)
        yield (passages := retrieving.retrieve(question, self.search_of(user)))
        options = asking.under(question, self.profiles.current())
        yield from (
            self.models.steerer().pipeline(Request.of(question.text, passages, [question.alpha], options)).prefill()
        )

    def _in_english(self, question: str) -> str:
        return finished(in_english(self.models.steerer().completer, question))

    def _replies(
        self,
        question: Question,
        user: User,
        began: float,
        logged_as: Via | None,
        beside: bool,
        notes: tuple[str, ...] = (),
    ) -> Generator[Reply, None, None]:
        with self._preparer.paused():
            passages = retrieving.retrieve(question, self.search_of(user), self._in_english)
            written = asking.write(question, passages, self.models.steerer(), self.profiles.current(), began, beside)
            with closing(written):
                replies = (replace(reply, notes=(*reply.notes, *notes)) for reply in written)
                yield from self.history_of(user).logging(replies, logged_as) if logged_as else replies

    def ingest(self, files: Sequence[File], destination: Destination, user: User) -> Iterator[Progress | Outcome]:
        yield from Ingestion(self.home, user).add_files(files, destination)
        yield from self.indexer.update(IndexRequest(self.settings.embedder))

    def import_chroma(self, folder: Path, name: str | None, destination: Destination) -> Iterator[Progress | Outcome]:
        yield from Ingestion(self.home, OWNER).import_chroma(folder, name, destination)
        yield from self.indexer.update(IndexRequest(self.settings.embedder))

    def reindex(self) -> Iterator[Progress]:
        """Bring every document to the present embedder and passage size, and build the indexes from the database."""
        yield from Ingestion(self.home, OWNER).embed_again()
        yield from self.indexer.update(IndexRequest.rebuilding(self.settings))

    def configure_passages(
        self, embedder: str, passage_tokens: int, multilingual: bool | None = None
    ) -> Iterator[Progress]:
        """Save these settings, once they are known to work, and reindex."""
        old = self.settings
        changes: dict[str, object] = {"passage_tokens": passage_tokens}
        changes |= {} if embedder.strip() == old.embedder else {"embedder": embedder.strip()}
        changes |= {} if multilingual is None else {"multilingual": multilingual}
        new = old.changed(**changes)
        yield Progress(f"Loading {new.embedder}", 0)
        longest = load_embedder(new).max_tokens
        if new.passage_tokens != old.passage_tokens and new.passage_tokens > longest:
            raise InvalidInputError(f"{new.embedder} reads {longest} tokens at most. Choose a smaller size.")
        if new.reranker != old.reranker:
            yield Progress(f"Loading {new.reranker}", 0)
            load_reranker(new)
        new.save("embedder", *changes)
        self.home.change_settings(**changes)
        yield from self.reindex()

    def _audit_again(self, collection: str) -> None:
        with suppress(EmptyCollectionError):
            self.audits.start(collection, 0, self.models.for_jobs())

    def _import(self, task: Task) -> None:
        wanted = self.jobs.spec(task.job.id, Import)
        report(task, self.import_chroma(wanted.folder, wanted.name, wanted.destination))

    def _configure(self, task: Task) -> None:
        wanted = self.jobs.spec(task.job.id, PassageSettings)
        report(task, self.configure_passages(wanted.embedder, wanted.passage_tokens, wanted.multilingual))
