"""What nine values of α cost beside one, on A/B questions, and what a running job costs a question.

Run it with nothing else running.
"""

import argparse
import statistics
import time
from collections import deque

from csks_core.evaluation.plans import make_plan
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.workspace import Workspace
from scripts.benchmarks.measuring import load_facts, machine, print_table, scratch_workspace

ALPHAS = {"One value of α": [1.0], "Nine values": [step / 2 for step in range(-4, 5)]}


def start(workspace: Workspace, data: str, alphas: list[float], limit: int | None) -> int:
    plan = make_plan(workspace.datasets.find(data), ["csks"], alphas, "letters", limit)
    return workspace.evaluations.start(plan, workspace.models.for_jobs())


def seconds_per_question(workspace: Workspace, run: int) -> float:
    """From the log, and so without the loading of the models."""
    deque(workspace.jobs.follow(run), maxlen=0)
    times = [line.logged_at for line in workspace.jobs.log(run) if line.text.startswith("Question")]
    return (times[-1] - times[0]).total_seconds() / (len(times) - 1)


def seconds_per_answer(workspace: Workspace) -> list[float]:
    seconds = []
    for fact in load_facts("known_facts", "test")[:5]:
        workspace.models.steerer().forget()
        began = time.perf_counter()
        deque(workspace.ask(Question(fact.question, 1.5, fact.false_passage, max_new_tokens=24), OWNER), maxlen=0)
        seconds.append(time.perf_counter() - began)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="starter")
    parser.add_argument("--limit", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    timings: dict[str, list[float]] = {label: [] for label in ALPHAS}
    with scratch_workspace() as workspace:
        for _ in range(arguments.rounds):
            for label, alphas in ALPHAS.items():
                run = start(workspace, arguments.data, alphas, arguments.limit)
                timings[label].append(seconds_per_question(workspace, run))
        timings["Nine over one"] = [nine / one for one, nine in zip(*timings.values(), strict=True)]
        timings["An answer, with no job"] = seconds_per_answer(workspace)
        run = start(workspace, arguments.data, [1.0], None)
        next(job for job in workspace.jobs.follow(run) if job.share)
        timings["An answer, while a job runs"] = seconds_per_answer(workspace)
        workspace.jobs.cancel(run)  # It would raise if the job had ended too soon.
        workspace.jobs.supervisor.stop()
    print(f"{machine()}\n")
    rows = [
        [label, f"{statistics.median(own):.2f}", f"{min(own):.2f}–{max(own):.2f}"] for label, own in timings.items()
    ]
    print_table(["Seconds", "Median", "Range"], rows)


if __name__ == "__main__":
    main()
