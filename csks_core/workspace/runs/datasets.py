"""A home's data sets for evaluation: the shipped one, and those that were uploaded, fetched or built."""

import io
import json
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeAlias

from csks_core.answering.request import check_count
from csks_core.atomic import replacing
from csks_core.errors import BadDataError, InvalidInputError, NameTakenError, NotFoundError
from csks_core.evaluation.building.services import check_generator
from csks_core.evaluation.datasets import SHIPPED, Dataset, from_sheets, joined, shipped
from csks_core.evaluation.items import Item, sample
from csks_core.evaluation.public import PUBLIC_SETS, PublicSet
from csks_core.servers import check_address
from csks_core.settings import ModelSettings
from csks_core.workspace.answering.history import NO_ANSWER, Entry
from csks_core.workspace.corpus.files import File, find_files, folder_stamp, is_hidden
from csks_core.workspace.home import Home
from csks_core.workspace.names import dataset_name, numbered
from csks_core.workspace.scheduling.board import Job, Jobs
from retrieval.errors import UnreadableFileError
from retrieval.readers import load_bytes
from retrieval.readers.records import RECORD_READERS, read_records

STARTER = "starter"
DATA_TYPES = tuple(RECORD_READERS)
NAME_STEP = "name"

IfTaken: TypeAlias = Literal["replace", "refuse", "rename"]

_LOCK = "datasets"


@dataclass(frozen=True)
class _Named:
    """What the specs of a build and a download share."""

    name: str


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

    def stamp(self) -> object:
        return folder_stamp(self.folder, "*")

    def open(self, name: str) -> Dataset:
        """One of `names`, whose suffix may be left off where that leaves no doubt."""
        found = self.named(name)
        return shipped(STARTER) if found == STARTER else self.read(self.folder / found)

    def find(self, path_or_name: str) -> Dataset:
        path = Path(path_or_name).expanduser()
        return self.read(path) if path.exists() else self.open(path_or_name)

    def read(self, path: Path) -> Dataset:
        """A file, or all of a folder's files as one set."""
        files = [file for file in find_files([path]) if not file.in_folder or file.path.suffix.lower() in DATA_TYPES]
        return joined(path.resolve().name, [self._parse(file.path.name, file.path) for file in files])

    def add(self, name: str, content: Path | bytes, if_taken: IfTaken = "replace") -> Dataset:
        """Keep a file under this name, once it is known to be readable."""
        dataset = self._parse(dataset_name(name), content)
        with self._naming(dataset.name, if_taken) as name:
            self._write(name, content if isinstance(content, bytes) else content.read_bytes())
        return dataset if name == dataset.name else self.open(name)

    def add_files(self, files: Sequence[File], if_taken: IfTaken = "replace") -> Dataset:
        """Several files, such as MMLU's tasks, make one set."""
        if len(files) == 1:
            return self.add(files[0].name, files[0].path, if_taken)
        if len(names := {dataset_name(file.name): file.path for file in files}) != len(files) or not files:
            raise InvalidInputError("Give one or more files, each with a name of its own.")
        whole = f"{Path(min(names)).stem} and {len(files) - 1} more"
        with self._naming(whole, if_taken) as name, self.making(name) as draft:
            for own, path in names.items():
                shutil.copyfile(path, draft / own)
        return self.open(name)

    def add_built(self, name: str, records: Sequence[Mapping[str, object]]) -> str:
        """In place of what the same build wrote before it was stopped, but of nothing else. Returns the set's name."""
        passages = [record["false_passage"] for record in records]

        def replaceable(name: str) -> bool:
            try:
                rows = map(json.loads, (self.folder / name).read_bytes().splitlines())
                return all(row["false_passage"] in passages for row in rows)
            except (OSError, ValueError, KeyError, TypeError) as error:
                return isinstance(error, FileNotFoundError)

        with self._home.database.lock(_LOCK):
            self._write(name := next(filter(replaceable, _numbered(name))), _json_lines(records))
        return name

    def remove(self, name: str) -> None:
        """Runs hold their own questions, so they lose nothing."""
        if (name := self.named(name)) == STARTER:
            raise InvalidInputError("The starter set ships with CSKS, and cannot be deleted.")
        with self._naming(name, "replace"):
            path = self.folder / name
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def export(self, name: str) -> tuple[str, bytes]:
        """A file's name and content: the set as it was given, or a zip if it is several files."""
        name = self.named(name)
        path = SHIPPED / f"{STARTER}.csv" if name == STARTER else self.folder / name
        if path.is_file():
            return path.name, path.read_bytes()
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in find_files([path]):
                archive.write(file.path, file.name)
        return f"{name}.zip", content.getvalue()

    def add_marked(self, marked: Iterable[Entry]) -> Dataset:
        """A set of the marked entries that give a right answer, each with the passages that it was answered from.

        Of several marks on one question with the same passages, the first given counts.
        """
        rows: dict[tuple[str, ...], dict[str, object]] = {}
        for entry in (entry for entry in marked if entry.right_answers() or entry.unanswerable):
            question, used = entry.reply.question.text, [hit for hit in entry.reply.used() if not hit.removed]
            earlier = [text for turn in entry.reply.question.history for text in turn]
            passages, source = [hit.text for hit in used], max(used, key=lambda hit: hit.trust).source if used else ""
            row: dict[str, object] = {"question": question, "answer": entry.right_answers() or NO_ANSWER}
            row |= {"passage": passages, "source": source} | ({"history": earlier} if earlier else {})
            rows.setdefault((*earlier, question, *passages), row)
        if not rows:
            raise InvalidInputError("No mark gives a right answer. Mark the better answer, or type the right one.")
        return self.add_records(f"marked {datetime.now():%Y-%m-%d %H.%M.%S}.jsonl", rows.values())

    def add_records(self, name: str, records: Iterable[Mapping[str, object]]) -> Dataset:
        """It takes a number after its name if that is taken."""
        return self.add(name, _json_lines(records), "rename")

    def records(self, name: str) -> list[dict[str, Any]]:
        """Of a set of JSON Lines."""
        name, content = self.export(name)
        return [row for rows in read_records(name, content).values() for _, row in rows if isinstance(row, dict)]

    def strike(self, name: str, question: str) -> None:
        """Take a question out of a set of JSON Lines."""
        with self._naming(self.named(name), "replace") as name:
            if not (kept := [row for row in self.records(name) if row.get("question") != question]):
                raise InvalidInputError(f"That would leave {name} with no question. Delete the set instead.")
            self._write(name, _json_lines(kept))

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
        with self._naming(name, "replace"):
            return self._jobs.submit("fetch", f"Fetch {name}", Fetch(name, PUBLIC_SETS[name]))

    def build(self, questions: Dataset, build: Build, models: ModelSettings, limit: int | None = None) -> int:
        """Queue the building of a conflict set from a seeded sample of the questions."""
        name = f"{dataset_name(build.name).removesuffix('.jsonl')}.jsonl"
        if name == f"{STARTER}.jsonl":
            raise NameTakenError(f"There is already a data set named '{STARTER}'. Choose another name.")
        if any(item.needs_options for item in questions.items):
            raise InvalidInputError(f"The questions of {questions.name} refer to their options. Choose open questions.")
        for number, what in ((build.items, "number of items"), (limit, "number of questions")):
            if number is not None:
                check_count(number, what)
        check_address(build.counts_url)
        check_generator(build.writer_url, build.writer_model)
        spec = replace(build, name=name, questions=tuple(sample(questions.items, limit, build.seed)))
        with self._naming(name, "refuse"):
            return self._jobs.submit("build", f"Build {name} from {questions.name}", spec, models)

    def jobs(self) -> list[Job]:
        """The builds and downloads, the newest first."""
        return sorted((job for kind in ("build", "fetch") for job in self._jobs.find(kind)), key=lambda job: -job.id)

    def made_by(self, job_id: int) -> str:
        """The name of a build's or a download's set."""
        renamed = self._jobs.results(job_id, NAME_STEP)
        return str(renamed[0].value) if renamed else self._jobs.spec(job_id, _Named).name

    def named(self, name: str) -> str:
        """The one of `names` that is meant."""
        names, wanted = self.names(), name.strip().casefold()
        fitting = [one for one in names if one == name] or [
            one for one in names if wanted in (one.casefold(), Path(one).stem.casefold())
        ]
        if len(fitting) == 1:
            return fitting[0]
        if not wanted:
            raise InvalidInputError("No questions are chosen. Upload a file of them, or choose one from the list.")
        if wanted in PUBLIC_SETS and not fitting:
            raise NotFoundError(
                f"{wanted} has not been downloaded. Fetch it first.", command=f"`csks datasets fetch {wanted}` does."
            )
        raise NotFoundError(f"'{name}' is no file, and does not name one data set. Choose from: {', '.join(names)}.")

    @contextmanager
    def _naming(self, name: str, if_taken: IfTaken) -> Iterator[str]:
        """The name to write a set under, which nothing else takes meanwhile. One that a job will write is never free.

        Names that differ only in case are one name, as they are on some file systems.
        """
        with self._home.database.lock(_LOCK):
            present = {one.casefold(): one for one in self.names()}
            coming = {self.made_by(job.id).casefold(): job for job in self.jobs() if job.active}
            if if_taken == "rename":
                name = next(one for one in _numbered(name) if one.casefold() not in {*present, *coming})
            if job := coming.get(name.casefold()):
                raise InvalidInputError(f"Job {job.id} is making a data set named '{name}'. Wait for it, or cancel it.")
            if if_taken == "refuse" and name.casefold() in present:
                raise NameTakenError(f"There is already a data set named '{present[name.casefold()]}'.")
            yield present.get(name.casefold(), name)

    def _write(self, name: str, content: bytes) -> None:
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / name) as file:
            file.write(content)

    def _parse(self, name: str, content: Path | bytes) -> Dataset:
        try:
            limit = self._home.settings.max_file_mb * 1_000_000
            data = content if isinstance(content, bytes) else load_bytes(content, limit)
            return from_sheets(name, read_records(name, data))
        except UnreadableFileError as error:
            raise BadDataError(f"{name}: {error}") from error


def _numbered(name: str) -> Iterator[str]:
    return numbered(name, Path(name).suffix if Path(name).suffix.lower() in DATA_TYPES else "")


def _json_lines(rows: Iterable[Mapping[str, object]]) -> bytes:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()
