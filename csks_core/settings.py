"""Settings come from arguments and flags, then `CSKS_*` variables, then `csks.toml` in the home folder."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import tomlkit
from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict
from typing_extensions import TypedDict  # pydantic refuses that of Python 3.11

from csks_core.atomic import replacing
from csks_core.errors import CsksError, InvalidInputError

SETTINGS_FILE = "csks.toml"
STARTER, DEFAULT_PAIR = "starter", "starter-2"
SHIPPED_PAIRS = (DEFAULT_PAIR, STARTER)
OLLAMA = "ollama:"  # before the name of a target that Ollama runs
DEFAULT_TARGET = "HuggingFaceTB/SmolLM3-3B"
SMALL_TARGET, SMALLEST_TARGET = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
ENGLISH = {"embedder": "sentence-transformers/all-MiniLM-L6-v2", "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2"}
MULTILINGUAL = {
    "embedder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "reranker": "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
}

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class RemoteSettings(TypedDict, total=False):
    """The settings that an answer depends on only where the target is a server."""

    target_api: str
    target_model: str
    target_top_k: int


class ModelSettings(RemoteSettings, total=False):
    """The settings that choose the models. Jobs, replies and profiles store these, and a server publishes them."""

    target: str
    pair: str
    backend: str
    quantise: bool
    context_tokens: int
    steer_by: str


REMOTE_SETTINGS = set(RemoteSettings.__annotations__)
MODEL_SETTINGS = set(ModelSettings.__annotations__) - REMOTE_SETTINGS


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CSKS_", env_ignore_empty=True, extra="forbid", frozen=True)

    home: Folder = Field(user_data_path("csks", False), description="Holds all of your data.")
    cache: Folder = Field(user_cache_path("csks", False), description="Converted models, shared between homes.")

    database_url: str = Field("", repr=False, description="A PostgreSQL database, in place of the home's SQLite file.")
    chroma_url: str = Field("", description="A Chroma server, in place of the home's index.")
    run_jobs: bool = Field(True, description="Whether a server runs jobs itself, or leaves them to `csks worker`.")

    target: str = Field(DEFAULT_TARGET, description="The model that answers: hub name, folder, `ollama:NAME` or URL.")
    pair: str = Field(DEFAULT_PAIR, description="The proxy pair: a name from `csks pairs list`, or a pair's folder.")
    backend: str = Field("auto", description="`onnx` or `transformers`. `auto` is transformers on CUDA.")
    quantise: bool = Field(True, description="Off runs every model at full precision.")
    context_tokens: int = Field(4096, ge=64, le=131_072, description="The longest prompt and answer together.")
    cache_tokens: int = Field(2800, ge=0, description="The attention cache that is kept for speed alone, in tokens.")
    threads: int = Field(0, ge=0, le=1024, description="Threads for the onnx backend; 0 is one per core.")
    steer_by: Literal["auto", "text"] = Field("auto", description="`text` steers by text even where tokens agree.")
    check_memory: bool = Field(True, description="Refuse to load models that would not fit in the free memory.")
    profile: str = Field("", description="A profile's file, which gives the models, the prompt and α.")

    target_api: Literal["auto", "llama-server", "vllm", "chat"] = Field("auto", description="The kind of server.")
    target_model: str = Field("", description="The model's name on that server, if it has several.")
    target_key: str = Field("", repr=False, description="That server's key.")
    target_top_k: int = Field(20, ge=2, le=100_000, description="How many log-probabilities to ask it for.")
    target_timeout: float = Field(120, gt=0, description="Seconds to wait for each of its replies.")

    multilingual: bool = Field(False, description="Multilingual models in place of the default embedder and reranker.")
    embedder: str = Field(ENGLISH["embedder"], min_length=1, description="Embeds passages.")
    reranker: str = Field(ENGLISH["reranker"], min_length=1, description="Scores search results.")
    reader: str = Field("deepset/roberta-base-squad2", description="Finds each passage's answer, to check answers.")
    judge: str = Field(DEFAULT_JUDGE, description="Tells whether a passage entails or contradicts a sentence.")
    judge_multilingual: bool = Field(False, description="Whether the judge knows other languages than English.")
    passage_tokens: int = Field(160, ge=32, le=8192, description="The longest passage, in the embedder's tokens.")
    relevance_floor: float = Field(0.05, ge=0, le=1, description="The least score of a relevant passage.")
    compress: bool = Field(True, description="Read only the sentences of found passages that bear on the question.")
    max_file_mb: int = Field(100, ge=1, description="The largest file that is read.")

    writer_key: str = Field("", repr=False, description="The key of the server that writes passages and examples.")

    host: str = Field("127.0.0.1", description="The address to listen on. Any but loopback needs accounts.")
    port: int = Field(7860, ge=0, le=65_535, description="The server's port; 0 picks a free one.")
    trusted_proxies: str = Field("", description="Addresses or networks whose X-Forwarded-For is believed.")
    max_requests: int = Field(16, ge=1, description="The API's requests for answers that may run or wait at once.")
    requests_per_minute: int = Field(6000, ge=1, description="The most requests of any kind from one user.")

    log_api: bool = Field(False, description="Keep the API's chat completions in the history.")
    log_api_days: int = Field(30, ge=1, le=36_500, description="How long those are kept.")
    log_api_compare: bool = Field(True, description="Keep the unsteered answer with each, which takes longer.")

    oidc_issuer: str = Field("", description="An OpenID Connect provider, at which users can sign in.")
    oidc_client_id: str = Field("", description="The id that it knows CSKS by.")
    oidc_client_key: str = Field("", repr=False, description="That client's secret.")
    oidc_name_claim: str = Field("email", min_length=1, description="The claim that names a user's account.")
    oidc_sign_up: bool = Field(False, description="Make a plain account for anyone whom the provider signs in.")

    @field_validator("target")
    @classmethod
    def _no_password(cls, target: str) -> str:
        if _is_url(target) and "@" in target.split("/")[2]:
            raise CsksError("The target's address holds a password. Give it as the target_key setting.")
        return target

    @field_validator(*ENGLISH)
    @classmethod
    def _in_any_language(cls, name: str, info: ValidationInfo) -> str:
        role = str(info.field_name)
        return MULTILINGUAL[role] if info.data.get("multilingual") and name == ENGLISH[role] else name

    @field_validator("chroma_url", "oidc_issuer")
    @classmethod
    def _an_address(cls, url: str, info: ValidationInfo) -> str:
        if (url := url.strip()) and (not _is_url(url) or "@" in url.split("/")[2]):
            example = "http://HOST:8000" if info.field_name == "chroma_url" else "https://HOST/PATH"
            raise CsksError(f"The setting {info.field_name} must look like {example}, and hold no password.")
        return re.sub("^https?", lambda scheme: scheme[0].lower(), url.rstrip("/"), flags=re.IGNORECASE)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        home = init_settings().get("home") or env_settings().get("home") or cls.model_fields["home"].default
        return init_settings, env_settings, InitSettingsSource(settings_cls, saved_settings(Path(home).expanduser()))

    @classmethod
    def load(cls, **given: Any) -> "Settings":
        """The settings in force. An argument that is None is left to the variables and the file."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            cause = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"].lower()
            raise InvalidInputError(
                f"The setting {name} = {problem['input']!r} cannot be used: {cause}. "
                f"Check the flag, CSKS_{name.upper()} and {SETTINGS_FILE}."
            ) from error

    def changed(self, **changes: Any) -> "Settings":
        return Settings.load(**self._as_given().model_dump() | changes)

    def _as_given(self) -> "Settings":
        """Without the models that `multilingual` chose, so that they go when it is turned off."""
        chosen = [role for role, name in MULTILINGUAL.items() if self.multilingual and getattr(self, role) == name]
        return self.model_copy(update={role: ENGLISH[role] for role in chosen})

    @property
    def remote(self) -> bool:
        return self.ollama or _is_url(self.target)

    @property
    def ollama(self) -> bool:
        return self.target.lower().startswith(OLLAMA)

    @property
    def pairs_folder(self) -> Path:
        return self.home / "pairs"

    def stored_pair(self) -> Path | None:
        """The folder of the home's pair that `pair` names, if it names one."""
        return next(
            (path for path in self.pairs_folder.glob("*") if path.name.casefold() == self.pair.casefold()), None
        )

    def models(self, only: set[str] | None = None) -> ModelSettings:
        """The settings that choose the models, as another process can use them, whatever its working folder."""
        names = MODEL_SETTINGS | REMOTE_SETTINGS if self.remote else MODEL_SETTINGS
        names = names if only is None else names & only
        chosen = self.model_dump(include=names)
        for name in {"target", "pair"} & names:
            listed = name == "pair" and (self.pair in SHIPPED_PAIRS or self.stored_pair())
            if not listed and (folder := Path(chosen[name]).expanduser()).is_dir():
                chosen[name] = str(folder.resolve())
        return cast(ModelSettings, chosen)

    def portable_models(self) -> ModelSettings:
        """The same, for another home, which would not know a pair by its name."""
        return self.models() | {"pair": str(folder)} if (folder := self.stored_pair()) else self.models()

    def save(self, *names: str) -> None:
        """Write these settings to the home's file, keeping the rest of it as the user wrote it."""
        path = self.home / SETTINGS_FILE
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
        document.update(self._as_given().model_dump(mode="json", include=set(names)))
        with replacing(path, private=True) as file:  # It may hold keys.
            file.write(tomlkit.dumps(document).encode())


def _is_url(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def saved_settings(home: Path) -> dict[str, Any]:
    """Those in the home's file."""
    path = home / SETTINGS_FILE
    try:
        found = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except (ValueError, OSError) as error:
        raise InvalidInputError(f"{path} is not a UTF-8 TOML file: {error}. Correct it or remove it.") from error
    return {name.lower(): value for name, value in found.items()}
