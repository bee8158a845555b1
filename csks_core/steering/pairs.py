"""A proxy pair on disk: two standard peft folders, `positive/` and `negative/`, and a `pair.json`."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from typing_extensions import TypedDict

from csks_core.atomic import replacing
from csks_core.errors import ModelNotFoundError, UnsupportedModelError
from csks_core.settings import DEFAULT_PAIR, SHIPPED_PAIRS, Settings

PAIR_FORMAT = 1
SHIPPED = Path(__file__).parent / "shipped"
SIDES = ("positive", "negative")
MANIFEST, CONFIG, WEIGHTS = "pair.json", "adapter_config.json", "adapter_model.safetensors"
PAIR_FILES = (MANIFEST, *(f"{side}/{name}" for side in SIDES for name in (CONFIG, WEIGHTS)))


class TrainingRecord(TypedDict, total=False):
    """How a pair was made. Its hyperparameters follow these, and a pair from elsewhere may have other fields."""

    recipe: str
    data: str
    data_hash: str
    start: str  # the pair whose training it went on with
    examples: int
    steps: int
    run: str  # which tells it from another of its name and settings


class PairScores(TypedDict, total=False):
    """On questions that the pair was not trained on."""

    target: str
    columns: dict[str, dict[str, list[float | int]]]  # by pair, then by score: the value, its interval, and n
    verdict: str  # whether to use it


@dataclass(frozen=True)
class Pair:
    name: str
    base: str
    folder: Path
    training: TrainingRecord = field(default_factory=TrainingRecord, compare=False)
    scores: PairScores = field(default_factory=PairScores, compare=False)

    @property
    def adapters(self) -> tuple[Path, ...]:
        return tuple(self.folder / side for side in SIDES)

    @property
    def shipped(self) -> bool:
        return self.folder.parent == SHIPPED

    @classmethod
    def named_in(cls, settings: Settings) -> "Pair":
        return cls.open(settings.stored_pair() or settings.pair)

    @classmethod
    def open(cls, pair: str | Path = DEFAULT_PAIR) -> "Pair":
        """A shipped pair, by its name, or the one in a folder."""
        folder = SHIPPED / pair if pair in SHIPPED_PAIRS else Path(pair).expanduser().resolve()
        if missing := [name for name in PAIR_FILES if not (folder / name).is_file()]:
            raise ModelNotFoundError(
                f"No proxy pair at {folder}: {missing[0]} is missing. Give a pair's name or its folder.",
                command="`csks pairs list` shows the names.",
            )
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            json.dumps(
                manifest, ensure_ascii=False
            ).encode()  # JSON can spell half of a character, which nothing shows.
            if manifest["format"] > PAIR_FORMAT:
                raise UnsupportedModelError(f"The pair at {folder} was made by a newer CSKS. Upgrade CSKS to use it.")
            about = (cast(Any, dict(manifest.get(key) or {})) for key in ("training", "scores"))
            return cls(str(manifest["name"]), str(manifest["base"]), folder, *about)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise UnsupportedModelError(
                f"{folder / MANIFEST} must be a JSON object with 'format', 'name' and 'base' ({error})."
            ) from error

    def digest(self) -> str:
        """Of the adapters' weights, which a name does not pin down."""
        return hashlib.sha256(b"".join((adapter / WEIGHTS).read_bytes() for adapter in self.adapters)).hexdigest()

    def manifest(self) -> dict[str, Any]:
        about = {"training": self.training, "scores": self.scores}
        return {"format": PAIR_FORMAT, "name": self.name, "base": self.base} | about

    def save_manifest(self) -> None:
        with replacing(self.folder / MANIFEST) as file:
            file.write(f"{json.dumps(self.manifest(), indent=2, ensure_ascii=False)}\n".encode())
