"""Kills each kind of long work at random moments, with all of its processes, and starts it again as a user would.

Whatever was stored before a kill must still be there, and the end must be that of a run that was left alone.
"""

import argparse
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine

from csks_core.settings import Settings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.batches import FILE_STEP
from csks_core.workspace.corpus.files import find_files
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.workspace import Workspace
from scripts.stress.harness import CSKS, csks, environment, file_texts, finish, print_rows, started, stored_texts, until

FILES, ROWS, OLD_QUESTIONS = 120, 12, 300_000
TRIES = 3  # for each kill, since the work can end first


class Trial:
    """One kind of work, in a home of its own. Its methods yield the faults that they find."""

    def __init__(self, folder: Path, kills: int, rng: random.Random, database_url: str) -> None:
        self.folder, self.home, self.wanted, self.kills = folder, folder / "home", kills, 0
        self._rng, self._database_url = rng, database_url

    def kill(self, begun: Callable[[], object], within: float, *arguments: object, **settings: object) -> Iterator[str]:
        """Up to so many seconds after the work has begun."""
        with started(self.home, log := self.folder / "log", *arguments, **settings) as process:
            until(begun, process, 0.01)
            time.sleep(self._rng.uniform(0, within))
            self.kills += process.poll() is None
            if process.poll():
                yield f"csks {arguments} failed after a kill: {log.read_text(encoding='utf-8')[-500:]}"

    def tries(self, kills: int) -> Iterator[int]:
        """Until there have been so many kills in all."""
        return takewhile(lambda _: self.kills < kills, range(TRIES * kills))

    def kill_job(self, workspace: Workspace, job: int, within: float) -> Iterator[str]:
        seen: list[Any] = []

        def stores_more() -> bool:
            new = workspace.jobs.results(job, "", seen[-1].id if seen else 0)
            seen.extend(new)
            return bool(new)

        while self.kills < self.wanted and workspace.jobs.get(job).active:
            yield from self.kill(stores_more, within, "jobs", "follow", job)
            stores_more()
        csks(self.home, "jobs", "follow", job)
        if workspace.jobs.results(job, "")[: len(seen)] != seen:
            yield "A result that was stored before a kill has changed."

    def ingestion(self) -> Iterator[str]:
        (files := self.folder / "files").mkdir()
        for number in range(FILES):
            rows = "".join(f"P{number}-{row},bay {row}\n" for row in range(ROWS))
            (files / f"{number}.csv").write_text(f"Part,Place\n{rows}", encoding="utf-8")
        workspace = Workspace(Settings.load(home=self.home))
        yield from self.kill_job(
            workspace, job := workspace.batches.start(find_files([files]), Destination(), OWNER), 1.0
        )
        if [document.passages for document in workspace.documents.find(user=OWNER)] != [
            ROWS + 1
        ] * FILES:  # and the whole table
            yield "A document is missing, or is not whole."
        if len(workspace.jobs.results(job, FILE_STEP)) != FILES:
            yield "A file was not reported exactly once."
        if "P77-3" not in csks(self.home, "search", "P77-3", "--mode", "keyword")["passages"][0]["text"]:
            yield "A passage is not found."

    def sync(self) -> Iterator[str]:
        """Files are added, edited, renamed and deleted between the kills."""
        (files := self.folder / "files").mkdir()
        syncing, workspace = ("sync", files, "--source", "stock"), Workspace(Settings.load(home=self.home))

        def stored() -> set[tuple[str, str]]:
            return set(stored_texts(workspace, "stock").items())

        def changed_since(before: set[tuple[str, str]]) -> bool:
            return stored() != before

        def write(path: Path) -> None:
            path.write_text(f"Crate {self._rng.getrandbits(40)} is in bay {path.stem}.", encoding="utf-8")

        for turn in self.tries(self.wanted):
            present, before = sorted(files.iterdir()), stored()
            for number, path in enumerate(self._rng.sample(present, len(present) // 2)):
                (write, Path.unlink, lambda one: one.rename(one.with_stem(f"{one.stem}-moved")))[number % 3](path)
            for number in range(FILES // 3):
                write(files / f"{turn}-{number}.txt")
            yield from self.kill(partial(changed_since, before), 1.0, *syncing)
            if not before & set(file_texts(files).items()) <= stored():
                yield "A document was lost, though its file had not changed."
        csks(self.home, *syncing)
        if stored_texts(workspace, "stock") != file_texts(files):
            yield "The documents differ from the files."
        kept, *others = files.iterdir()
        for path in others:
            path.unlink()
        csks(self.home, *syncing)
        found = csks(self.home, "search", "crate", "--mode", "keyword")["passages"]
        if [passage["text"] for passage in found] != [kept.read_text(encoding="utf-8")]:
            yield "A document outlived its file, or the last one is not found."

    def conversion(self) -> Iterator[str]:
        asking = ("ask", "Who runs Acme?", "--context", "Ada does.", "--max-new-tokens", 12)
        graphs, known = self.folder / "graphs", set[Path]()

        def begun() -> bool:
            new = set(graphs.glob("partial-*/*/weights.bin")) - known
            known.update(new)
            return bool(new)

        for _ in self.tries(self.wanted):
            yield from self.kill(begun, 3.0, *asking, cache=self.folder)
            if not any(graphs.glob("partial-*")):
                shutil.rmtree(graphs)  # It came too late, so there must be more to convert.
        if csks(self.home, *asking, cache=self.folder) != csks(self.home, *asking):
            yield "The answers differ from those of the usual cache."
        if any(graphs.glob("partial-*")):
            yield "A half-made graph is left."

    def evaluation(self) -> Iterator[str]:
        asking = ("eval", "starter", "--methods", "origin,csks", "--alphas=-1,1", "--limit", 16)
        workspace, run = Workspace(Settings.load(home=self.home)), csks(self.home, *asking, "--detach")["run"]
        yield from self.kill_job(workspace, run, 1.5)
        killed, alone = (workspace.evaluations.get(id_).report for id_ in (run, csks(self.home, *asking)["run"]))
        if list(killed.answers()) != list(alone.answers()):
            yield "The answers differ from those of a run that was left alone."

    def audit(self) -> Iterator[str]:
        (files := self.folder / "files").mkdir()
        for number in range(FILES):
            depot, hour = number // 2, 5 + number % 2
            (files / f"{number}.txt").write_text(f"Depot D{depot} closes at {hour} pm on weekdays.", encoding="utf-8")
        homes, workspace = (self.home, self.folder / "alone"), Workspace(Settings.load(home=self.home))
        for home in homes:
            csks(home, "ingest", files)

        def finds_more(before: int) -> bool:
            return len(workspace.findings.of("default", OWNER)) > before

        job = csks(self.home, "audit", "--minutes", 0, "--detach")["job"]
        while self.kills < self.wanted and workspace.jobs.get(job).active:
            begun = partial(finds_more, len(workspace.findings.of("default", OWNER)))
            yield from self.kill(begun, 0.3, "jobs", "follow", job)
        csks(self.home, "jobs", "follow", job)
        csks(homes[1], "audit", "--minutes", 0)
        found = [sorted(sorted(one["quotes"]) for one in csks(home, "findings", "list")["findings"]) for home in homes]
        if not found[0] or found[0] != found[1]:
            yield "There are no findings, or they differ from those of an audit that was left alone."

    def training(self) -> Iterator[str]:
        rows = "".join(f"Who runs depot {number}?,Ada{number}\n" for number in range(20))
        (sheet := self.folder / "sheet.csv").write_text(f"question,answer\n{rows}", encoding="utf-8")
        asking = ("train", sheet, "--only-own", "--steps", 22, "--batch-size", 1, "--name")
        workspace = Workspace(Settings.load(home=self.home))
        yield from self.kill_job(workspace, csks(self.home, *asking, "killed", "--detach")["run"], 6.0)
        csks(self.home, *asking, "alone")
        if workspace.pairs.get("killed").digest() != workspace.pairs.get("alone").digest():
            yield "The weights differ from those of a run that was left alone."

    def migration(self) -> Iterator[str]:
        """Of a database in the first format. With a PostgreSQL database, half of the kills are of the move to it."""
        first, database = _first_format(self.folder / "first.db"), self.home / "csks.db"
        for _ in self.tries(self.wanted // 2 if self._database_url else self.wanted):
            shutil.rmtree(self.home, ignore_errors=True)
            self.home.mkdir()
            shutil.copyfile(first, database)
            yield from self.kill((self.home / "csks.db-wal").exists, 0.15, "sources", "list")
            yield from self._whole()
        if self._database_url:
            while self.kills < self.wanted and not (self.home / "csks.toml").exists():
                yield from self.kill((self.home / "owner.lock").exists, 6.0, "migrate", database_url=self._database_url)
                (self.home / "owner.lock").unlink(missing_ok=True)
            subprocess.run([*CSKS, "migrate"], env=environment(self.home, database_url=self._database_url), check=True)
            yield from self._whole()

    def _whole(self) -> Iterator[str]:
        with closing(Workspace(Settings.load(home=self.home)).home.database) as database, database.reading() as session:
            count = session.connection().exec_driver_sql("SELECT count(*) FROM questions WHERE user_id = 0").scalar()
            if count != OLD_QUESTIONS or database.kind.damage(session):
                yield f"{database.name} has {count} of its {OLD_QUESTIONS} questions, or is damaged."


def _first_format(path: Path) -> Path:
    config = Config()
    config.set_main_option("script_location", "storage:migrations")
    with create_engine(f"sqlite:///{path}").begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany(
            "INSERT INTO questions (asked_at, question, alpha, steered, unsteered, closed_book, folded_text, reply) "
            "VALUES ('2026-01-02 03:04:05', ?, 1, '', '', '', '', '{}')",
            ((f"Question {number}",) for number in range(OLD_QUESTIONS)),
        )
    return path


def main() -> None:
    kinds = ("ingestion", "sync", "conversion", "evaluation", "audit", "training", "migration")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=kinds, nargs="*", default=kinds)
    parser.add_argument("--kills", type=int, default=6, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database, to kill `csks migrate` too")
    arguments, faults, rows = parser.parse_args(), list[str](), []
    for kind in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(
                Path(folder), arguments.kills, random.Random(f"{arguments.seed} {kind}"), arguments.database_url
            )
            found = [f"{kind}: {fault}" for fault in getattr(trial, kind)()]
        if not trial.kills:
            found.append(f"{kind}: It always ended before it could be killed.")
        faults += found
        rows.append([kind, trial.kills, len(found)])
        print(*rows[-1], *found, flush=True)
    print_rows(["Work", "Kills", "Faults"], rows)
    finish(faults)


if __name__ == "__main__":
    main()
