"""Training runs: plan one, see what it would cost and learn from, start it, and read its losses and scores."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csks_core.errors import EmptyCollectionError
from csks_core.evaluation.choices import FOR_NEGATIVE, FOR_POSITIVE
from csks_core.evaluation.datasets import Dataset, joined
from csks_core.models.pytorch.importing import IMPORTING
from csks_core.settings import ModelSettings, Settings
from csks_core.steering.pairs import SIDES, Pair, PairScores, TrainingRecord
from csks_core.training.examples import Example
from csks_core.training.plans import Choices, Passages, TrainingPlan, make_plan
from csks_core.training.recipes import Tools
from csks_core.work import Work
from csks_core.workspace.encoders import load_embedder
from csks_core.workspace.home import Home
from csks_core.workspace.names import collection_name
from csks_core.workspace.runs.datasets import Datasets
from csks_core.workspace.runs.pairs import Pairs
from csks_core.workspace.scheduling.board import Job, Jobs
from storage.passages import distinct_texts

if TYPE_CHECKING:
    from csks_core.training.estimates import Cost

LOSS_STEP, TIME_STEP, PAIR_STEP, SCORES_STEP = "loss ", "time", "pair", "scores"

_PREVIEWED, _PREVIEW_PIECES, _PREVIEW_TRIES = 6, 2, 6


@dataclass(frozen=True)
class Training:
    """A training's job, with its results so far. The job's id is the run's."""

    job: Job
    target: str
    estimate: tuple[str, ...]  # of its cost; once it has taken some steps, the time that those give
    losses: dict[str, list[tuple[int, int, float]]]  # by side: the step, of how many, and its loss
    pair: str | None  # its name, once it is in the list
    scores: PairScores
    pair_deleted: bool = False  # since; another may have its name now


class Trainings:
    def __init__(self, home: Home, jobs: Jobs, datasets: Datasets, pairs: Pairs) -> None:
        self._home, self._jobs, self._datasets, self._pairs = home, jobs, datasets, pairs
        self._about = lru_cache(8)(self._read_about)  # A plan holds all of its data, and a live page asks often.

    def files(self, paths_or_names: Sequence[str]) -> Dataset:
        """As one set. One of the authors' files brings the others that lie beside it."""
        parts = [self._datasets.find(one) for one in paths_or_names]
        first = Path(paths_or_names[0]).expanduser()
        if len(parts) == 1 and first.is_file() and parts[0].items[0].part in (FOR_POSITIVE, FOR_NEGATIVE):
            beside = (
                first.with_name(f"ecqa-{end}") for end in ("positive.csv", "negative.json", "negative-contexts.json")
            )
            parts += [self._datasets.read(path) for path in beside if path.is_file() and path != first]
        return joined(", ".join(part.name for part in parts), parts)

    def collection(self, name: str) -> Passages:
        with self._home.database.reading() as session:
            texts = distinct_texts(session, name := collection_name(name))
        if not texts:
            raise EmptyCollectionError(f"There are no documents in the collection '{name}'. Choose another.")
        return Passages(f"the collection {name}", texts)

    def plan(self, choices: Choices, data: Dataset | Passages | None, models: ModelSettings) -> TrainingPlan:
        """By default the pair is for the present target, on the present pair's base."""
        settings = self._home.settings.changed(**models)
        given = (choices.target or settings.target, choices.base or Pair.named_in(settings).base)
        target, base = (settings.changed(target=name.strip()).models({"target"})["target"] for name in given)
        return make_plan(replace(choices, name=self._pairs.free_name(choices.name)), data, target, base)

    def estimate(self, plan: TrainingPlan, models: ModelSettings) -> "Cost":
        """It refuses a plan that could not run."""
        with IMPORTING:
            from csks_core.training.estimates import estimate

        return estimate(plan, self._home.settings.changed(**models))

    def preview(self, plan: TrainingPlan, models: ModelSettings) -> Work[list[Example]]:
        """A few examples, first those where P and N differ. Where a model must write for them, it does so now."""
        recipe, written = plan.recipe, list[list[str]]()
        if recipe.to_write():
            own = tools(plan, self._home.settings.changed(**models))
            while sum(map(bool, written)) < _PREVIEW_PIECES and len(written) < _PREVIEW_TRIES:
                written.append((yield from recipe.write(len(written), own)))
        if recipe.name == "paired":
            if recipe.passages and len({texts[1].casefold() for texts in written if texts}) < _PREVIEW_PIECES:
                return []  # One answer has no rival.
            recipe = replace(recipe, examples=50, with_shipped=False)
        examples = recipe.material(written).examples
        return sorted(examples[: 2 * _PREVIEWED], key=lambda one: one.positive == one.negative)[:_PREVIEWED]

    def start(self, plan: TrainingPlan, cost: "Cost", models: ModelSettings) -> int:
        title = f"Train {self._pairs.free_name(plan.name)}: {plan.recipe.name}, on {plan.data}"
        spec = replace(
            plan,
            hyper=replace(plan.hyper, modules=cost.modules),
            scratch=secrets.token_hex(8),
            estimate=tuple(cost.sentences()),
        )
        return self._jobs.submit("training", title, spec, models)

    def all(self) -> list[Job]:
        return self._jobs.find("training")

    def get(self, run_id: int) -> Training:
        job = self._jobs.get(run_id, "training")

        def values(prefix: str) -> list[Any]:
            return [result.value for result in self._jobs.results(run_id, prefix)]

        losses = {side: [(step, steps, loss) for step, steps, loss in values(LOSS_STEP + side)] for side in SIDES}
        (pair,), (scores,) = values(PAIR_STEP) or [None], values(SCORES_STEP) or [PairScores()]
        target, estimate, record = self._about(run_id, job.attempt)
        made = pair and self._pairs.made_by(str(record["run"]), pair)
        deleted = bool(pair) and not (made and made.name == pair and _origin(made.training) == _origin(record))
        return Training(job, target, tuple(values(TIME_STEP)) or estimate, losses, pair, scores, deleted)

    def _read_about(self, run_id: int, _attempt: int) -> tuple[str, tuple[str, ...], TrainingRecord]:
        """After a restore the id may be another run's, and the attempt is then new."""
        plan = self._jobs.spec(run_id, TrainingPlan)
        return plan.target, plan.estimate, plan.record() | {"run": plan.scratch}


def _origin(record: TrainingRecord) -> list[object]:
    return [record.get(key) for key in ("recipe", "data_hash", "seed", "rank", "learning_rate")]


def tools(plan: TrainingPlan, settings: Settings) -> Tools:
    from csks_core.evaluation.building.builder import TargetGenerator, TextGenerator
    from csks_core.evaluation.building.services import ChatServer
    from csks_core.steering.completer import Completer

    generate: TextGenerator = ChatServer(plan.writer_url, plan.writer_model, settings.writer_key)
    if not plan.writer_url:
        generate = TargetGenerator(Completer(settings))
    return Tools(generate, lambda texts: load_embedder(settings).embed_passages(texts))
