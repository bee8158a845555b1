"""What a plan would cost on this machine, and whether it can run at all. No weights are downloaded for this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from csks_core.errors import BadDataError, NotEnoughMemoryError, UnsupportedModelError
from csks_core.models.files.size import size_of
from csks_core.models.loading import describe, load_models, positions
from csks_core.settings import Settings
from csks_core.training import batches
from csks_core.training.batches import IGNORED, MAX_EXAMPLE_TOKENS, Encoded
from csks_core.training.examples import Example
from csks_core.training.hardware import Hardware
from csks_core.training.plans import TrainingPlan
from csks_core.training.recipes import MIN_QUESTIONS
from csks_core.wording import counted

_CHARACTERS_PER_TOKEN = 4.5
_WRITING_SECONDS = {False: 7e-11, True: 1e-12}  # a token and weight, with its share of the prompt: on a CPU, on CUDA


@dataclass(frozen=True)
class Cost:
    hardware: str
    examples: int
    steps: int  # for each proxy
    seconds: float
    memory: float  # bytes
    pieces: int  # to write first
    writing_seconds: float | None  # None where a server writes
    modules: tuple[str, ...]  # the layers that take the adapters, as this base names them
    start: str = ""

    def sentences(self) -> list[str]:
        said = [
            f"P and N each take {counted(self.steps, 'step')} over {counted(self.examples, 'example')}. "
            f"On {self.hardware}, that needs {self.memory / 1e9:.1f} GB of memory, and at least "
            f"{_duration(self.seconds)}. Its first steps will tell how long."
        ]
        if self.start:
            said.insert(0, f"It goes on from the shipped pair, {self.start}.")
        if self.pieces and self.writing_seconds is None:
            said.append(f"First {self.pieces:,} questions or passages are sent to the writer's server.")
        elif self.pieces:
            time = _duration(self.writing_seconds or 0)
            said.append(f"First the target writes for {self.pieces:,} questions or passages, in very roughly {time}.")
        return said


def scheduled(plan: TrainingPlan, examples: Sequence[Example]) -> tuple[int, list[list[Encoded]]]:
    """How many of the examples fit, and the batches that they make."""
    config, tokenizer, template = describe(plan.base)
    encoded = batches.encode(tokenizer, template, examples, positions(config))
    if len(encoded) < min(len(examples) / 2, MIN_QUESTIONS) or not encoded:
        longest = min(MAX_EXAMPLE_TOKENS, positions(config))
        raise BadDataError(f"Only {len(encoded):,} examples fit into {longest:,} tokens. Use shorter passages.")
    return len(encoded), batches.schedule(encoded, plan.hyper)


def estimate(plan: TrainingPlan, settings: Settings) -> Cost:
    """The settings' target is the one that would write."""
    config = describe(plan.base)[0]
    load_models(settings.changed(target=plan.target, backend="auto", check_memory=False), plan.base, ())
    modules = _lora_modules(plan, config)
    recipe, hardware = plan.recipe, Hardware.here()
    stand_ins = [recipe.stand_in(number) for number in range(recipe.to_write())]
    count, schedule = scheduled(plan, recipe.material(stand_ins).examples)
    sides = [[both[side] for both in batch] for batch in schedule for side in (0, 1)]
    longest = max(len(one.ids) for batch in sides for one in batch)
    completion = max(len(one.labels) - one.labels.count(IGNORED) for batch in sides for one in batch)
    memory = hardware.needed_bytes(config, max(map(len, sides)), longest, completion)
    if settings.check_memory and memory > (free := hardware.free_bytes()):
        raise NotEnoughMemoryError(
            f"Training on {plan.base} needs about {memory / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Lower the batch size, choose a smaller base, or close other programs."
        )
    writing = None
    if not (plan.writer_url or settings.remote):
        tokens = sum(len(text) for texts in stand_ins for text in texts) / _CHARACTERS_PER_TOKEN
        writing = tokens and tokens * size_of(describe(settings.target)[0]).parameters * _WRITING_SECONDS[hardware.cuda]
    seconds = hardware.seconds(config, [(len(batch), max(len(one.ids) for one in batch)) for batch in sides])
    return Cost(str(hardware), count, len(schedule), seconds, memory, len(stand_ins), writing, modules, plan.start)


def _lora_modules(plan: TrainingPlan, config: Any) -> tuple[str, ...]:
    """The plan names layers as Llama does. Where the base lacks a name, its layers that do the same job are taken."""
    try:
        with torch.device("meta"):
            network = AutoModelForCausalLM.from_config(config).get_decoder()
    except ValueError as error:
        raise UnsupportedModelError(f"{plan.base} is not a model that writes text. Choose another base.") from error
    linear = {name: one for name, one in network.named_modules() if isinstance(one, torch.nn.Linear)}
    by_job: dict[bool, set[str]] = {True: set(), False: set()}  # into attention, or out of an MLP
    for name, layer in linear.items():
        parent, _, own = name.rpartition(".")
        if "Attention" not in type(network.get_submodule(parent)).__name__:
            by_job[False] |= {own} if layer.out_features == config.hidden_size else set()
        elif layer.in_features == config.hidden_size < layer.out_features:  # queries, keys and values in one
            by_job[True].add(own)
    present = {name.rpartition(".")[2] for name in linear}
    named = ([name] if name in present else sorted(by_job[name != "down_proj"]) for name in plan.hyper.modules)
    if not (modules := tuple(dict.fromkeys(name for own in named for name in own))):
        raise UnsupportedModelError(f"{plan.base} has no linear layers that an adapter can take. Choose another base.")
    return modules


def measured(seconds: float) -> str:
    return f"At the pace of its first steps, training P and N takes about {_duration(seconds)} in all."


def _duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes} minute{'s' if minutes > 1 else ''}"
