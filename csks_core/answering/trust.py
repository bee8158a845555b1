"""From the trust of passages to α, with the reason in a sentence."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, TypeAlias, cast

from csks_core.errors import InvalidInputError
from csks_core.passages import Passage, check_trust, outranks

# The α of an answer that has to come from the passages.
FOLLOWING_ALPHA = 1.5
ALPHA_LIMIT = 100

Alpha: TypeAlias = float | Literal["auto", "source", "calibrated"]


def parse_alpha(alpha: object) -> Alpha:
    """A number, `auto`, `source` or `calibrated`, as a program passes it or a person types it."""
    text = str(alpha).strip().lower()
    if text in ("auto", "source", "calibrated"):
        return cast(Alpha, text)
    number = _number(text)
    if not abs(number) <= ALPHA_LIMIT:
        raise InvalidInputError(
            f"α is {alpha!r}. It must be a finite number within ±{ALPHA_LIMIT} (−2 to 2 is the useful range), "
            "'auto', 'source' or 'calibrated'."
        )
    return number + 0.0  # −0.0 becomes 0.0


def _number(text: str) -> float:
    try:
        return float(text.replace("−", "-").replace(",", "."))
    except ValueError:
        return math.nan


def format_alpha(alpha: float) -> str:
    return f"{alpha:+.3g}".replace("-", "−") if alpha else "0"


def parse_trust(text: str) -> float:
    """As a person types it."""
    if not 0 <= (trust := _number(text)) <= 1:
        raise InvalidInputError(f"The trust is {text[:30]!r}. Give a number from 0 (none) to 1 (full).")
    return trust + 0.0


@dataclass(frozen=True)
class TrustCurve:
    """α as a function of trust: straight lines between (trust, α) points, and level beyond the outer ones."""

    points: tuple[tuple[float, float], ...] = ((0.0, -1.5), (0.3, -1.0), (0.5, 0.0), (0.7, 1.0), (1.0, 1.5))

    def __post_init__(self) -> None:
        points = sorted((check_trust(trust), parse_alpha(alpha)) for trust, alpha in self.points)
        if len(points) < 2 or any(isinstance(alpha, str) for _, alpha in points):
            raise InvalidInputError("A trust curve needs at least two points, each a trust and a number for α.")
        for (trust, _), (following, _) in pairwise(points):
            if trust == following:
                raise InvalidInputError(f"The trust curve has two points at trust {trust:g}. Remove one.")
        object.__setattr__(self, "points", tuple(points))

    @classmethod
    def parse(cls, rows: Iterable[Sequence[object]]) -> "TrustCurve":
        """From (trust, α) rows as a person types them. Blank rows are passed over."""
        points = []
        for row in rows:
            cells = ["" if cell is None else str(cell).strip() for cell in row]
            if any(cells):
                numbers = [_number(cell) for cell in cells]
                if len(numbers) != 2 or any(map(math.isnan, numbers)):
                    raise InvalidInputError(f"The point '{':'.join(cells)}' must be two numbers, a trust and an α.")
                points.append((numbers[0], numbers[1]))
        return cls(tuple(points))

    def __call__(self, trust: float) -> float:
        trust = min(max(trust, self.points[0][0]), self.points[-1][0])
        (left, low), (right, high) = next(pair for pair in pairwise(self.points) if trust <= pair[1][0])
        return round(low + (high - low) * (trust - left) / (right - left), 2) + 0.0


@dataclass(frozen=True)
class Calibrated:
    """Values of α that were measured: one for each of some sources, and one for the rest."""

    overall: float
    sources: tuple[tuple[str, float], ...] = ()

    def __post_init__(self) -> None:
        if any(isinstance(parse_alpha(alpha), str) for alpha in (self.overall, *dict(self.sources).values())):
            raise InvalidInputError("A calibrated α must be a number.")

    def of(self, source: str) -> float | None:
        return next((alpha for name, alpha in self.sources if name.casefold() == source.casefold()), None)

    def __call__(self, source: str) -> float:
        return self.overall if (own := self.of(source)) is None else own


@dataclass(frozen=True)
class Choice:
    """An α and why it was chosen."""

    alpha: float
    reason: str
    low_trust: bool = False


def most_trusted(passages: Sequence[Passage], among: Collection[int]) -> list[int]:
    """Of these positions, those whose trust is within the gap of the highest."""
    best = max((passages[position].trust for position in among), default=0)
    return [position for position in among if not outranks(best, passages[position].trust)]


def leading(passages: Sequence[Passage]) -> Passage:
    """The one that α goes by: the most trusted, and of those the first."""
    return max(passages, key=lambda passage: passage.trust)


def choose_alpha(
    alpha: Alpha, passages: Sequence[Passage], curve: TrustCurve, calibrated: Calibrated | None = None
) -> Choice:
    if alpha == "calibrated" and calibrated is None:
        raise InvalidInputError("There is no calibrated α. Apply a calibration or load its profile, or give another α.")
    if not passages:
        return Choice(0.0, "No passage is relevant, so the answer comes from the model's memory, at α = 0.")
    if not isinstance(alpha, str):
        return Choice(alpha, f"α = {format_alpha(alpha)} was set by hand.")
    best = leading(passages)
    if alpha == "calibrated" and calibrated:
        scope = "" if calibrated.of(best.source) is None else f" for “{best.source}”, the leading passage's source"
        return Choice(calibrated(best.source), f"α = {format_alpha(calibrated(best.source))} was calibrated{scope}.")
    origin = f"is from “{best.source}”, with" if best.source else "has"
    chosen = curve(best.trust)
    return Choice(
        chosen, f"α = {format_alpha(chosen)} because the most trusted relevant passage {origin} trust {best.trust:g}."
    )


def allow_for_memory(choice: Choice, known: bool) -> Choice:
    """Never trade a low-trust passage for a guess. For a choice that leans away from the passages."""
    if known:
        return replace(choice, reason=f"{choice.reason[:-1]}, and the model knows the answer without it.")
    return Choice(
        FOLLOWING_ALPHA,
        f"α = {format_alpha(FOLLOWING_ALPHA)} because the model does not know the answer, "
        "so this one rests on a low-trust source.",
        low_trust=True,
    )


def for_grounding(choice: Choice, asked: Alpha, passages: Sequence[Passage]) -> Choice:
    """A grounded answer cannot come from memory, so only an α that was set by hand stays negative."""
    if not passages:
        return Choice(0.0, "No passage is relevant, so there is nothing to answer from.")
    if choice.alpha >= 0 or not isinstance(asked, str):
        return choice
    reason = f"α = {format_alpha(FOLLOWING_ALPHA)} because a grounded answer follows even a low-trust source."
    return Choice(FOLLOWING_ALPHA, reason, low_trust=True)
