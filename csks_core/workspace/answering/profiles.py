"""The profile in force, which gives a question its defaults, and the trust curve that is a part of it."""

from typing import Any

from csks_core.answering.profiles import AS_OPTIONS, Profile
from csks_core.answering.request import check_decline, check_min_support
from csks_core.answering.trust import TrustCurve
from csks_core.errors import InvalidInputError
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.indexing import Indexer
from csks_core.workspace.home import Home
from csks_core.workspace.names import DEFAULT_COLLECTION, collection_name
from storage.preferences import get_preference, set_preference

_APPLIED, _CURVE, _GROUNDED = "profile", "trust_curve", "grounded_collections"


class Profiles:
    """A file that this process or the running server was started with comes first, and then the applied profile."""

    def __init__(self, home: Home, indexer: Indexer) -> None:
        self._home, self._database, self._indexer = home, home.database, indexer
        self.own_file = Profile.read(home.settings.profile) if home.settings.profile else None

    def from_file(self) -> Profile | None:
        server = None if self.own_file else self._indexer.server()
        return Profile.model_validate(server.profile) if server and server.profile else self.own_file

    def current(self) -> Profile:
        if profile := self.from_file():
            return profile
        with self._database.reading() as session:
            applied, points = get_preference(session, _APPLIED), get_preference(session, _CURVE)
        return Profile.model_validate((applied or {}) | {"curve": points or TrustCurve().points})

    def question(self, text: str, **given: Any) -> Question:
        """What is None, or not given, is the searched collection's default, or else the profile's."""
        profile, given = self.current(), {name: value for name, value in given.items() if value is not None}
        defaults: dict[str, Any] = {"alpha": profile.default_alpha, **profile.model_dump(include=AS_OPTIONS)}
        if given.get("beside_search") or not given.keys() & {"context", "documents"}:
            defaults["grounded"] = self.grounded(given.get("collection", DEFAULT_COLLECTION))
            defaults["compress"] = self.compresses()
        return Question(text, **defaults | given)

    def compresses(self) -> bool:
        """Whether the passages that a search finds are cut, unless a question says otherwise."""
        return self._home.settings.compress and self.current().compress

    def grounded(self, collection: str) -> bool:
        """Whether a question to this collection is grounded, unless it says otherwise."""
        own = self.grounded_collections().get(collection_name(collection))
        return self.current().grounded if own is None else own

    def grounded_collections(self) -> dict[str, bool]:
        """The collections that have a default of their own."""
        with self._database.reading() as session:
            return dict(get_preference(session, _GROUNDED) or {})

    def set_grounded(self, collection: str, grounded: bool | None) -> None:
        """None leaves it to the profile again."""
        with self._database.writing() as session:
            defaults = (get_preference(session, _GROUNDED) or {}) | {collection_name(collection): grounded}
            set_preference(session, _GROUNDED, {name: own for name, own in defaults.items() if own is not None})

    def set_grounding(self, grounded: bool | None, decline: str | None, min_support: float | None) -> None:
        """Change these in the applied profile. What is None stays."""
        changes = {
            "grounded": grounded,
            "decline": None if decline is None else check_decline(decline),
            "min_support": None if min_support is None else check_min_support(min_support),
        }
        if given := {name: value for name, value in changes.items() if value is not None}:
            self.apply(self.current().model_copy(update=given))

    def apply(self, profile: Profile) -> None:
        """Its α, method, prompt and grounding count from the next question. The models and the curve stay."""
        self._set(_APPLIED, profile.model_dump(mode="json"))

    def reset(self) -> None:
        """Automatic α and the default prompt again. Grounding stays as it is."""
        self.apply(Profile(**self.current().model_dump(include={"grounded", "decline", "min_support"})))

    def curve(self) -> TrustCurve:
        return TrustCurve(self.current().curve)

    def set_curve(self, curve: TrustCurve | None) -> None:
        """None brings the default back."""
        self._set(_CURVE, curve and curve.points)

    def _set(self, name: str, value: object) -> None:
        if self.from_file():
            raise InvalidInputError(
                "CSKS was started with a profile's file, which sets α, grounding and the trust curve. Edit that "
                "file and start again, or start without --profile."
            )
        with self._database.writing() as session:
            set_preference(session, name, value)
