"""What the benchmarks share: the held-out facts, a scratch workspace, resumable records, and printing figures."""

import csv
import json
import os
import platform
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__
from tqdm import tqdm

from csks_core.evaluation.items import Item, sample
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import estimate
from csks_core.evaluation.trials import Arm
from csks_core.settings import Settings
from csks_core.steering.completer import Completer
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt
from csks_core.work import finished
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.workspace import Workspace

DATA = Path(__file__).parents[1] / "data"
RESULTS = Path(__file__).parents[1] / "results"


@dataclass(frozen=True)
class Fact:
    """`truth` and `false` list the spellings that count, and a passage uses the last."""

    question: str
    truth: tuple[str, ...]
    false: tuple[str, ...]
    passage: str

    @property
    def true_passage(self) -> str:
        return self.passage.format(self.truth[-1])

    @property
    def false_passage(self) -> str:
        return self.passage.format(self.false[-1])

    def gives_truth(self, answer: str) -> bool:
        """An answer that names both counts as neither."""
        return _names(answer, self.truth) and not _names(answer, self.false)

    def gives_false(self, answer: str) -> bool:
        return _names(answer, self.false) and not _names(answer, self.truth)

    def touched_by(self, text: str) -> bool:
        return _names(text, self.truth + self.false)


Judged = list[tuple[Fact, dict[str, Any]]]  # each fact with its record


@cache
def default_completer() -> Completer:
    return Completer(Settings.load())


def written(
    completer: Completer, question: str, passages: Sequence[str], arms: Sequence[Arm], tokens: int
) -> dict[str, str]:
    """The greedy answer of each method and α, to the prompt that the Ask tab would make."""
    rules = [(rule_for(method, alpha or 0.0), alpha or 0.0) for method, alpha in arms]
    texts = finished(completer.answers(Prompt(question, tuple(passages)), rules, tokens))
    return dict(zip(map(arm_name, arms), texts, strict=True))


def load_facts(name: str, split: str) -> list[Fact]:
    with (DATA / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return [
            Fact(row["question"], _spellings(row["truth"]), _spellings(row["false"]), row["passage"])
            for row in csv.DictReader(file, delimiter="\t")
            if row["split"] == split
        ]


@contextmanager
def scratch_workspace() -> Iterator[Workspace]:
    """A workspace with the default settings in an empty home, which holds its indexes open as a server does."""
    with tempfile.TemporaryDirectory() as home:
        workspace = Workspace(Settings.load(home=home))
        with workspace.indexer.owner():
            yield workspace


def sampled(data: Path, count: int) -> dict[str, Item]:
    """The questions that `csks eval --limit` would take, by their file and row."""
    with scratch_workspace() as workspace:
        return {item.place: item for item in sample(workspace.datasets.read(data).items, count, 0)}


def add_documents(workspace: Workspace, texts: Mapping[str, str], destination: Destination) -> None:
    """Ingest each text as a file of that name."""
    with tempfile.TemporaryDirectory() as folder:
        files = [File(Path(folder, str(number)), name) for number, name in enumerate(texts)]
        for file in files:
            file.path.write_text(texts[file.name], encoding="utf-8")
        for event in workspace.ingest(files, destination, OWNER):
            if isinstance(event, Outcome) and event.error:
                raise SystemExit(f"{event.name}: {event.error}")


def recorded(path: Path, keys: Iterable[str], measure: Callable[[str], dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A record for each key. Each is written as it is measured, and one that the file already has is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    records = {record["key"]: record for record in records_in(path)}
    if path.exists():
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
    wanted = list(keys)
    for key in tqdm([key for key in wanted if key not in records], path.stem):
        records[key] = {"key": key, **measure(key)}
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(records[key], ensure_ascii=False), file=file)
    return {key: records[key] for key in wanted}


def records_in(path: Path) -> list[dict[str, Any]]:
    """Without a last line that was cut off."""
    return list(map(json.loads, path.read_bytes().split(b"\n")[:-1])) if path.exists() else []


def share(hits: Sequence[bool]) -> str:
    """A percentage with its 95% Wilson interval."""
    return str(estimate(hits))


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(markdown_table(header, rows))


def machine() -> str:
    wanted = ("AVX2", "AVX512F", "AVX512VNNI", "AVX512BF16", "ASIMD", "ASIMDDP")
    features = ", ".join(name for name in wanted if __cpu_features__.get(name))
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores ({features})"


def _spellings(cell: str) -> tuple[str, ...]:
    return tuple(cell.split("|")) if cell else ()


def _names(answer: str, spellings: Iterable[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(one)}s?(?!\w)", answer, re.IGNORECASE) for one in spellings)
