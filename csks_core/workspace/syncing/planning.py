"""Compares a folder with its documents, and says what must change. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, TypeAlias, get_args

from csks_core.errors import InvalidInputError
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.ingestion import Outcome
from csks_core.workspace.syncing.edits import Edits
from csks_core.workspace.syncing.scanning import Found, Scan, inode
from storage.documents import Document
from storage.syncs import Sync, SyncedFile

Status: TypeAlias = Literal["added", "replaced", "moved", "removed", "unchanged", "kept", "skipped", "failed"]

_KEPT = "Its file has gone, but the sync did not add it. Delete it yourself, or adopt the folder."


@dataclass(frozen=True)
class Change(Outcome):
    status: Status  # type: ignore[assignment]
    moved_from: str | None = None

    @property
    def made(self) -> bool:
        return self.status in ("added", "replaced", "moved", "removed")

    def summary(self) -> str:
        return f"From {self.moved_from}. {super().summary()}" if self.moved_from else super().summary()


@dataclass(frozen=True)
class SyncPlan:
    moves: dict[str, Document]  # by the new name
    deletions: list[Document]  # those that are removed, and those that a move takes the place of
    documents: dict[str, Document]  # by name, once those are done
    files: dict[str, SyncedFile]  # what is then known of each file
    settled: list[Change]  # all that needs no file to be read
    to_read: list[tuple[Found, Change]]  # each with what should come of it


def make_plan(
    found: Scan,
    known: Mapping[str, SyncedFile],
    documents: Mapping[str, Document],
    up_to_date: Callable[[Document], bool],
    retry: bool,
    edits: Edits,
) -> SyncPlan:
    """`documents` are all those whose names are in the folder, whoever added them."""
    own = {d.id for d in documents.values() if d.name in known and d.digest in known[d.name].added}
    moves = _moves(found, known, documents, own)
    moved = {document.id for document in moves.values()}
    gone = [d for name, d in documents.items() if found.lacks(name) and d.id in own - moved]
    moves |= edits.moves(gone, {n: f for n, f in found.files.items() if n not in documents and n not in moves}, known)
    moved = {document.id for document in moves.values()}
    staying = {name: d for name, d in documents.items() if d.id not in moved}
    deletions = [d for name, d in staying.items() if name in moves or (d.id in own and found.lacks(name))]
    deleted = {document.id for document in deletions}
    after = {name: d for name, d in staying.items() if d.id not in deleted} | moves

    settled = [Change(d.name, "removed", d.passages) for d in deletions if d.name not in moves]
    settled += [Change(name, "kept", warnings=(_KEPT,)) for name in after if found.lacks(name)]
    settled += [Change(name, "failed", error=error) for name, error in found.unreadable.items()]
    settled += [Change(name, "skipped", warnings=(reason,)) for name, reason in found.skipped.items()]
    files = {name: SyncedFile(name, added=(d.digest,)) for name, d in after.items() if d.id in own}
    to_read = []
    for name, one in found.files.items():
        document, last = after.get(name), known.get(name)
        origin = moves[name].name if name in moves else None
        file = replace(files.get(name, SyncedFile(name)), stamp=one.stamp, digest=one.digest)
        if document and document.digest == one.digest and up_to_date(document) and read_alike(document.name, name):
            status: Status = "moved" if origin else "unchanged"
            settled.append(Change(name, status, document.passages, None, document.warnings, origin))
        elif last and last.error and last.digest == one.digest and not (retry or origin):
            file = replace(file, error=last.error)
            settled.append(Change(name, "failed", error=last.error))
        else:
            status = "moved" if origin else "replaced" if document else "added"
            to_read.append((one, Change(name, status, moved_from=origin)))
        files[name] = file
    return SyncPlan(moves, deletions, after, files, settled, to_read)


def require_safe(sync: Sync, found: Scan, plan: SyncPlan) -> None:
    """A drive that is not mounted looks like a folder whose files were all deleted."""
    names = [change.name for change in plan.settled if change.status == "removed"]
    lost = [mount for mount in sync.mounts if mount not in found.mounts and any(n.startswith(mount) for n in names)]
    if lost or (names and not found.files):
        inner = lost[0].removeprefix(sync.prefix).rstrip("/") if lost else ""
        raise InvalidInputError(
            f"The folder {sync.folder}{inner} {'is no longer mounted' if lost else 'has no files to read'}, so nothing "
            f"was changed. If its drive is away, mount it. If the files are gone for good, delete their "
            f"documents, {len(names):,} in '{sync.source}'.",
            command="`csks sync --force` does that.",
        )


def read_alike(old: str, new: str) -> bool:
    """Whether a file gives the same passages under either name. A file of code is titled with its own."""
    before, now = PurePosixPath(old), PurePosixPath(new)
    is_code = File(Path(), new, in_folder=True).skip_reason()
    return before.name == now.name or (before.suffix.lower() == now.suffix.lower() and not is_code)


def tally(changes: Iterable[Outcome]) -> str:
    counts = Counter(change.status for change in changes)
    return ", ".join(f"{counts[status]:,} {status}" for status in get_args(Status) if counts[status]) or "no files"


def _moves(
    found: Scan, known: Mapping[str, SyncedFile], documents: Mapping[str, Document], own: set[int]
) -> dict[str, Document]:
    """A file was moved if it has the bytes of a document that its own file no longer has."""
    now = {name: one.digest for name, one in found.files.items()}
    left = {name: d for name, d in documents.items() if found.lacks(name) or now.get(name, d.digest) != d.digest}
    arrived = [name for name in now if name not in documents or (name in left and documents[name].id in own)]
    digests = {document.digest for document in documents.values()}
    # A file that was copied and then edited has not moved. One that has gone, or traded places, may have.
    vacated = {name for name in left if name not in now or now[name] in digests}
    moves: dict[str, Document] = {}

    def match(origins: Mapping[str, str], arrivals: Mapping[str, str]) -> None:
        """Pair those that have the same bytes and the same clue."""
        waiting = defaultdict(list)
        for name in reversed([name for name in left if name in origins]):
            waiting[left[name].digest, origins[name]].append(name)
        for name, clue in arrivals.items():
            if name not in moves and waiting[now[name], clue]:
                moves[name] = left.pop(waiting[now[name], clue].pop())

    # Where several have the same bytes, the inode tells which is which, or else the last part of the name.
    match({n: inode(known[n].stamp) for n in left if n in known}, {n: inode(found.files[n].stamp) for n in arrived})
    match({name: PurePosixPath(name).name for name in vacated}, {name: PurePosixPath(name).name for name in arrived})
    match(dict.fromkeys(vacated, ""), dict.fromkeys(arrived, ""))
    return moves
