"""Trains the two LoRA adapters of a pair, with the loss on the completion only."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint

from csks_core.models import bnb
from csks_core.steering.pairs import SIDES, Pair
from csks_core.steering.prompts import PromptEncoder
from csks_core.training.paired import PairedExample

IGNORED = -100


@dataclass(frozen=True)
class TrainingSettings:
    rank: int = 8
    modules: tuple[str, ...] = ("q_proj", "k_proj", "v_proj", "down_proj")
    learning_rate: float = 7e-4
    batch_size: int = 8
    seed: int = 0


class _CompletionTrainer(Trainer):
    """Runs the output layer only where there is a label: it is a fifth of a small model's arithmetic."""

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> torch.Tensor:
        labels = inputs["labels"]  # [batch, length], padded on the left
        keep = labels.shape[1] - int((labels != IGNORED).any(dim=0).nonzero()[0]) + 1
        mask = inputs["attention_mask"]
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        output = model(inputs["input_ids"], attention_mask=mask, position_ids=positions, logits_to_keep=keep)
        return torch.nn.functional.cross_entropy(output.logits[:, :-1].flatten(0, 1), labels[:, 1 - keep :].flatten())


def train_pair(pair: Pair, examples: Sequence[PairedExample], settings: TrainingSettings, checkpoints: Path) -> None:
    """Write both adapters and the manifest to the pair's folder. A stopped run resumes from `checkpoints`."""
    for side, folder in zip(SIDES, pair.adapters, strict=True):
        _train_adapter(pair.base, examples, side, settings, checkpoints / side, folder)
    pair.save_manifest({"recipe": "paired", "examples": len(examples), **asdict(settings)})


def _train_adapter(
    base: str, examples: Sequence[PairedExample], side: str, settings: TrainingSettings, checkpoints: Path, folder: Path
) -> None:
    set_seed(settings.seed)  # P and N start alike and meet the examples in one order, so their noise cancels.
    tokenizer = AutoTokenizer.from_pretrained(base, padding_side="left")
    encoder = PromptEncoder(tokenizer)
    rows = []
    for example in examples:
        prompt = encoder.encode(example.prompt)
        completion = [*tokenizer.encode(getattr(example, side), add_special_tokens=False), tokenizer.eos_token_id]
        rows.append({"input_ids": prompt + completion, "labels": [IGNORED] * len(prompt) + completion})

    lora = LoraConfig(
        r=settings.rank, lora_alpha=2 * settings.rank, target_modules=list(settings.modules), task_type="CAUSAL_LM"
    )
    bnb.import_offline()
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), lora)
    arguments = TrainingArguments(
        output_dir=str(checkpoints),
        num_train_epochs=1,
        per_device_train_batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        warmup_steps=8,
        train_sampling_strategy="group_by_length",
        logging_steps=10,
        save_steps=25,
        save_total_limit=1,
        dataloader_pin_memory=False,
        report_to="none",
        seed=settings.seed,
    )
    trainer = _CompletionTrainer(model, arguments, DataCollatorForSeq2Seq(tokenizer), rows)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(str(checkpoints)) if checkpoints.is_dir() else None)
    model.to(torch.float16).save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink()  # peft's blank model card
