"""What a request may say about its passages and α, and the question that comes to."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    create_model,
    field_validator,
    model_validator,
)

from csks_core.answering.request import MAX_PASSAGES, OFFERED
from csks_core.answering.trust import Alpha, parse_alpha
from csks_core.passages import DEFAULT_TRUST, Passage
from csks_core.web.api.wrappers import Wrapped
from csks_core.web.server.errors import ApiError
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.addresses import MAX_ADDRESS, claimant, web_address
from csks_core.workspace.corpus.fields import MAX_FIELDS, Fields
from csks_core.workspace.names import MAX_NAME, one_line, source_name
from csks_core.workspace.workspace import Workspace

_LARGEST = 2**63  # of a database's numbers


class Change(BaseModel):
    """A body in which null has a meaning of its own."""

    model_config = ConfigDict(extra="forbid")

    @field_validator("*", mode="wrap")
    @classmethod
    def _real_numbers(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """pydantic takes true for 1. Its strict mode would not, but would also refuse "5", which clients do send."""
        value = validate(given)
        for one, taken in zip(given, value, strict=False) if isinstance(given, list) else [(given, value)]:
            if type(taken) in (int, float) and isinstance(one, bool):
                raise ValueError(f"it must be a number, and not {str(one).lower()}")
            if type(taken) in (int, float) and not abs(taken) < _LARGEST:
                raise ValueError("it must be a finite number of at most 18 digits")
        return value


class Body(Change):
    """A field that is null is one that was left out."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return fields


# A version or a year is often sent as a number.
Value = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, int | float) else given)]
Where = Annotated[
    dict[str, Value | list[Value]],
    Field(max_length=MAX_FIELDS, description="Search only documents with these fields. In a list, any value will do."),
]


def as_fields(given: Mapping[str, str | list[str] | None]) -> Fields:
    """No value, or an empty list, is an empty value."""
    listed = ((key, values if isinstance(values, list) else [values or ""]) for key, values in given.items())
    return tuple((key, value) for key, values in listed for value in values or [""])


class Document(Body):
    text: str
    trust: float | None = Field(
        None, ge=0, le=1, description="Left out, it is that of its source or address, or else 0.7."
    )
    source: str = ""
    id: str = Field("", max_length=1000, description="Your own name for it, which the reply gives back.")
    document: str = Field("", max_length=2000, description="Its document's name, for citations.")
    page: int | None = Field(None, ge=0)
    url: str = Field("", max_length=MAX_ADDRESS, description="Its address, which a source may claim.")
    fields: dict[str, Value] = Field({}, max_length=MAX_FIELDS, description="Its document's, such as `version`.")

    @model_validator(mode="before")
    @classmethod
    def _from_a_string(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given


# The two routes that take these spell the system prompt and the answer's length each in its own way.
_OPTIONS: dict[str, Any] = {
    name: (option.type | None, Field(None, description=option.metadata["about"]))  # type: ignore[operator]
    for name, option in OFFERED.items()
    if name not in ("system", "max_new_tokens", "k")
}


class Origin(Body):
    """Where a question's passages come from."""

    # The validator only tells the OpenAPI spec that a string will do.
    documents: list[Annotated[Document, BeforeValidator(lambda given: given, str | Document)]] | None = Field(
        None,
        max_length=MAX_PASSAGES,
        description="Your own passages, the best first. Without a collection, all are read.",
    )
    collection: str | None = Field(None, description="Search this collection for the passages.")
    sources: list[str] = Field([], max_length=1000, description="Search only these of its sources.")
    where: Where = Field({})
    k: int | None = Field(None, description=OFFERED["k"].metadata["about"])

    def as_question(self, workspace: Workspace, text: str, **more: Any) -> Question:
        fields = self.model_dump(include={"alpha", "collection", *_OPTIONS})
        fields |= {
            "sources": tuple(self.sources),
            "where": as_fields(self.where),
            "documents": self._passages(workspace),
        }
        fields |= more
        fields["beside_search"] = fields["documents"] is not None and fields["collection"] is not None
        question = workspace.profiles.question(text, **fields)
        if not question.searches and (self.sources or self.where or self.k is not None):
            name = "sources" if self.sources else "where" if self.where else "k"
            raise ApiError(400, f"'{name}' is for a search. Give 'collection' too, or leave it out.", name)
        return question

    def _passages(self, workspace: Workspace) -> tuple[Passage, ...] | None:
        if self.documents is None:
            return None
        sources, passages = {source.name.casefold(): source for source in workspace.sources.all(OWNER)}, []
        for one in self.documents:
            name, url = one.source and source_name(one.source), one.url or one.fields.get("url", "")
            source = sources.get(name.casefold()) or claimant(url, sources.values())
            trust = (source.trust if source else DEFAULT_TRUST) if one.trust is None else one.trust
            name, fields = name or (source.name if source else ""), one.fields | ({"url": url} if url else {})
            passages.append(Passage(one.text, trust, name, one.id, one.document or url, one.page, fields))
        return tuple(passages)


class Steering(create_model("Options", __base__=Origin, **_OPTIONS)):  # type: ignore[misc]
    alpha: Annotated[Alpha, BeforeValidator(parse_alpha)] | None = Field(None, description="Above 0 trusts passages.")


def named_passages(workspace: Workspace, wrapped: Iterable[Wrapped]) -> tuple[Passage, ...]:
    """An app knows a passage by its address or its file. A source has the file's name, with or without the suffix.

    Anyone can name a file, so a name never earns the trust that an admin gave to a source's own documents.
    """
    sources, passages = {source.name.casefold(): source for source in workspace.sources.all(OWNER)}, []
    for one in wrapped:
        name, url = one_line(one.name[:MAX_NAME]), one.url if web_address(one.url) else ""
        if url:  # A page chooses its own title.
            source = claimant(url, sources.values())
        else:
            source = sources.get(name.casefold()) or sources.get(name.casefold().rpartition(".")[0])
        trust, source_named = (source.trust, source.name) if source else (DEFAULT_TRUST, name)
        if source and source.documents and not url:
            trust = min(trust, DEFAULT_TRUST)
        document = f"{name} [{one.file}]" if one.file else name or url
        passages.append(Passage(one.text, trust, source_named, one.id, document, fields={"url": url} if url else {}))
    return tuple(passages)
