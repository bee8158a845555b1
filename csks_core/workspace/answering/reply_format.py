"""A reply as the history and the browser keep it."""

from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter

from csks_core.workspace.answering.replies import COLUMNS, Reply

REPLY_FORMAT = 2

_OF_THE_STEERED = ("alpha", "alpha_reason", "low_trust", "conflict", "steered_by", "disagreement")
_ABOUT_PASSAGES = {"passages", "passage_uses", "read", "disagreement"}
# Every answer of a reply has the same passages, so only the steered one's are kept.
REPEATED: Any = {"unsteered": _ABOUT_PASSAGES, "sweep": {"__all__": {1: _ABOUT_PASSAGES}}}


def _upgraded(stored: Any) -> Any:
    """Format 1 had the passages and α beside the answers, a count in place of tokens, and `compress` could be null."""
    if not isinstance(stored, dict) or "passages" not in stored:
        return stored
    answers = {name: stored[name] | {"tokens": []} for name in COLUMNS}
    cited = stored["passages"]
    answers["steered"] |= {name: stored[name] for name in _OF_THE_STEERED if name in stored} | {
        "passages": [one["hit"] for one in cited],
        "passage_uses": [one["use"] for one in cited],
        "read": [one.get("read") for one in cited],
    }
    sweep = [(alpha, answer | {"tokens": [], "alpha": alpha}) for alpha, answer in stored["sweep"]]
    question = stored["question"] | {"compress": bool(stored["question"].get("compress"))}
    return stored | answers | {"sweep": sweep, "question": question}


StoredReply = Annotated[Reply, BeforeValidator(_upgraded)]
_REPLY = TypeAdapter[Reply](StoredReply)


def as_stored(reply: Reply) -> dict[str, Any]:
    return {"format": REPLY_FORMAT, **_REPLY.dump_python(reply, mode="json", exclude=REPEATED)}


def from_stored(stored: object) -> Reply:
    return _REPLY.validate_python(stored)
