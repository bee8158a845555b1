"""What a check finds. Replies store these: a new field needs a default. Offsets count characters, as Python does."""

from dataclasses import dataclass, field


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
    """The sentence `text[start:end]` of an answer, and words that support it. An unsupported one has no passage.

    A sentence that draws on several places has a citation for each.
    """

    start: int
    end: int
    supported: bool = False
    missing: tuple[str, ...] = ()  # its numbers, dates, names and identifiers that no passage has


@dataclass(frozen=True, kw_only=True)
class Claim(Quote):
    """One of the different answers that the passages give."""

    answer: str
    source: str = ""
    trust: float
    fields: dict[str, str] = field(default_factory=dict, hash=False)
    preferred: bool = False  # It wins by trust, version or date. None does where nothing decides.
