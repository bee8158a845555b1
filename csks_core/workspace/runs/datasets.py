"""A home's data sets for evaluation: the shipped one, and those that were uploaded, fetched or built."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from csks_core.atomic import replacing
from csks_core.errors import BadDataError, InvalidInputError, NotFoundError
from csks_core.evaluation.building.services import check_generator
from csks_core.evaluation.datasets import Dataset, from_sheets, joined, shipped
from csks_core.evaluation.items import Item, sample
from csks_core.evaluation.public import PUBLIC_SETS, PublicSet
from csks_core.servers import check_address
from csks_core.settings import ModelSettings
from csks_core.steering.request import check_count
from csks_core.workspace.answering.history import NO_ANSWER, Entry
from csks_core.workspace.corpus.files import File, find_files, is_hidden
from csks_core.workspace.home import Home
from csks_core.workspace.names import dataset_name
from csks_core.workspace.scheduling.board import Jobs
from retrieval.errors import UnreadableFileError
from retrieval.readers import load_bytes
from retrieval.readers.records import RECORD_READERS, read_records

STARTER = "starter"
DATA_TYPES = tuple(RECORD_READERS)


@dataclass(frozen=True)
class Fetch:
    name: str
    public: PublicSet


@dataclass(frozen=True)
class Build:
    """Jobs store these: a new field needs a default."""

    name: str
    items: int | None = None  # to stop at
    seed: int = 0
    writer_url: str = ""  # of an OpenAI-compatible server; without one the target writes
    writer_model: str = ""
    counts_url: str = ""  # of Infini-gram; without one the data's own counts rank popularity
    questions: tuple[Item, ...] = ()


class Datasets:
    def __init__(self, home: Home, jobs: Jobs) -> None:
        self._home, self._jobs = home, jobs
        self.folder = home.folder / "datasets"

    def names(self) -> list[str]:
        return [STARTER, *sorted(path.name for path in self.folder.glob("*") if not is_hidden(path.name))]

    def open(self, name: str) -> Dataset:
        """One of `names`, whose suffix may be left off where that leaves no doubt."""
        found = self._named(name)
        return shipped(STARTER) if found == STARTER else self.read(self.folder / found)

    def find(self, path_or_name: str) -> Dataset:
        path = Path(path_or_name).expanduser()
        return self.read(path) if path.exists() else self.open(path_or_name)

    def read(self, path: Path) -> Dataset:
        """A file, or all of a folder's files as one set."""
        files = [file for file in find_files([path]) if not file.in_folder or file.path.suffix.lower() in DATA_TYPES]
        return joined(path.resolve().name, [self._parse(file.path.name, file.path) for file in files])

    def add(self, name: str, content: Path | bytes) -> Dataset:
        """Keep a file under this name, in place of any other, once it is known to be readable."""
        name = dataset_name(name)
        dataset = self._parse(name, content)
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / name) as file:
            file.write(content if isinstance(content, bytes) else content.read_bytes())
        return dataset

    def add_files(self, files: Sequence[File]) -> Dataset:
        """Several files, such as MMLU's tasks, make one set."""
        if len(files) == 1:
            return self.add(files[0].name, files[0].path)
        if len(names := {dataset_name(file.name): file.path for file in files}) != len(files) or not files:
            raise InvalidInputError("Give one or more files, each with a name of its own.")
        name = f"{Path(min(names)).stem} and {len(files) - 1} more"
        with self.making(name) as draft:
            for own, path in names.items():
                shutil.copyfile(path, draft / own)
        return self.open(name)

    def add_marked(self, marked: Iterable[Entry]) -> Dataset:
        """A set of the marked entries that give a right answer, each with the passages that it was answered from.

        Of several marks on one question with the same passages, the first given counts.
        """
        rows: dict[tuple[str, ...], dict[str, object]] = {}
        for entry in (entry for entry in marked if entry.right_answers() or entry.unanswerable):
            question, used = entry.reply.question.text, entry.reply.used()
            passages, source = [hit.text for hit in used], max(used, key=lambda hit: hit.trust).source if used else ""
            row: dict[str, object] = {"question": question, "answer": entry.right_answers() or NO_ANSWER}
            rows.setdefault((question, *passages), row | {"passage": passages, "source": source})
        if not rows:
            raise InvalidInputError("No mark gives a right answer. Mark the better answer, or type the right one.")
        lines = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows.values())
        return self.add(f"marked {datetime.now():%Y-%m-%d %H.%M.%S}.jsonl", lines.encode())

    @contextmanager
    def making(self, name: str) -> Iterator[Path]:
        """A folder to fill, which becomes the set of this name once it is known to be readable."""
        draft = self.folder / f".{name}"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            yield draft
            self.read(draft)
            shutil.rmtree(self.folder / name, ignore_errors=True)
            draft.rename(self.folder / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def fetch(self, name: str) -> int:
        """Queue the download of a public set."""
        if (name := name.strip().lower()) not in PUBLIC_SETS:
            raise NotFoundError(f"There is no public set named '{name}'. Choose one of: {', '.join(PUBLIC_SETS)}.")
        return self._jobs.submit("fetch", f"Fetch {name}", Fetch(name, PUBLIC_SETS[name]))

    def build(self, questions: Dataset, build: Build, models: ModelSettings, limit: int | None = None) -> int:
        """Queue the building of a conflict set from a seeded sample of the questions."""
        name = f"{dataset_name(build.name).removesuffix('.jsonl')}.jsonl"
        if (self.folder / name).exists() or name == f"{STARTER}.jsonl":
            raise InvalidInputError(f"There is already a data set named '{build.name}'. Choose another name.")
        if any(item.needs_options for item in questions.items):
            raise InvalidInputError(f"The questions of {questions.name} refer to their options. Choose open questions.")
        for count, what in ((build.items, "number of items"), (limit, "number of questions")):
            if count is not None:
                check_count(count, what)
        check_address(build.counts_url)
        check_generator(build.writer_url, build.writer_model)
        spec = replace(build, name=name, questions=tuple(sample(questions.items, limit, build.seed)))
        return self._jobs.submit("build", f"Build {name} from {questions.name}", spec, models)

    def _named(self, name: str) -> str:
        names, wanted = self.names(), name.strip().casefold()
        fitting = [one for one in names if one == name] or [
            one for one in names if wanted in (one.casefold(), Path(one).stem.casefold())
        ]
        if len(fitting) == 1:
            return fitting[0]
        if not wanted:
            raise InvalidInputError("No questions are chosen. Upload a file of them, or choose one from the list.")
        if wanted in PUBLIC_SETS and not fitting:
            raise NotFoundError(f"{wanted} has not been downloaded. Run `csks datasets fetch {wanted}`.")
        raise NotFoundError(f"'{name}' is no file, and does not name one data set. Choose from: {', '.join(names)}.")

    def _parse(self, name: str, content: Path | bytes) -> Dataset:
        try:
            limit = self._home.settings.max_file_mb * 1_000_000
            data = content if isinstance(content, bytes) else load_bytes(content, limit)
            return from_sheets(name, read_records(name, data))
        except UnreadableFileError as error:
            raise BadDataError(f"{name}: {error}") from error
