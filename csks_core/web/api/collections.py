"""REST routes for collections: who may use each, and whether its answers are grounded."""

from collections import Counter

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from csks_core.web.api.questions import Change
from csks_core.web.roles import Caller, admin
from csks_core.workspace.access.users import User
from csks_core.workspace.names import collection_name
from csks_core.workspace.workspace import Workspace


class Collection(BaseModel):
    name: str
    documents: int
    grounded: bool = Field(description="Whether its answers are, unless a request says otherwise.")
    members: list[str] | None = Field(description="The accounts that it is limited to, or null if it is open.")


class CollectionChange(Change):
    members: list[str] | None = Field(None, max_length=10_000, description="null opens it, and [] leaves only admins.")
    grounded: bool | None = Field(None, description="null leaves it to the profile.")


def collection_routes(workspace: Workspace) -> APIRouter:
    router = APIRouter(tags=["Documents"])

    def described(names: list[str], user: User) -> list[Collection]:
        limits, grounded = workspace.limits.all(), workspace.profiles.grounded
        counts = Counter(document.collection for document in workspace.documents.find(user=user))
        return [Collection(name=n, documents=counts[n], grounded=grounded(n), members=limits.get(n)) for n in names]

    @router.get("/collections")
    def list_collections(user: Caller) -> dict[str, list[Collection]]:
        """Those that are open to the caller."""
        return {"collections": described(workspace.documents.collections(user), user)}

    @router.patch("/collections/{name:path}", dependencies=[Depends(admin)])
    def change_collection(name: str, change: CollectionChange, user: Caller) -> Collection:
        """Admins only. It need not have documents yet."""
        name = collection_name(name)
        if "members" in change.model_fields_set:
            workspace.limits.set(name, change.members)
        if "grounded" in change.model_fields_set:
            workspace.profiles.set_grounded(name, change.grounded)
        return described([name], user)[0]

    return router
