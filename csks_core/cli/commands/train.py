"""`csks train`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from csks_core.cli import following, options
from csks_core.cli.commands.pairs import print_pair
from csks_core.cli.options import Detach, Home, Json, open_workspace
from csks_core.cli.terminal import print_json, say
from csks_core.errors import InvalidInputError

if TYPE_CHECKING:
    from csks_core.training.examples import Example


def train(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="Questions and answers. [default: the shipped facts]"),
    ] = None,
    *,
    name: Annotated[str, typer.Option(help="The new pair's name.")],
    recipe: Annotated[Literal["paired", "paper"], typer.Option(help="How the examples are made.")] = "paired",
    collection: Annotated[str | None, typer.Option(help="Train on this collection's documents, not a file.")] = None,
    target: Annotated[str | None, typer.Option(help="The model to steer. [default: the present one]")] = None,
    base: Annotated[str | None, typer.Option(help="The small model to train. [default: the present pair's]")] = None,
    limit: options.Limit = None,
    examples: Annotated[int | None, typer.Option(help="For the paired recipe to make. [default: up to 4000]")] = None,
    only_own: Annotated[bool, typer.Option("--only-own", help="Mix none of the shipped facts into yours.")] = False,
    afresh: Annotated[bool, typer.Option("--afresh", help="Start from the base, not from the shipped pair.")] = False,
    steps: Annotated[int | None, typer.Option(help="For each proxy, in place of whole epochs.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the examples. [default: the recipe's]")] = None,
    rank: Annotated[int | None, typer.Option(help="Of the LoRA adapters. [default: the recipe's]")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Examples in a step. [default: 4 to go on, or else 8]")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its peak. [default: the recipe's]")] = None,
    seed: options.Seed = 0,
    writer_url: options.WriterUrl = "",
    writer_model: options.WriterModel = "",
    preview: Annotated[bool, typer.Option("--preview", help="Only show the estimate and a few examples.")] = False,
    detach: Detach = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Train a proxy pair, and say whether it beats the one that it would replace."""
    from csks_core.training.plans import Choices
    from csks_core.work import finished

    if files and collection:
        raise InvalidInputError("Give a file or --collection, not both.")
    workspace = open_workspace(home)
    trainings, models = workspace.trainings, workspace.models.for_jobs()
    choices = Choices(
        name,
        recipe,
        target=target,
        base=base,
        limit=limit,
        examples=examples,
        with_shipped=not only_own,
        steps=steps,
        epochs=epochs,
        rank=rank,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        writer_url=writer_url,
        writer_model=writer_model,
        afresh=afresh,
    )
    data = trainings.files(files) if files else trainings.collection(collection) if collection else None
    plan = trainings.plan(choices, data, models)
    cost = trainings.estimate(plan, models)
    say("\n".join(cost.sentences()), err=True)
    if preview:
        shown = finished(trainings.preview(plan, models))
        if as_json:
            print_json(estimate=asdict(cost), examples=[_texts(example) for example in shown])
        for texts in () if as_json else map(_texts, shown):
            for label, text in texts.items():
                say(f"{label.replace('_', ' ').capitalize()}: {text}", bold=label == "kind")
        return
    run = trainings.start(plan, cost, models)
    if not following.see_through(workspace, run, detach, as_json, "run", pair=plan.name):
        return
    pair = workspace.pairs.get(plan.name)
    if as_json:
        print_json(run=run, pair=pair.name, path=pair.folder, scores=pair.scores)
    else:
        print_pair(pair)
        say(f"`csks pairs use '{pair.name}'` switches to it.")


def _texts(example: "Example") -> dict[str, str]:
    texts = {"kind": example.kind}
    for side, lesson in (("positive", example.positive), ("negative", example.negative)):
        if side == "positive" or lesson.prompt != example.positive.prompt:
            texts["prompt" if side == "positive" else "negative_prompt"] = lesson.read()
        texts[side] = lesson.completion
    return texts
