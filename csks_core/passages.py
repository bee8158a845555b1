"""A passage, as it goes from a search or a caller to the models, the checks and the page."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from csks_core.errors import InvalidInputError
from csks_text.structure import Overruled, Structure

DEFAULT_TRUST = 0.7
TRUST_GAP = 0.3  # A single α cannot tell two passages apart, so one that is this far below another gives way to it.

# Found; beside another; kept from an earlier turn; of a document that is read whole; or a count of a table's rows.
Via = Literal["search", "neighbour", "conversation", "document", "table"]
_VIA = {"neighbour": "neighbouring passage", "conversation": "kept from earlier", "table": "counted from the table"}


def outranks(trust: float, other: float) -> bool:
    return trust - other > TRUST_GAP + 1e-9  # 1.0 − 0.7 exceeds 0.3.


def check_trust(trust: float) -> float:
    if isinstance(trust, bool) or not isinstance(trust, int | float) or not 0 <= trust <= 1:
        raise InvalidInputError(f"The trust is {trust!r}. Give a number from 0 (none) to 1 (full).")
    return float(trust)


@dataclass(frozen=True)
class Passage:
    """Replies and calibrations store these: a new field needs a default."""

    text: str
    trust: float = DEFAULT_TRUST
    source: str = ""
    id: str = ""  # the stored passage's, or the caller's own, which an answer gives back
    document: str = ""  # Passages of one document are never said to disagree.
    page: int | None = None
    fields: dict[str, str] = field(default_factory=dict, hash=False)  # its document's, such as `version` and `date`

    _: KW_ONLY  # The rest is what a search knows of it.
    location: str = ""  # for a person: "slide 2", "Prices, row 14"
    document_id: int | None = None
    position: int | None = None  # its number in its document, from 1
    structure: Structure | None = None
    score: float | None = None  # the search mode's own; when reranked, from 0 to 1
    dense: float | None = None  # cosine similarity, if dense search found it
    keyword: float | None = None  # BM25, if keyword search found it
    relevant: bool = True  # One that is not is never read.
    via: Via = "search"
    overruled: tuple[Overruled, ...] = ()
    found_by: str = ""  # the question as it was put in the documents' words, where that is what found it
    out_of: int = 0  # with `via` document: how many passages there are to read
    removed: bool = False  # Its document has been deleted, and so the history no longer has its text.
    by_words: bool = False  # The reranker does not know its language, so the words that it shares set its score.

    def __post_init__(self) -> None:
        check_trust(self.trust)
        if not isinstance(self.text, str):
            raise InvalidInputError(f"A passage must be a string or a Passage, not {type(self.text).__name__}.")
        if not isinstance(self.fields, Mapping):
            raise InvalidInputError("A passage's fields must be a dict, such as {'version': '2.1'}.")
        object.__setattr__(self, "fields", {str(key): str(value) for key, value in self.fields.items()})

    def layout(self) -> Structure:
        """What its reader knew, or for a caller's own passage what its text shows."""
        return self.structure or Structure.of(self.text)

    def remarks(self) -> list[str]:
        """For a person: how it came here, where that was not the usual way."""
        how = _VIA.get(self.via) or ("scored by shared words" if self.by_words else "")
        how = "deleted with its document" if self.removed else how
        lost = (one.words() for one in self.overruled)
        return list(filter(None, [how, self.found_by and f"found as “{self.found_by[:120]}”", *lost]))

    @property
    def is_overruled(self) -> bool:
        """Whether it still has such words, and so may not be read."""
        return any(one.quote in self.text for one in self.overruled)

    def without_overruled(self) -> "Passage":
        """The rest of it may still answer, if there is any."""
        text = self.text
        for one in self.overruled:
            text = text.replace(one.quote, "")
        has_rest = any(map(str.isalnum, text.partition("\n")[2] if self.layout().headings else text))
        return (
            replace(self, text=text.strip(), structure=Structure(headings=self.layout().headings))
            if self.overruled and has_rest
            else self
        )
