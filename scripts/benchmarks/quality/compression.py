"""What it costs to read only the sentences that bear on a question: the default method, on whole and on cut passages.

A question whose passages are left whole has the same prompt both ways, so it is not asked.
"""

import argparse
from pathlib import Path
from typing import Any

from csks_core.answering.compression import Compressor, joined
from csks_core.evaluation.calibration.recommendation import paired_gain
from csks_core.passages import Passage
from csks_core.settings import Settings
from csks_core.steering.methods import DEFAULT_METHOD
from scripts.benchmarks.judging import is_right
from scripts.benchmarks.measuring import RESULTS, default_completer, markdown_table, recorded, records_in, written
from scripts.benchmarks.quality.real_passages import ARMS, SHORT, SHORT_TOKENS, format_gain, sampled
from scripts.benchmarks.rag_sets import Part, SetQuestion, load_set, part_of


def measure(question: SetQuestion, compressor: Compressor, show: bool) -> dict[str, Any]:
    whole = [f"{passage.title}\n{passage.text}".strip() for passage in question.passages]
    cut = list(map(joined, whole, compressor(question.text, (), list(map(Passage, whole)))))
    record: dict[str, Any] = {"characters": [sum(map(len, own)) for own in (whole, cut)]}
    if cut != whole:
        arms = [ARMS[DEFAULT_METHOD]]
        answers = [
            [*written(default_completer(), question.text, own, arms, SHORT_TOKENS).values()] for own in (whole, cut)
        ]
        record["right"] = [int(is_right(question.text, answer, question.answers)) for (answer,) in answers]
        if show and len(set(record["right"])) > 1:
            print(question.text, question.answers, *answers, *cut, "", sep="\n", flush=True)
    return record


def measure_all(questions: list[SetQuestion], path: Path, show: bool) -> None:
    by_id, compressor = {one.id: one for one in questions}, Compressor(Settings.load())
    recorded(path, by_id, lambda key: measure(by_id[key], compressor, show))


def _row(name: str, records: list[dict[str, Any]]) -> list[object]:
    gains = [own["right"][1] - own["right"][0] for own in records if "right" in own]
    whole, cut = map(sum, zip(*(own["characters"] for own in records), strict=True))
    fixed, broken = gains.count(1), gains.count(-1)
    gain = format_gain(*paired_gain(fixed, broken, len(records))[:3])
    return [name, len(records), len(gains), f"{100 * cut / whole:.0f}", fixed, broken, gain]


def table(part: Part = "test") -> str:
    found = {name: records_in(_path(name, part)) for name in SHORT}
    found = {"All three": [one for own in found.values() for one in own]} | found
    header = ["Set", "n", "Cut", "Text read", "Fixed", "Broken", "Gain over whole passages"]
    return markdown_table(header, [_row(name, own) for name, own in found.items()])


def _path(name: str, part: Part) -> Path:
    return RESULTS / "compression" / f"{name}-{part}.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the sets' .jsonl files")
    parser.add_argument("--part", choices=["development", "test"], default="test")
    parser.add_argument("--questions", type=int, help="of each set, at most")
    parser.add_argument("--show", action="store_true", help="print the questions on which the two disagree")
    given = parser.parse_args()
    for name in SHORT:
        questions = sampled(part_of(load_set(given.data / f"{name}.jsonl"), given.part))[: given.questions]
        measure_all(questions, _path(name, given.part), given.show)
    print(table(given.part))


if __name__ == "__main__":
    main()
