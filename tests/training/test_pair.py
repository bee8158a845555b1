import csv
from pathlib import Path

from csks_core import Steerer
from csks_core.steering.pairs import STARTER_PAIR, Pair
from csks_core.steering.prompts import Prompt
from csks_core.training.paired import PairedExample, load_relations, paired_examples
from csks_core.training.trainer import TrainingSettings, train_pair
from csks_core.workspace.samples import SAMPLES

EXAMPLES = paired_examples(load_relations(), 1600)


def test_the_starter_pair_is_whole_and_under_15_mb():
    assert Pair.open().base == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert sum(path.stat().st_size for path in STARTER_PAIR.rglob("*")) < 15e6


def test_the_proxies_differ_only_where_the_passage_and_memory_do():
    assert paired_examples(load_relations(), 1600) == EXAMPLES
    for example in EXAMPLES:
        assert (example.positive != example.negative) == (example.kind in ("conflict", "invented"))


def test_no_measured_or_sample_question_is_trained_on():
    questions = {sample.text for sample in SAMPLES.values()}
    for path in (Path(__file__).parents[2] / "scripts" / "data").glob("*.tsv"):
        with path.open(encoding="utf-8", newline="") as file:
            questions |= {row["question"] for row in csv.DictReader(file, delimiter="\t")}
    trained = {wording.format(s=s) for r in load_relations() for wording in r.questions for s in r.facts}
    trained |= {example.prompt.question.split("\n")[0] for example in EXAMPLES}
    assert len(questions) > 200
    assert not questions & trained


def test_a_trained_pair_steers_each_way_to_its_own_answer(tiny_models, tmp_path):
    base = f"{tiny_models()['pair']}/base"
    examples = [PairedExample(Prompt("Who?", ("Ada or Bo.",)), "A", "B", "conflict")] * 160
    train_pair(
        Pair("own", base, tmp_path / "pair"), examples, TrainingSettings(learning_rate=0.02, batch_size=2), tmp_path
    )
    steerer = Steerer.load(base, tmp_path / "pair", "transformers", quantise=False)
    both = steerer.compare("Who?", ["Ada or Bo."], [-20, 20], method="csks-paper", max_new_tokens=1)
    assert (both.answers[20].text, both.answers[-20].text) == ("A", "B")
