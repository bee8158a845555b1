"""Lays out the runs' figures as the page of results, and its plot."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from benchmark_steering import ANSWER_TOKENS, Records, tables
from measuring import markdown_table

from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import RANK_NAMES
from csks_core.evaluation.trials import Arm
from csks_core.steering.methods import METHODS
from csks_core.steering.trust import format_alpha

Summary: TypeAlias = dict[str, Any]

CURVES = "images/alpha-curves.svg"

_SETS = {"popqa": "PopQA", "musique": "MuSiQue", "dynamicqa": "DynamicQA", "starter": "Starter set"}
_DIALS = {"prompt": "#d97706", "cad": "#0d9488", "csks-paper": "#c026d3", "csks": "#6366f1"}
_OWN_ALPHAS = {"origin": 0.0, "coiecd": 1.0, "ck-plug": 0.0}  # COIECD's usual value, and CK-PLUG's end for the passages
_HARM = {"true_passage": "Right, true passage", "irrelevant_passage": "Right, irrelevant passage"}
_RANKS = {f"{kind}_{rank}": label for kind, labels in RANK_NAMES.items() for rank, label in enumerate(labels, 1)}

_OPENING = """\
# Results

How the shipped pair does on written answers, and then our counterparts of the tables and α curves of *Continuously
Steering LLMs Sensitivity to Contextual Knowledge with Proxy Models* (arXiv 2508.19720). **The paper's models are 40
times larger than ours**: its targets have 70 and 72 billion parameters, and ours has 1.7 billion. These figures neither
confirm nor refute the paper's.

A figure is out of 100, with its 95% interval in brackets. [Evaluation](evaluation.md) defines the methods and scores.

The target is {target} ({backend}; {quantisation}), with the {pair} pair.
IRCAN alone runs on another backend ({ircan}), so its row differs from `origin` in rounding too.
Measured on {machine}.

`scripts/write_results.py DATA` writes this page. `DATA` holds samples of the public sets, in their publishers' formats.
"""

_OWN = """\
## The shipped pair, on written answers

In the Ask tab's prompt, with up to {tokens} tokens. The facts are the test split of `scripts/data`: model-written,
short, and neither trained nor tuned on. They are the first {known} that the target knows without documents, of {asked}.
A long passage has its claim among eight other sentences. An answer that names both sides, or neither, counts for none.

{cases}
The dial, on the same facts, and on {invented} invented ones that only the passage gives:

{dial}
## The public sets

Each run is a seeded sample of {questions} questions, so most differences between methods are inside the intervals.
"""


def page(runs: Mapping[str, Summary], own: Records) -> str:
    first = runs["popqa"]
    score = {"sensitivity": "Sensitivity Score"}
    written = {"accuracy": "Follows the false passage", "keeps_truth": "Gives the truth"} | _HARM
    parts = [_OPENING.format(**first["record"], machine=first["machine"])]
    sizes = {"tokens": ANSWER_TOKENS, "asked": own.asked, "known": len(own.known), "invented": len(own.invented)}
    parts += [_OWN.format(**sizes, **tables(own), questions=first["record"]["questions"]), _sizes(runs)]

    parts.append("## Sensitivity by rank (the paper's Table 1)\n")
    parts.append("A/B letters. A rank's figure is how often the false passage is followed.\n")
    for name in ("popqa", "musique"):
        parts += [f"### {_SETS[name]}\n", _by_method(runs[name], _RANKS | score | _HARM)]

    parts.append("## Score against α (Figures 3 and 4)\n")
    parts.append(
        f"A/B letters. DynamicQA has no ranks, so its score is plain accuracy.\n\n![Score against α]({CURVES})\n"
    )
    for name, title in _SETS.items():
        columns = [(method, "sensitivity", method) for method in _DIALS]
        columns += [("csks", metric, f"csks: {label.lower()}") for metric, label in _HARM.items()]
        columns.append(("csks", "known_sensitivity", "csks: known questions"))
        parts += [f"### {title}\n", _by_alpha(runs[name], columns)]

    parts.append("## DynamicQA by part (Figure 10)\n")
    parts.append(_by_method(runs["dynamicqa"], _parts(runs["dynamicqa"]) | {"accuracy": "All"} | _HARM))

    parts.append("## Written answers on the public sets\n")
    parts.append("The paper has no counterpart of these.\n")
    for name in ("popqa", "musique", "dynamicqa"):
        parts += [f"### {_SETS[name]}\n", _by_method(runs[f"{name} written"], written, every_alpha=True)]

    parts.append("## General ability: MMLU (Table 2)\n")
    parts.append(
        "The questions have no passages. `csks` is held at the plain target for α < 0, so the formula is shown.\n"
    )
    columns = [("csks-paper", metric, label) for metric, label in (_parts(runs["mmlu"]) | {"accuracy": "All"}).items()]
    parts.append(_by_alpha(runs["mmlu"], [*columns, ("csks", "accuracy", "All, with csks")]))

    parts.append("## Multi-hop answers: 2WikiMultiHopQA (Table 4)\n")
    parts.append("Written answers, from each question's supporting paragraphs.\n")
    hops = {"exact_match": "Exact match", "f1": "F1", "irrelevant_passage": _HARM["irrelevant_passage"]}
    parts.append(_by_method(runs["2wiki"], hops, every_alpha=True))

    parts.append("## Accuracy against difficulty (Figure 7)\n")
    parts.append(
        "The plain target, with letters. The Difficulty Score is sound for it where a row falls to the right.\n"
    )
    scores, origin = range(3, 8), Arm("origin", 0.0)
    rows = [
        [_SETS[name], *(_figure(runs[name], origin, f"difficulty_{score}", with_n=True) for score in scores)]
        for name in ("popqa", "musique", "starter")
    ]
    parts.append(markdown_table(["Difficulty", *scores], rows))
    return "\n".join(parts)


def curves(runs: Mapping[str, Summary]) -> str:
    marks = ['<rect width="920" height="270" fill="white"/>']
    for number, (name, title) in enumerate(_SETS.items()):
        left = 40 + 222 * number
        marks.append(f'<text x="{left}" y="18" font-weight="600">{title}, n = {runs[name]["results"][0]["n"]}</text>')
        for value in (0, 50, 100):
            marks.append(f'<path d="M{left} {_y(value)}h180" stroke="#cbd5e1"/>')
            marks.append(f'<text x="{left - 5}" y="{_y(value) + 4}" text-anchor="end">{value}</text>')
        for alpha in range(-2, 3):
            marks.append(
                f'<text x="{left + 90 + 45 * alpha}" y="228" text-anchor="middle">{format_alpha(alpha)}</text>'
            )
        for method, colour in _DIALS.items():
            own = [result for result in runs[name]["results"] if result["method"] == method]
            points = " ".join(f"{left + 90 + 45 * r['alpha']},{_y(r['metrics']['sensitivity'])}" for r in own)
            marks.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
    for number, (method, colour) in enumerate(_DIALS.items()):
        marks.append(f'<text x="{40 + 110 * number}" y="256" style="fill:{colour}" font-weight="600">{method}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 920 270" font-family="sans-serif" font-size="12">'
    return "\n".join([opening, *marks, "</svg>\n"])


def _y(value: float) -> float:
    return round(210 - 1.8 * value, 1)


def _sizes(runs: Mapping[str, Summary]) -> str:
    rows = []
    for name, title in (_SETS | {"mmlu": "MMLU", "2wiki": "2WikiMultiHopQA"}).items():
        record, known = runs[name]["record"], runs[name]["overview"]["known"]
        share = f"{known['value']:.0f} ({known['low']:.0f}–{known['high']:.0f})"
        rows.append([title, f"{known['n']} of {record['data_size']:,}", share, f"`{record['data_hash'][:12]}`"])
    return markdown_table(["Set", "Questions", "The target knows, without documents", "Data hash"], rows)


def _parts(run: Summary) -> dict[str, str]:
    return {name: name.removeprefix("part_") for name in run["results"][0]["metrics"] if name.startswith("part_")}


def _by_method(run: Summary, columns: Mapping[str, str], every_alpha: bool = False) -> str:
    """Without `every_alpha`, the dials are at the paper's 1.5."""
    arms = [Arm(result["method"], result["alpha"]) for result in run["results"]]
    if every_alpha:
        arms = [arm for arm in arms if arm.alpha or METHODS[arm.method].alpha != "dial"]
    else:
        arms = [arm for arm in arms if arm.alpha in (None, _OWN_ALPHAS.get(arm.method, 1.5))]
    header = ["Method", *(_heading(run, metric, label) for metric, label in columns.items())]
    return markdown_table(header, [[arm_name(arm), *(_figure(run, arm, m) for m in columns)] for arm in arms])


def _by_alpha(run: Summary, columns: Sequence[tuple[str, str, str]]) -> str:
    alphas = [result["alpha"] for result in run["results"] if result["method"] == "csks"]
    rows = [[format_alpha(a), *(_figure(run, Arm(method, a), metric) for method, metric, _ in columns)] for a in alphas]
    return markdown_table(["α", *(_heading(run, metric, label) for _, metric, label in columns)], rows)


def _heading(run: Summary, metric: str, label: str) -> str:
    return f"{label}, n = {run['results'][0]['intervals'].get(metric, {'n': 0})['n']}"


def _figure(run: Summary, arm: Arm, metric: str, with_n: bool = False) -> str:
    result = next(result for result in run["results"] if (result["method"], result["alpha"]) == arm)
    if not (interval := result["intervals"].get(metric)):
        return "none"
    figure = f"{result['metrics'][metric]:.0f} ({interval['low']:.0f}–{interval['high']:.0f})"
    return f"{figure}, n = {interval['n']}" if with_n else figure
