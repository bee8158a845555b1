"""Knows a file again that was both moved and edited, so that its document keeps what an admin gave it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from csks_core.workspace.corpus.files import Opener
from csks_core.workspace.home import Home
from csks_core.workspace.syncing.scanning import Found, inode
from csks_text.words import stems
from retrieval import readers
from retrieval.errors import UnreadableFileError
from storage.documents import Document, parsed_file
from storage.syncs import Sync, SyncedFile

# The share of their words that two versions must have in common. A new file is often given a deleted one's inode.
_ALIKE, _WITH_ITS_INODE, _WITH_ITS_NAME = 0.6, 0.25, 0.0


class Edits:
    def __init__(self, home: Home, sync: Sync) -> None:
        self._home, self._sync, self._opener = home, sync, Opener(home.settings.max_file_mb)

    def moves(
        self, gone: Sequence[Document], arrived: Mapping[str, Found], known: Mapping[str, SyncedFile]
    ) -> dict[str, Document]:
        """By the new name. Files are read only if a document has something to lose."""
        words = {document: self._stored_words(document) for document in gone if self._was_given_anything(document)}
        suffixes, pairs = {PurePosixPath(document.name).suffix for document in words}, []
        for name, found in arrived.items():
            new = self._words(found) if PurePosixPath(name).suffix in suffixes else set()
            for document, old in words.items() if new else ():
                least = _WITH_ITS_INODE if inode(known[document.name].stamp) == inode(found.stamp) else _ALIKE
                least = _WITH_ITS_NAME if PurePosixPath(document.name).name == PurePosixPath(name).name else least
                if (shared := len(old & new) / len(old | new)) >= least:
                    pairs.append((shared - least, name, document))
        moves: dict[str, Document] = {}
        for _, name, document in sorted(pairs, key=lambda pair: -pair[0]):
            if name not in moves and document not in moves.values():
                moves[name] = document
        return moves

    def _was_given_anything(self, document: Document) -> bool:
        own = document.fields.items() - self._sync.fields.items()
        return bool(own) or document.own_trust is not None or document.source != self._sync.source

    def _stored_words(self, document: Document) -> set[str]:
        with self._home.database.reading() as session:
            parsed = parsed_file(session, document.id)
        return stems(" ".join(section["text"] for section in parsed.sections)) if parsed else set()

    def _words(self, found: Found) -> set[str]:
        with suppress(UnreadableFileError):
            content = readers.read(found.file.name, self._opener.read(found.file))
            return stems(" ".join(section.text for section in content.sections))
        return set()
