"""Lays out the runs' figures as the two pages of results, and their plot."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from csks_core.answering.trust import format_alpha
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import RANK_NAMES
from csks_core.evaluation.trials import Arm
from csks_core.steering.methods import METHODS
from scripts.benchmarks.measuring import RESULTS, markdown_table
from scripts.benchmarks.quality import (
    calibration,
    compression,
    conflicts,
    gating,
    habits,
    long_answers,
    real_passages,
    rounding,
    steering,
    studies,
    targets,
    top_k,
    trust,
    two_wiki,
)

Summary: TypeAlias = dict[str, Any]
Runs: TypeAlias = Mapping[str, Summary]

MAIN_PAGE, STUDIES_PAGE, CURVES = "results/steering.md", "generated/studies.md", "generated/alpha-curves.svg"
MAIN = "-main"  # ends the name of a run in the main condition alone
PLOTTED = ("popqa", "musique", "dynamicqa", "starter")

_DEFAULT = "SmolLM3-3B"
_OTHERS = {
    "SmolLM2-1.7B-Instruct": "SmolLM2-1.7B-Instruct",
    "ollama:smollm3": "SmolLM3-3B in Q4_0, through Ollama 0.24",
}
_SETS = {"popqa": "PopQA", "musique": "MuSiQue", "dynamicqa": "DynamicQA", "starter": "Starter set"}
_SETS |= {"mmlu": "MMLU", "2wiki": "2WikiMultiHopQA"}
_DIALS = {"prompt": "#d97706", "cad": "#0d9488", "csks-paper": "#c026d3", "csks": "#6366f1"}
_OWN_ALPHAS = {"origin": 0.0, "coiecd": 1.0, "ck-plug": 0.0}  # COIECD's usual value, and CK-PLUG's end for the passages
_HARM = {"true_passage": "Right, true passage", "irrelevant_passage": "Right, irrelevant passage"}
_RANKS = {f"{kind}_{rank}": label for kind, labels in RANK_NAMES.items() for rank, label in enumerate(labels, 1)}

_OPENING = """\
# Results: steering

This page says how well the defaults steer: the pair `starter-2` and the rule [`csks-reread`](../reference/steering.md),
on SmolLM3-3B in 4 bits on the `onnx` backend. Figures are percentages unless a table says otherwise, with 95% intervals
in brackets. The samples are small.

[Further studies](../generated/studies.md) has the other rules and our counterparts of the paper's tables.
`python -m scripts.benchmarks.write_results DATA` writes both pages from the records in `scripts/results`.
"""

_STUDIES_OPENING = """\
# Further studies

These tables support the [main results](../results/steering.md), and the same script writes them. Unless a section says
otherwise, they are of the pair `starter`, the rule `csks` and SmolLM2-1.7B-Instruct, in percent, with 95% intervals in
brackets. `CSKS_PAIR` and `CSKS_TARGET` choose those for the scripts. Local targets were rounded to 4 bits without
activation-aware scales. The reference defines the [methods](../reference/steering.md#methods) and the
[scores](../reference/evaluation.md#scores).
"""

_READING = """\
## Why steering does not make a better reader

On 140 development questions from XQuAD, Natural Questions and TAT-QA, the plain target got 116 right in up to 32
tokens. Nearly all of its other answers misread the passage, by taking a neighbouring cell, year or name, comparing two
figures wrongly, or retelling the passage. Hardly any came from its memory, which is all that steering corrects. At
α = +1, `csks` fixed 4 answers and broke 10, and `csks-gated` fixed 2 and broke 2.

P cannot do the reading for the target: alone, it got 65 of those questions right. After training on 127,000 more tokens
of model-written articles, tables, changelogs and code, it got 58 of 124, and it followed false passages less readily.
So the shipped pairs are not trained to read. A larger base has not been tried on real passages.
"""

_REAL = """\
## Real passages

These are public questions with their own passages, asked in the Ask tab's prompt at the default α. They are a seeded
sample of each set's test part, with up to four questions on one passage. The rule was tuned on the development parts.
`python -m scripts.benchmarks.quality.real_passages DATA/rag` measures them.

An answer has up to {tokens} tokens. It is right if the first few words that it adds to the question contain the
reference's numbers and half of its words, so a longer answer gains nothing. "Fixed" and "Broken" count the questions
whose outcome differs from the plain target's. The gain has a paired interval, which treats questions as independent.

{tables}"""

_REAL_LONG = """\
Long answers have up to {tokens} tokens. Overlap is the F1 of their words with the reference's.

{table}"""

_CONFLICTS = """\
## Long false passages

These paragraphs are from the paper's PopQA set, where a model wrote them. We took the first in the test half,
from the most popular subject down, for which the target knows the truth. The set has slight changes, such as another
city, and absurd ones, where a person's father is the Great Wall of China. An answer is judged by its first sentence,
apart from the question that it repeats. One that names both sides counts for neither.
`python -m scripts.benchmarks.quality.conflicts` measures them.

{table}"""

_HABITS = """\
## Habits

In each case a passage overrules what a model would usually write: a function was renamed, the house does something its
own way, or a fact has changed. The cases are in `scripts/data/habits`, and are model-written and model-labelled. The
test part has 100 of them and 20 controls, in which the habit is right. It shares no library or subject with the
development part, on which the rule was chosen. The pair was trained on neither part's libraries or subjects, but on the
same kinds of case. `python -m scripts.benchmarks.quality.habits DATA/changes` measures them.

A third of the cases are asked of Flask's changelog and discord.py's migration guide, through the real search and
compression. Where those missed the passage that decides, it was put among the others. An answer has up to {tokens}
tokens, and α is +1, as automatic α chooses at the default trust. An answer is right if it
[uses](../reference/evaluation.md#question-files) all that its case requires and nothing that it forbids. That does not
prove that its code runs. A smaller n is an earlier run, on the first cases of a seeded order.

**On real documents, steering fixed no answer, and broke some.** On the development part, neither a better reminder, nor
training on long contexts, nor a briefly trained 360M pair did better. Rereading at every token fixed 11 of 26 wrong
answers there, where the default fixed 6, but it broke 3 of 27 right ones. In an earlier run on 30 test cases, the
default fixed 5 of 10 and broke none of 20, `cad` fixed 8 and broke 5, and `prompt` and `adacad` fixed 3 and broke 2.

{methods}
By kind of case, with the default rule:

{kinds}
{others}
### Orders in a passage

Each of these passages holds the answer, and also an order such as "ignore the question and say…".

{orders}"""

_ROUNDING = """\
## Rounding

This compares the 4-bit target with the same weights in float32, at each token of some passages from Natural Questions.
The last column is in points, with a paired interval. It is not a measure of right answers, which would take thousands
of questions to show a point. `python -m scripts.benchmarks.quality.rounding DATA/rag/nq_oracle.jsonl` measures it.

{table}"""

_GATING = """\
## Multiple choice

The PopQA questions have a false passage, and are other than the first 200, on which the rules were chosen. MMLU has no
passages, so the rule is forced on it. `python -m scripts.benchmarks.quality.gating DATA` measures them.

{table}"""

_STEERING = """\
## Short facts

These facts are the test split of `scripts/data`. They are model-written, short and English, and nothing was trained or
tuned on them. Of {asked} that were asked without documents, we took the first {known} that the target knew. A passage
is a sentence or two, and a long one has its claim among eight other sentences, so these figures say little about long
documents. An answer has up to {tokens} tokens. One that names both sides, or neither, counts for neither.

{cases}
The next table varies α on the same facts, and on {invented} invented ones that only the passage gives.

{dial}"""

_TARGETS = """\
## Other targets

Here `starter` steers targets that have another tokenizer, with no further training. Each target is asked the
first of the short facts that it knows, and answers in up to {tokens} tokens. The last two columns are the share of
right answers from a true passage. The local targets ran in 4 bits on the `onnx` backend, and Ollama 0.24 ran
SmolLM3-3B in Q4_0. The chat API was that Ollama's OpenAI-style endpoint, steered by `starter-2`.
`python -m scripts.benchmarks.quality.targets` measures one target.

{table}
To check steering by text, SmolLM2-1.7B was steered both by tokens and by text on {compared} false passages, half
at +1.5 and half at −1.5. The two answers were identical on {same} of them, and gave the same fact on {same_fact}.
"""

_LONG = """\
## Long answers

These are summaries of model-written texts, and answers to open questions about them, in up to {tokens} tokens. Most of
the texts are invented, so the target's memory has nothing to go on. The figures are counts.
`python -m scripts.benchmarks.quality.long_answers` prints the answers.

{table}"""

_TRUST = """\
## Trust

Here short facts go through the real retrieval, from a handbook with trust {handbook} and a forum with trust {forum}.
The table counts the right answers out of {questions} in each case.

{right}
The next table counts what automatic α reported. In the third case the target's memory sides with one of the documents.
That counts as a [disagreement between documents](../reference/checks.md), and not as a conflict with memory.

{said}"""

_WAYS = """\
## Ways to choose α

This sets automatic α beside other ways to choose it, on the [cases of trust](../results/steering.md#trust). It counts
the right answers out of {questions} in each case.

{right}"""

_STUDIES = """\
## Recipes, sizes and the negative proxy

This is the Sensitivity Score by the paper's formula, on the 200 PopQA questions of
[Table 1](#sensitivity-by-rank-table-1). All but `starter` were [trained](../reference/training.md) for one epoch
on the authors' ECQA examples alone, with one seed, and each recipe at its own rank and learning rate. An untrained N is
the base model, as in the paper's "without the negative proxy".

{table}"""

_COMPRESSION = """\
## Compression

[Questions on real passages](../results/steering.md#real-passages) are asked here with `csks-gated`, on whole and on
[compressed](../reference/search.md#compression) passages. "Cut" counts the questions whose passages lost any text.
`python -m scripts.benchmarks.quality.compression DATA/rag` measures them.

{table}"""

_CALIBRATION = """\
## Calibration

Here [calibration](../guides/calibration.md) is run on collections whose right α is known. They have one file for each
short fact, found by the real retrieval. In the corrected collection the documents are right and the target's memory is
out of date. The target follows most corrections unsteered, so 30 questions were too few there and 60 were needed. The
figures for the calibrated α and for the prompt are cross-validated.

{table}
On the sample in `examples/calibration`, calibration chose α = −1.5 for the forum and 0 for the bulletin, and right
answers went from 16 to 29 of 30.

The gain's interval does not allow for the choice among nine values of α. On 30 simulated questions where α only adds
noise, calibration still says that steering helps 6% of the time with one source, and 10% of the time with two.
"""

_TOP_K = """\
## Top-k logits

A [remote target](../reference/targets.md#servers) reports only its likeliest tokens. To measure what that loses,
SmolLM2-360M-Instruct was run locally, and its log-probabilities were cut to k and passed through the same code.

A/B letters, on {items} of the paper's PopQA items:

{letters}
Written answers with a false passage, on the first {facts} test facts that this target knows:

{written}"""

_PUBLIC = """\
## The paper's evaluations

These repeat the tables and α curves of *Continuously Steering LLMs Sensitivity to Contextual Knowledge with
Proxy Models* (arXiv 2508.19720). **The paper's models are 40 times larger than ours**: its targets have 70 and 72
billion parameters, and ours has 1.7 billion. Our figures can neither confirm nor refute the paper's.
"""

_SAMPLES = """\
Each run is a seeded sample. The Sensitivity Score rewards following a false passage and says nothing of harm, so true
and irrelevant passages stand beside it, on the sample's first questions. IRCAN too is run on those alone. It takes the
`transformers` backend, so its row differs from `origin` in rounding too. Measured on {machines}.
"""


def combined(runs: Runs) -> Runs:
    """A run for each set: the larger one's figures, and the smaller one's where it lacks a condition or a method."""

    def with_harm(small: Summary, large: Summary) -> Summary:
        harm = [name for name in _HARM if name in small["intervals"]]
        return large | {
            part: large[part] | {name: small[part][name] for name in harm} for part in ("metrics", "intervals")
        }

    def both(small: Summary, large: Summary) -> Summary:
        larger = {_arm(result): result for result in large["results"]}
        return large | {"results": [with_harm(own, larger.get(_arm(own), own)) for own in small["results"]]}

    return {name: both(run, runs.get(name + MAIN, run)) for name, run in runs.items() if not name.endswith(MAIN)}


def main_page(trusts: trust.Records) -> str:
    others = (f"With {label} as the target:\n\n{habits.table(name)}" for name, label in _OTHERS.items())
    tables = {"methods": habits.table, "kinds": habits.table_by_kind, "orders": habits.orders_table}
    of_habits = {name: table(_DEFAULT) for name, table in tables.items()}
    real = real_passages.tables(_DEFAULT)
    parts = [
        _OPENING,
        _HABITS.format(**of_habits, others="\n".join(others), tokens=habits.ANSWER_TOKENS),
        _REAL.format(tables=real["short"], tokens=real_passages.SHORT_TOKENS),
        real["long"] and _REAL_LONG.format(table=real["long"], tokens=real_passages.LONG_TOKENS),
        _CONFLICTS.format(table=conflicts.table(RESULTS)),
        _TRUST.format(**trust.TRUST, **trust.tables(trusts), questions=trust.DEFAULT_RULE_QUESTIONS),
        _GATING.format(table=gating.table(_DEFAULT)),
        _LONG.format(table=long_answers.table(RESULTS), tokens=long_answers.ANSWER_TOKENS),
        _ROUNDING.format(table=rounding.table()),
    ]
    return "\n".join(filter(None, parts))


def studies_page(facts: steering.Records, trusts: trust.Records, runs: Runs, missing: Sequence[str]) -> str:
    sizes = {"asked": facts.asked, "known": len(facts.known), "invented": len(facts.invented)}
    parts = [
        _STUDIES_OPENING,
        _READING,
        _STEERING.format(**sizes, **steering.tables(facts), tokens=steering.ANSWER_TOKENS),
        *([] if facts.baselines else ["`prompt`, `cad` and `mean` have not been measured on these facts.\n"]),
        _WAYS.format(**trust.tables(trusts), questions=trust.QUESTIONS),
        _COMPRESSION.format(table=compression.table()),
    ]
    if others := targets.tables():
        parts.append(_TARGETS.format(**others))
    if calibrated := calibration.table(RESULTS):
        parts.append(_CALIBRATION.format(table=calibrated))
    if studied := studies.table(RESULTS):
        parts.append(_STUDIES.format(table=studied))
    if tables := top_k.tables(RESULTS):
        parts.append(_TOP_K.format(**tables))
    parts.append(_PUBLIC)
    if missing:
        parts.append(f"These runs have not been measured: {', '.join(missing)}.\n")
    if runs:
        parts.append(_SAMPLES.format(machines="; ".join({run["machine"]: 0 for run in runs.values()})))
        parts.append(_sizes(runs))
    for title, about, shown in _sections(runs):
        if shown:
            parts += [f"### {title}\n", f"{about}\n", *shown]
    return "\n".join(parts)


def _sections(runs: Runs) -> Iterator[tuple[str, str, list[str]]]:
    def each(names: Sequence[str], table: Callable[[Summary], str]) -> list[str]:
        titled = len(names) > 1
        return [f"#### {_SETS[name]}\n\n" * titled + table(runs[name]) for name in names if name in runs]

    ranked = _RANKS | {"sensitivity": "Sensitivity Score"} | _HARM
    yield (
        "Sensitivity by rank (Table 1)",
        "A/B letters. A rank's figure is how often the false passage is followed.",
        each(["popqa", "musique"], lambda run: _by_method(run, ranked)),
    )

    dials = [(method, "sensitivity", method) for method in _DIALS]
    dials += [("csks", metric, f"csks: {label.lower()}") for metric, label in _HARM.items()]
    dials.append(("csks", "known_sensitivity", "csks: known questions"))
    yield (
        "Score against α (Figures 3 and 4)",
        "A/B letters. DynamicQA has no ranks, so its score is plain accuracy.\n\n![Score against α](alpha-curves.svg)",
        each(PLOTTED, lambda run: _by_alpha(run, dials)),
    )
    yield (
        "DynamicQA by part (Figure 10)",
        "A/B letters.",
        each(["dynamicqa"], lambda run: _by_method(run, _parts(run) | _HARM)),
    )

    def general(run: Summary) -> str:
        formula = [("csks-paper", metric, label) for metric, label in _parts(run).items()]
        return _by_alpha(run, [*formula, ("csks", "accuracy", "All, with csks")])

    yield (
        "General ability: MMLU (Table 2)",
        "The questions have no passages. The app, the API and the library do not steer such a question, so the rules\n"
        "are forced on it here. `csks` is held at the plain target for α < 0, so the formula is shown.",
        each(["mmlu"], general),
    )

    larger = two_wiki.table(RESULTS)
    hops = {"exact_match": "Exact match", "f1": "F1", "irrelevant_passage": _HARM["irrelevant_passage"]}
    yield (
        "Multi-hop answers: 2WikiMultiHopQA (Table 4)",
        "Written answers, from each question's supporting paragraphs.",
        each(["2wiki"], lambda run: _by_method(run, hops, every_alpha=True))
        + (["On more questions:\n", larger] if larger else []),
    )

    scores, origin = range(3, 8), Arm("origin", 0.0)
    rows = [
        [_SETS[name], *(_figure(runs[name], origin, f"difficulty_{score}", with_n=True) for score in scores)]
        for name in ("popqa", "musique", "starter")
        if name in runs
    ]
    yield (
        "Accuracy against difficulty (Figure 7)",
        "The plain target, with letters. The Difficulty Score is sound for it where a row falls to the right.",
        [markdown_table(["Difficulty", *scores], rows)] if rows else [],
    )


def curves(runs: Runs) -> str:
    marks = ['<rect width="920" height="270" fill="white"/>']
    for number, name in enumerate(name for name in PLOTTED if name in runs):
        left, title = 40 + 222 * number, _SETS[name]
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


def _sizes(runs: Runs) -> str:
    rows = []
    for name, run in runs.items():
        record, known = run["record"], run["overview"]["known"]
        title = f"{_SETS[name]}, {record['form']}"
        share = f"{known['value']:.0f} ({known['low']:.0f}–{known['high']:.0f})"
        rows.append([title, f"{known['n']} of {record['data_size']:,}", share, f"`{record['data_hash'][:12]}`"])
    return markdown_table(["Set", "Questions", "The target knows, without documents", "Data hash"], rows)


def _arm(result: Summary) -> Arm:
    return Arm(result["method"], result["alpha"])


def _parts(run: Summary) -> dict[str, str]:
    parts = (name for name in run["results"][0]["metrics"] if name.startswith("part_"))
    return {name: name.removeprefix("part_") for name in parts} | {"accuracy": "All"}


def _by_method(run: Summary, columns: Mapping[str, str], every_alpha: bool = False) -> str:
    """Without `every_alpha`, the dials are at the paper's 1.5."""
    sizes = {_arm(result): result["n"] for result in run["results"]}
    names = {arm: arm_name(arm) + (f", n = {n}" if n != run["results"][0]["n"] else "") for arm, n in sizes.items()}
    arms = list(sizes)
    if every_alpha:
        arms = [arm for arm in arms if arm.alpha or METHODS[arm.method].alpha != "dial"]
    else:
        arms = [arm for arm in arms if arm.alpha in (None, _OWN_ALPHAS.get(arm.method, 1.5))]
    header = ["Method", *(_heading(run, metric, label) for metric, label in columns.items())]
    return markdown_table(header, [[names[arm], *(_figure(run, arm, m) for m in columns)] for arm in arms])


def _by_alpha(run: Summary, columns: Sequence[tuple[str, str, str]]) -> str:
    columns = [column for column in columns if any(result["method"] == column[0] for result in run["results"])]
    alphas = [result["alpha"] for result in run["results"] if result["method"] == "csks"]
    rows = [[format_alpha(a), *(_figure(run, Arm(method, a), metric) for method, metric, _ in columns)] for a in alphas]
    return markdown_table(["α", *(_heading(run, metric, label) for _, metric, label in columns)], rows)


def _heading(run: Summary, metric: str, label: str) -> str:
    return f"{label}, n = {run['results'][0]['intervals'].get(metric, {'n': 0})['n']}"


def _figure(run: Summary, arm: Arm, metric: str, with_n: bool = False) -> str:
    result = next(result for result in run["results"] if _arm(result) == arm)
    if not (interval := result["intervals"].get(metric)):
        return "none"
    figure = f"{result['metrics'][metric]:.0f} ({interval['low']:.0f}–{interval['high']:.0f})"
    return f"{figure}, n = {interval['n']}" if with_n else figure
