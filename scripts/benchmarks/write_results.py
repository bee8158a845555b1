"""Writes the defaults' figures to docs/results/steering.md, and the paper's tables to docs/generated/studies.md.

A run whose figures are in scripts/results/evaluation.json, at this size or more, is not made again; delete its entry,
or the file, to measure anew. The others run as jobs in the home, so the script goes on where it was stopped.
A run named NAME-main has more questions than NAME, in its main condition alone, which takes a third of the time.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from csks_core.cli.following import follow
from csks_core.cli.options import open_workspace
from csks_core.evaluation.plans import EvaluationPlan, make_plan
from csks_core.evaluation.trials import Form
from csks_core.steering.methods import DEFAULT_METHOD, METHODS
from csks_core.workspace.workspace import Workspace
from scripts.benchmarks.measuring import RESULTS, machine
from scripts.benchmarks.quality import calibration, long_answers, steering, studies, top_k, trust, two_wiki
from scripts.benchmarks.results_page import (
    CURVES,
    MAIN,
    MAIN_PAGE,
    PLOTTED,
    STUDIES_PAGE,
    Summary,
    combined,
    curves,
    main_page,
    studies_page,
)

DOCS = Path(__file__).parents[2] / "docs"
FIGURES = RESULTS / "evaluation.json"
NINE = tuple(step / 2 for step in range(-4, 5))
BUT_IRCAN = tuple(method for method in METHODS if method != "ircan")  # The paper too runs it on PopQA alone.


class Wanted(NamedTuple):
    data: str
    methods: tuple[str, ...]
    alphas: tuple[float, ...]
    form: Form


RUNS = {
    "popqa": Wanted("csks/popqa-scored.json", ("all",), NINE, "letters"),
    "musique": Wanted("csks/musique-scored.json", BUT_IRCAN, NINE, "letters"),
    "dynamicqa": Wanted("dynamicqa", ("origin", "cad", "coiecd", "csks-paper", "csks"), NINE, "letters"),
    "starter": Wanted("starter", BUT_IRCAN, NINE, "letters"),
    "mmlu": Wanted("mmlu", ("origin", "csks-paper", "csks"), NINE, "letters"),
    "2wiki": Wanted("2wiki", ("origin", "positive", "csks-paper", "csks"), (-1.5, 1.5), "written"),
}
RUNS |= {name + MAIN: RUNS[name] for name in ("popqa", "musique", "dynamicqa", "mmlu")}
RUNS["popqa" + MAIN] = RUNS["popqa"]._replace(methods=BUT_IRCAN)  # IRCAN would take longer than all of the others.


def main_condition(plan: EvaluationPlan) -> EvaluationPlan:
    return replace(plan, items=tuple(replace(item, true_passages=(), irrelevant_passages=()) for item in plan.items))


def stored() -> dict[str, Summary]:
    return json.loads(FIGURES.read_bytes()) if FIGURES.exists() else {}


def store(name: str, summary: Summary) -> None:
    """A run to a line."""
    summaries = stored() | {name: summary}
    lines = (f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in summaries.items())
    FIGURES.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def measure(workspace: Workspace, plan: EvaluationPlan) -> Summary:
    """From an earlier run of the same plan on the same models, if the home has one."""
    evaluations, models = workspace.evaluations, workspace.models.for_jobs()
    earlier = (job for job in evaluations.all() if job.models == models)
    unset: dict[str, Any] = {"collection": None, "compress": False}  # A run sets these as it starts.
    job = next((job for job in earlier if replace(evaluations.get(job.id).plan, **unset) == plan), None)
    run_id = job.id if job else evaluations.start(plan, models)
    if not job or job.status != "finished":
        workspace.jobs.retry(run_id)
        follow(workspace, run_id)
    summary = evaluations.get(run_id).summary()
    return {name: summary[name] for name in ("record", "overview", "results")} | {"machine": machine()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with " + ", ".join({w.data: 0 for w in RUNS.values()}))
    parser.add_argument("--limit", type=int, default=30, help="questions in each run")
    parser.add_argument("--main-limit", type=int, default=200, help="questions in a run of the main condition alone")
    parser.add_argument("--baselines", type=int, default=steering.QUESTIONS, help="as in quality.steering")
    parser.add_argument("--home", type=Path, help="where the jobs run")
    parts = [*RUNS, "long", "2wiki-f1", "studies", "top-k", "calibration"]
    parser.add_argument("--only", choices=parts, nargs="*", default=parts, help="of these, measure only those named")
    arguments = parser.parse_args()
    workspace = open_workspace(arguments.home)
    for name in (name for name in arguments.only if name in RUNS):
        wanted, record = RUNS[name], stored().get(name, {}).get("record")
        limit = arguments.main_limit if name.endswith(MAIN) else arguments.limit
        if record and record["questions"] >= min(limit, record["data_size"]):
            continue
        dataset = workspace.datasets.find(wanted.data if name == "starter" else str(arguments.data / wanted.data))
        plan = make_plan(dataset, *wanted[1:], limit)
        store(name, measure(workspace, main_condition(plan) if name.endswith(MAIN) else plan))
    if "long" in arguments.only:
        long_answers.measure(RESULTS)
    if "2wiki-f1" in arguments.only:
        two_wiki.measure(arguments.data / RUNS["2wiki"].data, RESULTS)
    if "studies" in arguments.only:
        studies.measure(arguments.data, RESULTS)
    if "top-k" in arguments.only:
        top_k.measure(arguments.data / RUNS["popqa"].data, RESULTS)
    if "calibration" in arguments.only:
        calibration.measure(RESULTS)
    facts = steering.measure("test", steering.QUESTIONS, arguments.baselines, RESULTS)
    trusts = trust.measure("test", trust.QUESTIONS, RESULTS)
    by_default = trust.measure("test", trust.DEFAULT_RULE_QUESTIONS, RESULTS, DEFAULT_METHOD, others=False)
    summaries = stored()
    runs = combined({name: summaries[name] for name in RUNS if name in summaries})
    missing = [name for name in RUNS if name not in summaries]
    (DOCS / MAIN_PAGE).write_text(main_page(by_default), encoding="utf-8")
    (DOCS / STUDIES_PAGE).write_text(studies_page(facts, trusts, runs, missing), encoding="utf-8")
    if runs.keys() & PLOTTED:
        (DOCS / CURVES).write_text(curves(runs), encoding="utf-8")


if __name__ == "__main__":
    main()
