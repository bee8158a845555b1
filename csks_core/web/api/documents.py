"""REST routes for documents and sources."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Response, UploadFile
from pydantic import Field

from csks_core.passages import DEFAULT_TRUST
from csks_core.web.api.questions import Body, Change, Value, as_fields
from csks_core.web.roles import Caller, admin, signed_in
from csks_core.web.routes import Id
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.batches import is_large
from csks_core.workspace.corpus.documents import Document, StoredPassage
from csks_core.workspace.corpus.fields import parse_fields
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.identity import IfTaken
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.corpus.sources import Source
from csks_core.workspace.workspace import Workspace


class DocumentChange(Change):
    source: str | None = None
    trust: float | None = Field(None, ge=0, le=1, description="null gives it its source's trust again.")


class SourceChange(Body):
    trust: float | None = Field(None, ge=0, le=1)
    addresses: list[str] | None = Field(None, description="The domains and prefixes whose passages take its trust.")


class NewSource(Body):
    name: str
    trust: float = DEFAULT_TRUST


def document_routes(workspace: Workspace) -> APIRouter:
    router, documents = APIRouter(tags=["Documents"], dependencies=[Depends(signed_in)]), workspace.documents

    @router.get("/documents")
    def list_documents(
        user: Caller, collection: str | None = None, source: str | None = None, words: str = ""
    ) -> dict[str, list[Document]]:
        return {"documents": documents.find(collection, source, words, user=user)}

    @router.post("/documents", responses={202: {"description": "An admin's large batch, as a `job`."}})
    def add_documents(
        files: list[UploadFile],
        user: Caller,
        response: Response,
        collection: Annotated[str | None, Form()] = None,
        source: Annotated[str | None, Form()] = None,
        trust: Annotated[float | None, Form(description="Admins only.")] = None,
        meta: Annotated[list[str] | None, Form(description="Fields for each file, as KEY=VALUE.")] = None,
        if_taken: Annotated[IfTaken, Form(description="`rename` keeps both files of one name.")] = "update",
    ) -> dict[str, Any]:
        """Each file has its own `status` and `error`. A plain user's go into their own source."""
        destination = Destination(
            collection, source or (None if user.admin else user.own_source), trust, parse_fields(meta), if_taken
        )
        with saved(files, workspace) as own:
            if user.admin and is_large(own):
                response.status_code = 202
                return {"job": workspace.batches.start(own, destination, user, uploaded=True)}
            events = workspace.ingest(own, destination, user)
            return {"documents": [asdict(event) for event in events if isinstance(event, Outcome)]}

    @router.get("/documents/{document_id}")
    def get_document(document_id: Id, user: Caller) -> Document:
        return documents.get(document_id, user)

    @router.get("/documents/{document_id}/passages")
    def list_passages(
        document_id: Id,
        user: Caller,
        offset: Annotated[int, Query(ge=0, le=2**62)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> dict[str, list[StoredPassage]]:
        return {"passages": documents.passages(document_id, offset, limit, user=user)}

    @router.patch("/documents/{document_id}", dependencies=[Depends(admin)])
    def change_document(document_id: Id, change: DocumentChange) -> Document:
        """Admins only."""
        if change.source is not None:
            documents.move(document_id, change.source)
        if "trust" in change.model_fields_set:
            documents.set_trust(document_id, change.trust)
        return documents.get(document_id, OWNER)

    @router.patch("/documents/{document_id}/fields")
    def change_fields(document_id: Id, fields: dict[str, Value | list[Value] | None], user: Caller) -> Document:
        """The document keeps its other fields, and null removes one. A plain user may change their own documents'."""
        documents.change_fields(document_id, as_fields(fields), user)
        return documents.get(document_id, user)

    @router.delete("/documents/{document_id}", status_code=204)
    def delete_document(document_id: Id, user: Caller) -> None:
        documents.remove(document_id, user)

    @router.get("/sources")
    def list_sources(user: Caller) -> dict[str, list[Source]]:
        return {"sources": workspace.sources.all(user)}

    @router.post("/sources", dependencies=[Depends(admin)], status_code=201)
    def add_source(source: NewSource) -> Source:
        """Admins only. One without documents gives its trust to a client's own passages of its name."""
        workspace.sources.add(source.name, source.trust)
        return workspace.sources.get(source.name)

    @router.patch("/sources/{name:path}", dependencies=[Depends(admin)])
    def change_source(name: str, change: SourceChange) -> Source:
        """Admins only."""
        if change.addresses is not None:
            workspace.sources.set_addresses(name, change.addresses)
        if change.trust is not None:
            workspace.sources.set_trust(name, change.trust)
        return workspace.sources.get(name)

    return router


@contextmanager
def saved(uploads: Sequence[UploadFile], workspace: Workspace) -> Iterator[list[File]]:
    """A client's name for a file is only its label."""
    workspace.home.incoming.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.home.incoming) as folder:
        files = [File(Path(folder, str(number)), upload.filename or "") for number, upload in enumerate(uploads)]
        for file, upload in zip(files, uploads, strict=True):
            with file.path.open("wb") as copy:
                shutil.copyfileobj(upload.file, copy)
        yield files
