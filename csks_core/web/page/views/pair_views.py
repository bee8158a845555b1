"""Pairs and targets as HTML."""

from collections.abc import Sequence
from pathlib import Path

from csks_core.evaluation.spot_check import SpotCheck
from csks_core.models.remote.ollama_server import Pulled
from csks_core.models.suggestions import Suggestion
from csks_core.settings import OLLAMA
from csks_core.steering.pairs import Pair, PairScores
from csks_core.training.scoring import score_table
from csks_core.web.markup import Markup, action, download, join, notice, progress, table, tag
from csks_core.web.routes import pair_path

IN_USE = tag("span", "in use", cls="chip finished")

_NONE_PULLED = "Ollama has no model yet. Fetch one with `ollama pull`."
_ESTIMATES = (
    "The pair in use steers any instruction-tuned model. Memory and speed are estimates. Check takes about a minute, "
    "and tries a few conflicts at each end of the dial."
)


def pairs(listed: Sequence[Pair], active: Path | None) -> Markup:
    return join(tag("h3", "Pairs", cls="section"), *(_pair(pair, pair.folder == active) for pair in listed))


def scores(stored: PairScores) -> Markup:
    header, rows = score_table(stored)
    about = f"Steering {Path(str(stored.get('target'))).name}. Out of 100, with 95% intervals; higher is better."
    verdict = notice(str(stored["verdict"])) if stored.get("verdict") else ""
    return join(verdict, table(header, rows, "scores"), tag("p", about, cls="hint")) if rows else join()


def targets(in_ollama: Sequence[Pulled] | None, suggested: Sequence[Suggestion], present: str) -> Markup:
    def buttons(target: str) -> Markup:
        active = present.casefold() in (target.casefold(), target.casefold().removesuffix(":latest"))
        use = IN_USE if active else action("Use", "use", target)
        return tag("div", use, action("Check", "check", target), cls="chips", data_target=target)

    served = [[one.name, one.about, f"{one.size / 1e9:.1f} GB", buttons(OLLAMA + one.name)] for one in in_ollama or ()]
    absent = "No Ollama answers. Start it, and its models are listed here." if in_ollama is None else _NONE_PULLED
    rows = (
        [one.target, one.memory, one.speed, "Yes" if one.run else "Never", buttons(one.target)] for one in suggested
    )
    return join(
        tag("h3", "In Ollama", cls="section"),
        table(["Model", "Weights", "Size", ""], served, "words") if served else tag("p", absent, cls="hint"),
        tag("h3", "Targets for this machine", cls="section"),
        table(["Target", "Memory", "Expected speed", "Run by us", ""], rows, "words"),
        tag("p", _ESTIMATES, cls="hint"),
    )


def check(found: SpotCheck, stopped: bool = False) -> Markup:
    if found.share < 1 and not stopped:
        label = f"Checking {found.target}. A first use downloads and converts it."
        return join(progress(label, found.share or None), action("Stop", "stop", None))
    return tag("div", *(tag("p", sentence) for sentence in found.sentences()), cls="notice info", role="status")


def _pair(pair: Pair, active: bool) -> Markup:
    buttons = [] if active else [action("Use", "use", pair.name)]
    buttons.append(download("Export", pair_path(pair.name)))
    if not active and not pair.shipped:
        buttons.append(action("Delete", "remove", pair.name, f"Delete the pair {pair.name}? This cannot be undone."))
    training = pair.training
    made = f"The {training.get('recipe')} recipe, on {training.get('data')}" if training else "Trained elsewhere"
    settings = table(["Setting", ""], ([key.replace("_", " "), str(value)] for key, value in training.items()), "words")
    return tag(
        "article",
        tag(
            "header",
            tag("b", pair.name),
            IN_USE if active else "",
            tag("span", pair.base, cls="where"),
            tag("div", *buttons, cls="chips"),
        ),
        tag("details", tag("summary", made), settings, cls="hint") if training else tag("p", made, cls="hint"),
        scores(pair.scores),
        cls="passage job chosen" if active else "passage job",
        data_pair=pair.name,
    )
