"""A proxy pair on disk: two standard peft folders, `positive/` and `negative/`, and a `pair.json`."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csks_core.errors import ModelNotFoundError, UnsupportedModelError

PAIR_FORMAT = 1
STARTER_PAIR = Path(__file__).parent / "starter"
SIDES = ("positive", "negative")


@dataclass(frozen=True)
class Pair:
    name: str
    base: str
    folder: Path

    @property
    def adapters(self) -> tuple[Path, ...]:
        return tuple(self.folder / side for side in SIDES)

    @classmethod
    def open(cls, pair: str | Path = "starter") -> "Pair":
        """The shipped pair, by the name `starter`, or the one in a folder."""
        folder = STARTER_PAIR if pair == "starter" else Path(pair).expanduser().resolve()
        needed = ["pair.json"] + [f"{s}/adapter_{f}" for s in SIDES for f in ("config.json", "model.safetensors")]
        if missing := [name for name in needed if not (folder / name).is_file()]:
            raise ModelNotFoundError(
                f"No proxy pair at {folder}: {missing[0]} is missing. Give a pair's folder, or 'starter'."
            )
        try:
            manifest = json.loads((folder / "pair.json").read_bytes())
            if manifest["format"] > PAIR_FORMAT:
                raise UnsupportedModelError(f"The pair at {folder} was made by a newer CSKS. Upgrade CSKS to use it.")
            return cls(manifest["name"], manifest["base"], folder)
        except (ValueError, KeyError, TypeError) as error:
            raise UnsupportedModelError(
                f"{folder / 'pair.json'} must be a JSON object with 'format', 'name' and 'base' ({error})."
            ) from error

    def digest(self) -> str:
        """Of the adapters' weights, which a name does not pin down."""
        weights = b"".join((adapter / "adapter_model.safetensors").read_bytes() for adapter in self.adapters)
        return hashlib.sha256(weights).hexdigest()

    def save_manifest(self, training: dict[str, Any]) -> None:
        manifest = {"format": PAIR_FORMAT, "name": self.name, "base": self.base, "training": training}
        (self.folder / "pair.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
