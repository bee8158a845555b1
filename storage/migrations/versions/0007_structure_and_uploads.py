"""Each passage's structure, the user to whom a job reports, and jobs' specs without their gaps."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa
from alembic import op

from csks_text.structure import Structure
from storage.column_types import INTEGER, AnyText

revision = "0007"
down_revision = "0006"


def _table(name: str, *plain: str, json: tuple[str, ...]) -> sa.TableClause:
    own = (sa.column(one, AnyText if one == "text" else None) for one in plain)
    return sa.table(name, sa.column("id", INTEGER), *own, *(sa.column(one, sa.JSON) for one in json))


def upgrade() -> None:
    op.add_column("passages", sa.Column("structure", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("jobs", sa.Column("reported_to", INTEGER))
    _upgrade_documents(op.get_bind())
    _upgrade_jobs(op.get_bind())


def _upgrade_documents(database: sa.Connection) -> None:
    """The readers kept no cells, so those are parsed from the text."""
    documents = _table("documents", json=("sections",))
    passages = _table("passages", "document_id", "position", "text", json=("structure",))
    for document_id in database.scalars(sa.select(documents.c.id)).all():
        sections = _with_kinds(
            database.scalar(sa.select(documents.c.sections).where(documents.c.id == document_id)) or []
        )
        database.execute(sa.update(documents).where(documents.c.id == document_id).values(sections=sections))
        own = sa.select(passages.c.id, passages.c.text).where(passages.c.document_id == document_id)
        rows = database.execute(own.order_by(passages.c.position)).all()
        found = _structures([text for _, text in rows], sections)
        if values := [{"own": id_, "structure": asdict(one)} for (id_, _), one in zip(rows, found, strict=True)]:
            database.execute(sa.update(passages).where(passages.c.id == sa.bindparam("own")), values)


def _with_kinds(sections: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A whole table comes just after its rows."""
    table, cells = None, set[str]()
    for number, section in reversed(list(enumerate(sections))):
        kinds = [kind for kind in ("row", "table", "code") if section.pop(f"is_{kind}", False)]
        section["kind"] = kinds[0] if kinds else "prose"
        if section["kind"] == "table":
            table, cells = number, {cell for row in Structure.of(section["text"]).rows for cell in row}
        elif (
            section["kind"] != "row"
            or section["text"].rpartition("\n")[2].rpartition(": ")[2].split(" | ")[-1] not in cells
        ):
            table = None
        section["table"] = table
    return sections


def _structures(texts: list[str], sections: list[dict[str, Any]]) -> Iterator[Structure]:
    """Passages are in the order of their sections, and begin with their headings."""
    at = 0
    for text in texts:
        place = next((place for place in range(at, len(sections)) if _is_from(text, sections[place])), None)
        section: dict[str, Any] = {"kind": "prose", "table": None} if place is None else sections[at := place]
        parsed, heading = Structure.of(text), section.get("heading")
        kind = parsed.kind if section["kind"] == "prose" else section["kind"]
        yield replace(
            parsed, kind=kind, table=section["table"], headings=tuple(heading.split(" › ")) if heading else ()
        )


def _is_from(text: str, section: dict[str, Any]) -> bool:
    heading = section.get("heading", "")
    return text.startswith(heading) and all(line in section["text"] for line in text.removeprefix(heading).splitlines())


def _upgrade_jobs(database: sa.Connection) -> None:
    jobs, results = (
        _table("jobs", "kind", "status", json=("models", "spec")),
        _table("job_results", "job_id", "step", json=("value",)),
    )
    for job_id, kind, status, models, spec in database.execute(sa.select(jobs)).all():
        if kind == "ingestion":  # Only an admin could start one.
            spec["user"] = {"id": 0, "name": "", "admin": True}
        if kind == "training":
            spec.setdefault("method", "csks")
        if kind == "calibration":
            for options in (spec["profile"], *(case["question"] for case in spec["cases"])):
                options["compress"] = bool(options.get("compress"))
        of_models = (results.c.job_id == job_id) & (results.c.step == "models")
        record = database.scalar(sa.select(results.c.value).where(of_models))
        if record and "steered_by" not in record:
            database.execute(sa.update(results).where(of_models).values(value=record | {"steered_by": "tokens"}))
            if status != "finished":  # It goes on with its backend, where `auto` would now choose a faster one.
                models |= {"backend": record["backend"]}
        database.execute(sa.update(jobs).where(jobs.c.id == job_id).values(models=models, spec=spec))
