"""What a check finds. Replies store these: a new field needs a default. Offsets count characters, as Python does."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["supported", "contradicted", "unsupported", "unchecked"]


@dataclass(frozen=True, kw_only=True)
class Quote:
    """`quote` is `passages[passage].text[quote_start:quote_end]`."""

    passage: int | None = None  # its position, from 0
    id: str = ""  # the caller's own
    document: str = ""
    page: int | None = None
    quote: str = ""
    quote_start: int = 0
    quote_end: int = 0


@dataclass(frozen=True, kw_only=True)
class Citation(Quote):
    """The sentence `text[start:end]` of an answer, and words that support or contradict it, if there are any.

    A sentence that draws on several places has a citation for each, and one that claims nothing has none.
    """

    start: int
    end: int
    supported: bool = False
    contradicted: bool = False
    unchecked: bool = False  # The quote has its words and values, but its meaning could not be judged.
    missing: tuple[str, ...] = ()  # its values, names and identifiers that no passage has

    @property
    def status(self) -> Status:
        if self.supported or self.unchecked:
            return "supported" if self.supported else "unchecked"
        return "contradicted" if self.contradicted else "unsupported"


@dataclass(frozen=True, kw_only=True)
class Claim(Quote):
    """One of the different answers that the passages give."""

    answer: str
    source: str = ""
    trust: float
    fields: dict[str, str] = field(default_factory=dict, hash=False)
    preferred: bool = False  # It wins by trust, version or date. None does where nothing decides.
