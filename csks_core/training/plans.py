"""What a training will do, checked and fixed before it starts, so that it can be resumed."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal, TypeAlias, cast

from csks_core.answering.request import check_count
from csks_core.errors import BadDataError, InvalidInputError
from csks_core.evaluation.building.services import check_generator
from csks_core.evaluation.choices import FOR_POSITIVE
from csks_core.evaluation.datasets import Dataset
from csks_core.evaluation.items import Item, digest, sample
from csks_core.evaluation.requirements import all_spellings
from csks_core.settings import DEFAULT_PAIR
from csks_core.steering.methods import DEFAULT_METHOD
from csks_core.steering.pairs import Pair, TrainingRecord
from csks_core.training.facts import DATA
from csks_core.training.habits import SHIPPED_HABITS
from csks_core.training.hyperparameters import CONTINUED, PAPER, Hyperparameters
from csks_core.training.paired_recipe import PairedRecipe
from csks_core.training.paper_recipe import PaperRecipe, ready_made
from csks_core.training.recipes import HELD_OUT, MIN_QUESTIONS, require_enough

RecipeName: TypeAlias = Literal["paired", "paper"]

SHIPPED_DATA = "the shipped facts and habits"
WRITTEN_LIMIT = 200  # questions or passages that a model writes for, unless a limit is given

_MOST = {"limit": 100_000, "examples": 200_000, "steps": 100_000, "epochs": 100, "rank": 256, "batch_size": 256}
_LABELS = {"limit": "limit on questions", "rank": "rank", "batch_size": "batch size"}


@dataclass(frozen=True)
class Choices:
    """What a user chooses. None is the recipe's own value."""

    name: str
    recipe: RecipeName = "paired"
    target: str | None = None  # that the pair is to steer
    base: str | None = None
    limit: int | None = None  # of the data's questions or passages
    examples: int | None = None
    with_shipped: bool = True
    steps: int | None = None
    epochs: int | None = None
    rank: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    writer_url: str = ""  # of an OpenAI-compatible server; without one the present target writes
    writer_model: str = ""
    afresh: bool = False  # from the base, even where it could go on from the shipped pair


@dataclass(frozen=True)
class Passages:
    name: str
    texts: Sequence[str]


@dataclass(frozen=True)
class TrainingPlan:
    """Jobs store these: a new field needs a default."""

    name: str
    target: str
    base: str
    data: str
    data_hash: str
    recipe: PairedRecipe | PaperRecipe
    hyper: Hyperparameters
    writer_url: str = ""
    writer_model: str = ""
    scratch: str = ""  # the job's folder
    estimate: tuple[str, ...] = ()  # as the user was told it
    start: str = ""  # the shipped pair whose training it goes on with
    method: str = DEFAULT_METHOD  # that it is scored with

    def record(self) -> TrainingRecord:
        """For the pair's manifest."""
        about = {"recipe": self.recipe.name, "data": self.data, "data_hash": self.data_hash}
        return cast(TrainingRecord, about | ({"start": self.start} if self.start else {}) | asdict(self.hyper))


def make_plan(choices: Choices, data: Dataset | Passages | None, target: str, base: str) -> TrainingPlan:
    _check(choices)
    changed = {key: value for key, value in asdict(choices).items() if key in vars(PAPER) and value is not None}
    start = DEFAULT_PAIR if _continues(choices, data, base) else ""
    hyper = replace(PAPER if choices.recipe == "paper" else CONTINUED if start else Hyperparameters(), **changed)
    written = choices.limit or WRITTEN_LIMIT
    if hyper.steps:  # What a short run would never read is not written.
        written = min(written, max(hyper.steps * hyper.batch_size + HELD_OUT, 2 * MIN_QUESTIONS))
    recipe = _paper(choices, data, written) if choices.recipe == "paper" else _paired(choices, data, written)
    if start and isinstance(recipe, PairedRecipe) and not choices.examples and choices.with_shipped:
        recipe = replace(recipe, examples=recipe.enough_to_continue())
    name, server = data.name if data else SHIPPED_DATA, (choices.writer_url, choices.writer_model)
    plan = TrainingPlan(choices.name, target, base, name, _digest(data), recipe, hyper, *server)
    return replace(plan, start=start)


def _continues(choices: Choices, data: Dataset | Passages | None, base: str) -> bool:
    """A user's data are too few to teach steering, so they go on top of the shipped pair wherever that can be done."""
    alike = choices.recipe == "paired" and base == Pair.open().base and choices.rank in (None, CONTINUED.rank)
    return alike and not choices.afresh and data is not None


def _check(choices: Choices) -> None:
    for name, most in _MOST.items():
        label = _LABELS.get(name, f"number of {name}")
        if (value := getattr(choices, name)) is not None and check_count(value, label) > most:
            raise InvalidInputError(f"The {label} is {value:,}. Keep it to {most:,}.")
        if name in ("limit", "examples") and value is not None and value < MIN_QUESTIONS:
            raise InvalidInputError(f"The {label} is {value}. A pair needs at least {MIN_QUESTIONS}. Raise it.")
    if choices.learning_rate is not None and not 0 < choices.learning_rate <= 1:
        raise InvalidInputError(f"The learning rate is {choices.learning_rate}. Give one above 0 and at most 1.")
    if not 0 <= choices.seed < 2**31:
        raise InvalidInputError(f"The seed is {choices.seed}. Give one from 0 to {2**31 - 1:,}.")
    check_generator(choices.writer_url, choices.writer_model)


def _paired(choices: Choices, data: Dataset | Passages | None, written: int) -> PairedRecipe:
    recipe = PairedRecipe(examples=choices.examples, with_shipped=choices.with_shipped, seed=choices.seed)
    if isinstance(data, Passages):
        texts = random.Random(choices.seed).sample(data.texts, min(written, len(data.texts)))
        require_enough(len(texts), f"passages in {data.name}")
        return replace(recipe, passages=tuple(texts))
    if data:
        named = (replace(item, answers=item.answers or tuple(all_spellings(item.must)[:1])) for item in data.items)
        answered = [item for item in named if item.part != FOR_POSITIVE and item.answers]
        items = _distinct(answered, choices.limit, choices.seed)
        require_enough(len(items), f"different questions with true answers in {data.name}")
        return replace(recipe, items=tuple(items))
    return recipe


def _paper(choices: Choices, data: Dataset | Passages | None, written: int) -> PaperRecipe:
    if not isinstance(data, Dataset):
        raise InvalidInputError("The paper's recipe needs a file of multiple-choice questions. Choose one.")
    if ready := ready_made(data.items):
        ready = random.Random(choices.seed).sample(ready, len(ready))[: choices.limit]
        require_enough(len(ready), f"ready-made examples in {data.name}")
        return PaperRecipe("paper", tuple(item for item, _ in ready), tuple(own for _, own in ready), choices.seed)
    if not (with_options := [item for item in data.items if item.options]):
        raise BadDataError(f"{data.name} has no options, which the paper's recipe needs. Use the paired recipe.")
    items = _distinct(with_options, written, choices.seed)
    require_enough(len(items), f"different multiple-choice questions in {data.name}")
    return PaperRecipe(items=tuple(items), seed=choices.seed)


def _distinct(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """A repeated question could be both trained on and held out."""
    return sample(list({item.question.casefold(): item for item in reversed(items)}.values()), limit, seed)


def _digest(data: Dataset | Passages | None) -> str:
    if isinstance(data, Dataset):
        return digest(data.items)
    files = [DATA / "facts.toml", DATA / "wording.toml", *sorted(SHIPPED_HABITS.glob("*.toml"))]
    texts = data.texts if data else [path.read_text(encoding="utf-8") for path in files]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()
