"""A profile: a small TOML file with all that an answer depends on, beside its question and passages."""

import tomllib
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from csks_core.answering.request import DEFAULT_K, RequestOptions, check_decline
from csks_core.answering.trust import Alpha, Calibrated, TrustCurve, parse_alpha
from csks_core.atomic import replacing
from csks_core.errors import InvalidInputError
from csks_core.settings import MODEL_SETTINGS, REMOTE_SETTINGS, Settings
from csks_core.steering.methods import dials
from csks_core.steering.prompts import DEFAULT_SYSTEM

PROFILE_FORMAT = 1

# The fields that are also a request's options.
AS_OPTIONS = {"method", "system", "k", "grounded", "decline", "min_support"}

_MAX_BYTES = 1_000_000
_COMPARED = {"target_revision": "target", "pair_hash": "pair", "backend": "backend", "quantisation": "quantisation"}


class Profile(BaseModel):
    """With no fields given, it is the defaults. Stored ones are read back into this: a new field needs a default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = PROFILE_FORMAT
    about: str = ""
    method: str = RequestOptions.method
    system: str = DEFAULT_SYSTEM
    k: int = Field(default=DEFAULT_K, ge=1)
    alpha: float | Literal["auto", "source"] = "auto"
    curve: tuple[tuple[float, float], ...] = TrustCurve().points
    sources: dict[str, float] = {}  # α where the leading passage is from this source
    grounded: bool = False
    decline: str = RequestOptions.decline
    min_support: float = Field(default=RequestOptions.min_support, ge=0, le=1)
    compress: bool = True  # whether the passages that a search finds may be cut
    models: dict[str, str | bool | int] = {}  # the settings that load them
    measured_with: dict[str, str] = {}  # `Steerer.record`

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        """One that was calibrated before there was compression had its passages whole."""
        unsaid = isinstance(stored, dict) and stored.get("compress") is None
        return stored | {"compress": not stored.get("measured_with")} if unsaid else stored

    @field_validator("method")
    @classmethod
    def _a_dial(cls, method: str) -> str:
        if (method := method.strip().lower()) not in dials():
            raise ValueError(f"choose one of {', '.join(dials())}")
        return method

    @field_validator("alpha", mode="before")
    @classmethod
    def _an_alpha(cls, alpha: object) -> Alpha:
        return parse_alpha(alpha)

    @field_validator("decline")
    @classmethod
    def _a_sentence(cls, decline: str) -> str:
        return check_decline(decline)

    @field_validator("curve")
    @classmethod
    def _a_curve(cls, points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        return TrustCurve(points).points

    @field_validator("sources")
    @classmethod
    def _with_an_overall_alpha(cls, sources: dict[str, float], given: Any) -> dict[str, float]:
        if sources and isinstance(given.data.get("alpha"), str):
            raise ValueError("values for sources need a number as alpha, for all other sources")
        return dict(Calibrated(0.0, tuple(sources.items())).sources)

    @field_validator("models")
    @classmethod
    def _only_models(cls, models: dict[str, Any]) -> dict[str, Any]:
        """A profile may come from someone else, and must not open the server's port or move the home."""
        if others := models.keys() - MODEL_SETTINGS - REMOTE_SETTINGS:
            raise ValueError(f"{min(others)} is not a setting that chooses the models")
        return models

    @classmethod
    def read(cls, path: str | Path) -> "Profile":
        try:
            with Path(path).expanduser().open("rb") as file:
                if len(content := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
                    raise ValueError("it is over 1 MB")
            fields = {name.lower(): value for name, value in tomllib.loads(content.decode("utf-8-sig")).items()}
        except OSError as error:
            raise InvalidInputError(f"The profile {path} cannot be read: {error.strerror}. Check its path.") from error
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"The profile {path} is not a UTF-8 TOML file: {error}. Correct it.") from error
        if not isinstance(fields.get("format"), int):
            raise InvalidInputError(f"{path} has no line `format = {PROFILE_FORMAT}`, so it is not a profile.")
        if fields["format"] > PROFILE_FORMAT:
            raise InvalidInputError(f"The profile {path} was made by a newer CSKS. Upgrade CSKS to use it.")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = "there is no such field" if problem["type"] == "extra_forbidden" else problem["msg"]
            cause = cause.removeprefix("Value error, ").rstrip(".")
            raise InvalidInputError(f"In the profile {path}, {problem['loc'][0]} cannot be used: {cause}.") from error

    def text(self) -> str:
        fields = {name: value for name, value in self.model_dump(mode="json").items() if value not in ({}, None)}
        return f"# A CSKS profile, for Steerer.load(profile=...) and `csks serve --profile`.\n{tomlkit.dumps(fields)}"

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.text().encode())

    @property
    def default_alpha(self) -> Alpha:
        return self.alpha if isinstance(self.alpha, str) else "calibrated"

    @property
    def calibrated(self) -> Calibrated | None:
        return None if isinstance(self.alpha, str) else Calibrated(self.alpha, tuple(self.sources.items()))

    def options(self) -> dict[str, Any]:
        """As keyword arguments of `Steerer.answer`."""
        curve = TrustCurve(self.curve)
        return self.model_dump(include=AS_OPTIONS) | {"curve": curve, "calibrated": self.calibrated}

    def mismatch(self, record: dict[str, str]) -> list[str]:
        """A warning, if these models are not those that it was made with."""
        then = self.measured_with
        changes = [
            f"the {name} was {then.get(name)}, and is "
            + ("another with that name" if record[name] == then.get(name) else record[name])
            for key, name in _COMPARED.items()
            if then.get(key, record[key]) != record[key]
        ]
        return [f"The profile was made with other models: {'; '.join(changes)}. Calibrate again."] if changes else []


def settings_for(**given: Any) -> Settings:
    """The settings in force, where a profile's models come before all but the arguments."""
    given = {name: value for name, value in given.items() if value is not None}
    if not (path := (own := Settings.load(**given)).profile):
        return own
    found = Settings.load(**Profile.read(path).models | given | {"profile": str(Path(path).expanduser().resolve())})
    if found.remote and not found.ollama and _server(found.target) != _server(own.target):
        raise InvalidInputError(
            f"The profile {path} would send your questions, passages and target_key to {found.target}. If you want "
            "that, name that address yourself, as the target."
        )
    return found


def _server(address: str) -> str:
    return address.rstrip("/").removesuffix("/v1")
