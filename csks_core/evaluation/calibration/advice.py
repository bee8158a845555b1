"""A recommendation in words and figures, for the page, the terminal and JSON alike."""

from typing import Any

from csks_core.answering.trust import Calibrated, format_alpha
from csks_core.evaluation.calibration.recommendation import ENOUGH, Recommendation, Score
from csks_core.evaluation.calibration.sweeps import ALPHAS, Sweep
from csks_core.evaluation.scores import Estimate
from csks_core.wording import counted

COMPARED = ("Way", "Right, of 100", "Gain over α = 0")
BY_SOURCE = ("Questions from", "n", "Best α", "Cross-validated gain", "Use α")


def headline(found: Recommendation) -> str:
    if found.verdict == "helps":
        return f"Use {alpha_words(found.alphas)}."
    return "There are too few questions to tell." if found.verdict == "too few" else "Steering does not help here."


def reasons(found: Recommendation) -> list[str]:
    gain, sweeps = found.steered.gain, found.overall.sweeps
    measured = f"{_signed(gain.value)} points over α = 0 (95% interval {_span(gain)}), on {counted(gain.n, 'question')}"
    if found.verdict == "helps":
        said = [f"Under cross-validation that gains {measured}."]
        rivals = {"Automatic α": found.automatic, "A plain instruction, the method 'prompt',": found.prompted}
        said += [f"{name} did better still." for name, score in rivals.items() if score.gain.value > gain.value]
    elif gain.n < ENOUGH:
        said = [f"A recommendation needs at least {ENOUGH}, and there are {gain.n}. Change nothing, and add questions."]
    elif found.verdict == "too few":
        best = alpha_words(found.candidate)
        said = [f"The best was {best}, with {measured}. That may be luck: change nothing, and add questions."]
    else:
        said = [f"Under cross-validation the best α comes to {measured}. Change nothing."]
    if bare := sum(not sweep.passages for sweep in sweeps):
        said.append(f"No passage was relevant to {bare:,} of the questions, so α made no difference to those.")
    if hopeless := sum(not sweep.answerable for sweep in sweeps):
        said.append(
            f"Wrong at every α: {hopeless:,} of the questions. Check their passages, and their right answers' wording."
        )
    return said


def alpha_words(alphas: Calibrated) -> str:
    own = [f"{format_alpha(alpha)} for “{name}”" for name, alpha in alphas.sources if alpha != alphas.overall]
    overall = format_alpha(alphas.overall)
    return f"α = {', '.join(own)} and {overall} for other sources" if own else f"α = {overall}"


def compared(found: Recommendation) -> list[list[str]]:
    ways = {"Calibrated α": found.steered, "Automatic α": found.automatic, "The best instruction": found.prompted}
    rows = [[way, str(score.accuracy), _gain(score)] for way, score in ways.items()]
    return [*rows, ["Unsteered, α = 0", str(found.unsteered), ""]]


def by_source(found: Recommendation) -> list[list[str]]:
    scopes = [("All sources", found.overall, found.alphas.overall)]
    scopes += [(name, scope, found.alphas(name)) for name, scope in found.sources.items()]
    return [
        [name, f"{len(scope.sweeps):,}", format_alpha(scope.best), _gain(scope.score()), format_alpha(alpha)]
        for name, scope, alpha in scopes
    ]


def as_json(found: Recommendation) -> dict[str, Any]:
    def question(sweep: Sweep, alpha: float) -> dict[str, Any]:
        asked = {"question": sweep.expected.question, "right_answers": sweep.expected.answers, "source": sweep.source}
        asked |= {"must": sweep.expected.must, "must_not": sweep.expected.must_not}
        return asked | {"alpha": alpha, "unsteered": sweep.at(0).text, "steered": sweep.at(alpha).text}

    ways = {"steered": found.steered, "automatic": found.automatic, "prompt": found.prompted}
    return {
        "alphas": {"overall": found.alphas.overall, "sources": dict(found.alphas.sources)},
        "helps": found.verdict == "helps",
        "verdict": found.verdict,
        "advice": " ".join([headline(found), *reasons(found)]),
        "accuracy": {"unsteered": _figure(found.unsteered)} | {way: _figure(s.accuracy) for way, s in ways.items()},
        "gain": {way: _figure(score.gain) for way, score in ways.items()},
        "curve": [{"alpha": alpha} | _figure(one) for alpha, one in zip(ALPHAS, found.overall.curve(), strict=True)],
        "fixed": [question(*pair) for pair in found.changed(True)],
        "broken": [question(*pair) for pair in found.changed(False)],
    }


def _figure(figure: Estimate) -> dict[str, float]:
    return {name: round(value, 2) for name, value in figure._asdict().items()}


def _gain(score: Score) -> str:
    return f"{_signed(score.gain.value)} ({_span(score.gain)})"


def _span(figure: Estimate) -> str:
    return f"{_signed(figure.low)} to {_signed(figure.high)}"


def _signed(points: float) -> str:
    return f"{points:+.1f}".replace("-", "−")
