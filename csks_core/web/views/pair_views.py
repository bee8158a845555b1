"""Pairs and targets as HTML."""

from collections.abc import Sequence
from pathlib import Path

from csks_core.models.families import FAMILIES
from csks_core.settings import STARTER
from csks_core.steering.pairs import Pair, PairScores
from csks_core.training.scoring import score_table
from csks_core.web.markup import Markup, action, join, table, tag
from csks_core.web.routes import pair_path


def pairs(listed: Sequence[Pair], active: Path | None) -> Markup:
    return join(tag("h3", "Pairs", cls="section"), *(_pair(pair, pair.folder == active) for pair in listed))


def scores(stored: PairScores) -> Markup:
    header, rows = score_table(stored)
    about = f"Steering {Path(str(stored.get('target'))).name}. Out of 100, with 95% intervals; higher is better."
    return join(table(header, rows, "scores"), tag("p", about, cls="hint")) if rows else join()


def targets() -> Markup:
    rows = ([*family[:3], "Yes" if family.run else "Never"] for family in FAMILIES)
    hint = "Any instruction-tuned model will do, with a pair that has its tokenizer. The GPU figures are calculated."
    return join(
        tag("h3", "Targets", cls="section"),
        table(["Target", "Its proxies' base", "Memory", "Run by us"], rows),
        tag("p", hint, cls="hint"),
    )


def _pair(pair: Pair, active: bool) -> Markup:
    buttons = [] if active else [action("Use", "use", pair.name)]
    buttons.append(tag("a", "Export", cls="action", href=pair_path(pair.name), download=f"{pair.name}.zip"))
    if not active and pair.name != STARTER:
        buttons.append(action("Delete", "remove", pair.name, f"Delete the pair {pair.name}? This cannot be undone."))
    training = pair.training
    made = f"The {training.get('recipe')} recipe, on {training.get('data')}" if training else "Trained elsewhere"
    settings = table(["Setting", ""], ([key.replace("_", " "), str(value)] for key, value in training.items()), "words")
    return tag(
        "article",
        tag(
            "header",
            tag("b", pair.name),
            tag("span", "in use", cls="chip finished") if active else "",
            tag("span", pair.base, cls="where"),
            tag("div", *buttons, cls="chips"),
        ),
        tag("details", tag("summary", made), settings, cls="hint") if training else tag("p", made, cls="hint"),
        scores(pair.scores),
        cls="passage job chosen" if active else "passage job",
        data_pair=pair.name,
    )
