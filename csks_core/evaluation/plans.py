"""What a run will ask, checked and fixed before it starts, so that it can be resumed and repeated."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from csks_core.answering.request import RequestOptions, check_alpha_count, check_count
from csks_core.answering.trust import ALPHA_LIMIT, Alpha, parse_alpha
from csks_core.errors import InvalidInputError
from csks_core.evaluation.datasets import Dataset, shipped
from csks_core.evaluation.items import Item, digest, sample, with_irrelevant
from csks_core.evaluation.trials import MULTIPLE_CHOICE, Arm, Form
from csks_core.steering.methods import DEFAULT_METHOD, METHODS, method_named

AS_HOME = "as the home answers"  # in place of a method
DEFAULT_METHODS = ("origin", "prompt", "cad", DEFAULT_METHOD)
DEFAULT_ALPHAS = (-1.5, -0.5, 0.0, 0.5, 1.5)


@dataclass(frozen=True)
class AsHome:
    """How a home answers a question about its collection."""

    alpha: Alpha
    options: RequestOptions


@dataclass(frozen=True)
class EvaluationPlan:
    """Runs store these: a new field needs a default."""

    data: str
    format: str
    data_hash: str  # of the whole set
    data_size: int
    items: tuple[Item, ...]
    arms: tuple[Arm, ...]
    form: Form
    seed: int
    collection: str | None = None  # searched for the questions that have no passages
    notes: tuple[str, ...] = ()
    min_support: float | None = None  # Where it is given, each answer is checked as a grounded one would be.
    compress: bool = False  # the passages that a search finds
    documents: str = ""  # the fingerprint of the collection that is searched
    as_home: AsHome | None = None  # Each question is then asked once, as a user would ask it.


def make_plan(
    dataset: Dataset,
    methods: Iterable[str] = DEFAULT_METHODS,
    alphas: Iterable[object] = DEFAULT_ALPHAS,
    form: Form | None = None,
    limit: int | None = None,
    seed: int = 0,
    collection: str | None = None,
) -> EvaluationPlan:
    """Without a form, questions are asked as multiple choice if all of them have options."""
    arms = _arms(methods, alphas)
    if limit is not None:
        check_count(limit, "number of questions")
    everything = dataset.items
    form = form or (MULTIPLE_CHOICE if all(item.options for item in everything) else "written")
    if form == MULTIPLE_CHOICE and (termed := next((item for item in everything if item.has_terms), None)):
        raise InvalidInputError(
            f"{termed.place} has “must” or “must not”, which cannot mark a letter. Ask for written answers."
        )
    if form == MULTIPLE_CHOICE and (bare := next((item for item in everything if not item.options), None)):
        raise InvalidInputError(f"{bare.place} has no false answer, so it has no letters. Ask for written answers.")
    if form == "written" and any(item.needs_options for item in everything):
        raise InvalidInputError(f"The questions of {dataset.name} refer to their options. Ask for letters.")
    pools = [everything, shipped("starter").items]
    items = tuple(with_irrelevant(item, pools, seed) for item in sample(everything, limit, seed))
    return EvaluationPlan(
        dataset.name,
        dataset.format,
        digest(everything),
        len(everything),
        items,
        arms,
        form,
        seed,
        collection,
        dataset.notes,
    )


def plan_as_home(dataset: Dataset, how: AsHome, collection: str | None) -> EvaluationPlan:
    if any(item.needs_options for item in dataset.items):
        raise InvalidInputError(f"The questions of {dataset.name} refer to their options. Give open questions.")
    about = dataset.name, dataset.format, digest(dataset.items), len(dataset.items), dataset.items
    return EvaluationPlan(*about, (Arm(AS_HOME, None),), "written", 0, collection, dataset.notes, as_home=how)


def listed(text: str) -> list[str]:
    """A list as a person types it. Where semicolons or spaces part it, a comma between digits is a decimal mark."""
    commas_part = not re.search(r"[;\s]", text.strip())
    return [part for part in re.split(r",+" if commas_part else r"[;\s]+|(?<!\d),|,(?!\d)", text.strip()) if part]


def _fixed(alpha: object) -> float:
    with suppress(InvalidInputError):
        if not isinstance(number := parse_alpha(alpha), str):
            return number
    raise InvalidInputError(
        f"α is {alpha!r}. An evaluation takes only numbers for α, within ±{ALPHA_LIMIT} (−2 to 2 is the useful range)."
    )


def _arms(methods: Iterable[str], alphas: Iterable[object]) -> tuple[Arm, ...]:
    names = [name.strip().lower().replace("_", "-") for name in methods]
    numbers = sorted(set(map(_fixed, alphas)))
    check_alpha_count(len(numbers))
    if not names:
        raise InvalidInputError("No method is chosen. Choose at least one.")
    arms = []
    for name in dict.fromkeys(METHODS if "all" in names else names):
        fixed = [0.0 if name == "origin" else None]
        arms += [Arm(name, alpha) for alpha in (fixed if method_named(name).alpha == "none" else numbers)]
    return tuple(arms)
