"""Tells an open page, at little cost, which of the things that it shows have changed."""

import hashlib
import secrets
from typing import Literal, TypeAlias, get_args

from csks_core.workspace.access.users import User
from csks_core.workspace.workspace import Workspace
from storage.changes import marks

_Table: TypeAlias = Literal[
    "api_keys",
    "documents",
    "findings",
    "job_log",
    "jobs",
    "limits",
    "members",
    "preferences",
    "questions",
    "sources",
    "syncs",
    "users",
]
Topic: TypeAlias = _Table | Literal["datasets", "pairs", "server", "settings"]

CORPUS: tuple[Topic, ...] = ("documents", "sources", "limits", "members")  # what decides the documents that a user sees

_THIS_PROCESS = secrets.token_hex(8)


def stamps(workspace: Workspace, user: User) -> dict[str, str]:
    """For each topic, a text that differs once it has changed, whichever process changed it. It tells nothing else."""
    with workspace.home.database.reading() as session:
        tables = marks(session)
    found: dict[str, object] = {name: tables.get(name) for name in get_args(_Table)}
    found |= {
        "jobs": (found["jobs"], workspace.jobs.supervisor.worker_runs()),  # A job without one is interrupted.
        "datasets": workspace.datasets.stamp(),
        "pairs": workspace.pairs.stamp(),
        "server": (user.id, user.admin),  # A page is drawn for one process, and for one user in one role.
        "settings": workspace.settings.model_dump(),
    }
    return {
        topic: hashlib.sha256(f"{_THIS_PROCESS} {state}".encode()).hexdigest()[:12] for topic, state in found.items()
    }
