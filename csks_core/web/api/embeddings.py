"""OpenAI's embeddings, by the embedder that CSKS searches with. Chat apps ask the same base URL for them."""

import base64
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request
from pydantic import Field, StrictStr, field_validator
from starlette.concurrency import run_in_threadpool

from csks_core.answering.request import well_formed
from csks_core.web.api.questions import Body
from csks_core.web.api.queue import require_client
from csks_core.web.roles import signed_in
from csks_core.web.server.errors import ApiError
from csks_core.workspace.encoders import load_embedder
from csks_core.workspace.workspace import Workspace

MAX_INPUTS, MAX_CHARACTERS = 2048, 100_000


class EmbeddingRequest(Body):
    input: list[StrictStr] = Field(min_length=1, max_length=MAX_INPUTS)
    model: str = Field("", max_length=300, description="Any name gets the same embedder, which the reply names.")
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(None, description="Only the embedder's own number is taken.")
    user: str = ""

    @field_validator("input", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _texts(cls, given: Any) -> Any:
        texts = given if isinstance(given, list) else [given]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("it must be text, and not tokens. In LangChain, set check_embedding_ctx_length=False")
        if not all(0 < len(text) <= MAX_CHARACTERS for text in texts):
            raise ValueError(f"each text must have from 1 to {MAX_CHARACTERS:,} characters")
        return list(map(well_formed, texts))


def embedding_routes(workspace: Workspace) -> APIRouter:
    router = APIRouter(tags=["OpenAI"], dependencies=[Depends(signed_in)])

    @router.post("/embeddings")
    async def embed(body: EmbeddingRequest, request: Request) -> dict[str, Any]:
        """Unit vectors. A text that is longer than the embedder reads gets the mean of its parts'."""
        settings, data, read = workspace.settings, list[dict[str, Any]](), 0
        embedder = await run_in_threadpool(load_embedder, settings)
        for text in body.input:
            await require_client(request)
            vector, tokens = await run_in_threadpool(embedder.embed_whole, text)
            if body.dimensions not in (None, len(vector)):
                raise ApiError(400, f"The embedder has {len(vector)} dimensions. Leave 'dimensions' out.", "dimensions")
            packed = base64.b64encode(vector.astype("<f4").tobytes()).decode()
            own = packed if body.encoding_format == "base64" else vector.tolist()
            data.append({"object": "embedding", "index": len(data), "embedding": own})
            read += tokens
        usage = {"prompt_tokens": read, "total_tokens": read}
        return {"object": "list", "data": data, "model": Path(settings.embedder).name, "usage": usage}

    return router
