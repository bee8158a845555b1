"""Trains one LoRA adapter with transformers' Trainer, with the loss on the completion only."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model, prepare_model_for_kbit_training
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    BitsAndBytesConfig,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)
from transformers.modeling_layers import GradientCheckpointingLayer

from csks_core.errors import TrainingError
from csks_core.models import bnb
from csks_core.models.hub import weight_files
from csks_core.training.batches import Tokens
from csks_core.training.hardware import Hardware
from csks_core.training.hyperparameters import Hyperparameters

# Told each step's number, from 1, and its loss. It stops the training by raising.
Watcher = Callable[[int, float], None]

_IGNORED = -100
_CHECKPOINT_SECONDS = 20
_CHECKPOINTS = 20  # at least, in a short run
_WHOLE = "whole"  # marks a checkpoint that was written to its end


def train_adapter(
    base: str,
    batches: Sequence[Sequence[Tokens]],
    hyper: Hyperparameters,
    folder: Path,
    watch: Watcher,
    start: Path | None = None,
) -> int:
    """Write a peft folder, whole or not at all, and return the step that this went on from.

    `start` is an adapter to go on training. A stopped run resumes from the checkpoints that it left beside the folder.
    """
    checkpoints = folder.with_name(f"{folder.name}-checkpoints")
    last = _last_whole(checkpoints)
    if not folder.is_dir():
        hardware = Hardware.here()
        set_seed(hyper.seed)  # P and N start alike.
        model = _adapted(base, hyper, hardware, start)
        arguments = _OneGpuArguments(
            output_dir=str(checkpoints),
            num_train_epochs=1,
            per_device_train_batch_size=1,  # Each row is a whole batch.
            train_sampling_strategy="sequential",
            learning_rate=hyper.learning_rate,
            warmup_steps=min(10, len(batches) // 10),
            use_cpu=not hardware.cuda,
            bf16=hardware.precision == "bfloat16",
            fp16=hardware.precision == "float16",
            logging_steps=1,
            logging_nan_inf_filter=False,
            save_strategy="no",
            save_total_limit=2,
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            disable_tqdm=True,
            report_to="none",
            seed=hyper.seed,
        )
        trainer = _CompletionTrainer(model, arguments, _collate, list(batches), callbacks=[_Reporter(watch)])
        trainer.hardware = hardware
        trainer.remove_callback(PrinterCallback)
        trainer.train(resume_from_checkpoint=str(last) if last else None)
        draft = checkpoints / "adapter"
        model.peft_config["default"].base_model_name_or_path = base
        model.peft_config["default"].target_modules = list(hyper.modules)  # As a set, their order would vary.
        model.to(torch.float16).save_pretrained(str(draft), save_embedding_layers=False)
        (draft / "README.md").unlink()  # peft's blank model card
        draft.rename(folder)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return _step(last) if last else 0


def _adapted(base: str, hyper: Hyperparameters, hardware: Hardware, start: Path | None) -> Any:
    bnb.import_offline()
    source, dtype = weight_files(base)[0].parent, getattr(torch, hardware.precision)
    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
    # On a CPU the fused attention is the slower to differentiate, and it leaves out Gemma-2's cap on scores.
    capped = getattr(AutoConfig.from_pretrained(source), "attn_logit_softcapping", None)
    model = AutoModelForCausalLM.from_pretrained(
        source,
        dtype=dtype,
        use_safetensors=True,
        quantization_config=nf4 if hardware.cuda else None,
        device_map={"": 0} if hardware.cuda else None,
        attn_implementation=None if hardware.cuda and not capped else "eager",
    )
    if hardware.cuda:
        model = prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
    model.gradient_checkpointing_enable({"use_reentrant": False})
    if start:
        return PeftModel.from_pretrained(model, start, is_trainable=True)
    lora = LoraConfig(
        r=hyper.rank,
        lora_alpha=2 * hyper.rank,
        lora_dropout=hyper.dropout,
        target_modules=list(hyper.modules),
        task_type="CAUSAL_LM",
    )
    return get_peft_model(model, lora)


def _collate(rows: Sequence[Sequence[Tokens]]) -> dict[str, torch.Tensor]:
    """Padded on the left, so that the completions end together."""
    batch = [one for row in rows for one in row]
    width = max(len(one.ids) for one in batch)

    def padded(values: list[int], filler: int) -> list[int]:
        return [filler] * (width - len(values)) + values

    return {
        "input_ids": torch.tensor([padded(one.ids, 0) for one in batch]),
        "attention_mask": torch.tensor([padded([1] * len(one.ids), 0) for one in batch]),
        "labels": torch.tensor([padded(one.ids[one.prompt_length :], _IGNORED) for one in batch]),
    }


class _OneGpuArguments(TrainingArguments):
    """The model is on one GPU. With N in sight, the Trainer would join N batches into each step."""

    @property
    def n_gpu(self) -> int:
        return min(int(super().n_gpu), 1)


class _CompletionTrainer(Trainer):
    """Runs the output layer only where there is a label: it is a fifth of a small model's arithmetic."""

    hardware: Hardware

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> torch.Tensor:
        labels, mask = inputs["labels"], inputs["attention_mask"]  # [batch, length]
        recomputing = self.hardware.recomputes(model.config, *mask.shape)
        for layer in model.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                layer.gradient_checkpointing = recomputing
        labelled = (labels != _IGNORED).any(dim=0).nonzero()[:, 0]
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        # Given a count and not these indices, torch would copy the output layer for each row of the batch.
        output = model(
            inputs["input_ids"],
            attention_mask=mask,
            position_ids=positions,
            logits_to_keep=labelled - 1,
            use_cache=False,
        )
        return torch.nn.functional.cross_entropy(output.logits.float().flatten(0, 1), labels[:, labelled].flatten())


class _Reporter(TrainerCallback):
    def __init__(self, watch: Watcher) -> None:
        self._watch, self._saved = watch, time.monotonic()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if "loss" in logs:
            if not math.isfinite(logs["loss"]):
                raise TrainingError(f"The loss blew up at step {state.global_step}. Lower the learning rate.")
            self._watch(state.global_step, logs["loss"])

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        overdue = time.monotonic() - self._saved > _CHECKPOINT_SECONDS
        control.should_save = overdue or state.global_step % max(10, state.max_steps // _CHECKPOINTS) == 0

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        Path(args.output_dir, f"checkpoint-{state.global_step}", _WHOLE).touch()
        self._saved = time.monotonic()


def _last_whole(checkpoints: Path) -> Path | None:
    """The others go, or the Trainer would count them among those that it keeps."""
    found = sorted(checkpoints.glob("checkpoint-*"), key=_step)
    last = next((path for path in reversed(found) if (path / _WHOLE).exists()), None)
    for path in set(found) - {last}:
        shutil.rmtree(path)
    return last


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])
