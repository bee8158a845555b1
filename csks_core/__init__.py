"""CSKS: a dial for how far a language model trusts its documents."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Nothing leaves the machine unless the user set that up. These libraries read the switches when first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")

if TYPE_CHECKING:
    from csks_core.answering.answers import Answer, Comparison, Piece
    from csks_core.answering.checker import Checker
    from csks_core.answering.processor import SteeringProcessor
    from csks_core.answering.profiles import Profile
    from csks_core.answering.steerer import Steerer
    from csks_core.answering.trust import Calibrated, TrustCurve
    from csks_core.errors import CsksError, ProfileWarning
    from csks_core.passages import Passage
    from csks_core.steering.prompts import Turn
    from csks_core.verifying.findings import Citation, Claim

__all__ = [
    "Answer",
    "Calibrated",
    "Checker",
    "Citation",
    "Claim",
    "Comparison",
    "CsksError",
    "Passage",
    "Piece",
    "Profile",
    "ProfileWarning",
    "Steerer",
    "SteeringProcessor",
    "TrustCurve",
    "Turn",
]

_ANSWERING = ("trust", "answers", "profiles", "checker", "steerer", "processor")
_LIGHTEST_FIRST = ("errors", "passages", "steering.prompts", *(f"answering.{module}" for module in _ANSWERING))


def __getattr__(name: str) -> Any:
    """Import on first use, so that `csks --help` loads no torch."""
    if name in __all__:
        for module in _LIGHTEST_FIRST:
            if found := getattr(import_module(f"csks_core.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
