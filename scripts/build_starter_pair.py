"""Rebuild the shipped proxy pair from the shipped facts. Run it again after an interruption and it resumes."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from csks_core.cli.commands.pairs import print_pair
from csks_core.cli.following import follow
from csks_core.cli.options import open_workspace
from csks_core.settings import STARTER
from csks_core.steering.pairs import STARTER_PAIR, Pair
from csks_core.training.plans import Choices

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "rebuilt"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=STARTER_PAIR)
    parser.add_argument("--home", type=Path, default=Path("build/starter"), help="where the job runs")
    arguments = parser.parse_args()
    workspace = open_workspace(arguments.home)
    trainings, models = workspace.trainings, workspace.models.for_jobs()
    run = next((job.id for job in trainings.all() if job.status != "finished"), None)
    if run is None:
        plan = trainings.plan(Choices(NAME, base=BASE), None, models)
        run = trainings.start(plan, trainings.estimate(plan, models), models)
    workspace.jobs.retry(run)
    follow(workspace, run)
    pair = workspace.pairs.get(NAME)
    print_pair(pair)
    shutil.copytree(pair.folder, arguments.output, dirs_exist_ok=True)
    columns = {STARTER: pair.scores["columns"][NAME], "α = 0": pair.scores["columns"]["α = 0"]}
    replace(Pair.open(arguments.output), name=STARTER, scores=pair.scores | {"columns": columns}).save_manifest()
    workspace.remove_pair(NAME)


if __name__ == "__main__":
    main()
