"""Trains P and N side by side, as two LoRA adapters on one copy of the base's weights."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model, prepare_model_for_kbit_training
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig, get_linear_schedule_with_warmup, set_seed
from transformers.modeling_layers import GradientCheckpointingLayer

from csks_core.atomic import replacing
from csks_core.errors import TrainingError
from csks_core.models.files.hub import weight_files
from csks_core.models.pytorch import bnb
from csks_core.steering.pairs import SIDES
from csks_core.training.batches import IGNORED, Encoded, Tokens
from csks_core.training.hardware import Hardware
from csks_core.training.hyperparameters import Hyperparameters
from csks_core.training.loss import Prediction, pair_loss

# Told each step's number, from 1, and P's and N's losses. It stops the training by raising.
Watcher = Callable[[int, Sequence[float]], None]

CHECKPOINT = "checkpoint.pt"

_CHECKPOINT_SECONDS = 20
_CHECKPOINTS = 20  # at least, in a short run


def train_pair(
    base: str,
    batches: Sequence[Sequence[Encoded]],
    hyper: Hyperparameters,
    folder: Path,
    watch: Watcher,
    start: Sequence[Path] = (),
) -> int:
    """Write a peft folder for each proxy into the folder, and return the step that this went on from.

    `start` has two adapters to go on training. A stopped run resumes from the checkpoint that it left in the folder.
    """
    hardware, checkpoint = Hardware.here(), folder / CHECKPOINT
    device = "cuda" if hardware.cuda else "cpu"
    network = _base(base, hardware)
    proxies = [_adapted(network, hyper, adapter) for adapter in start or (None, None)]
    trained = torch.nn.ParameterList(one for proxy in proxies for one in proxy.parameters() if one.requires_grad)
    optimiser = torch.optim.AdamW(trained, hyper.learning_rate, weight_decay=0)
    rate = get_linear_schedule_with_warmup(optimiser, min(10, len(batches) // 10), len(batches))
    scaler = torch.GradScaler(device, enabled=hardware.precision == "float16")
    state: dict[str, Any] = {"weights": trained, "optimiser": optimiser, "rate": rate, "scaler": scaler}
    if checkpoint.exists():
        for name, own in torch.load(checkpoint, device).items():
            state[name].load_state_dict(own)
    folder.mkdir(parents=True, exist_ok=True)

    resumed, saved = int(rate.last_epoch), time.monotonic()
    for step, batch in enumerate(batches[resumed:], resumed + 1):
        torch.manual_seed(hyper.seed + step)  # for dropout
        with torch.autocast(device, getattr(torch, hardware.precision), enabled=hardware.precision != "float32"):
            p, n = (_predict(proxy, [both[side] for both in batch], hardware) for side, proxy in enumerate(proxies))
        loss, each = pair_loss(p, n, paired=all(positive.ids == negative.ids for positive, negative in batch))
        if not math.isfinite(loss.item()):
            raise TrainingError(f"The loss blew up at step {step}. Lower the learning rate.")
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        rate.step()
        watch(step, each)
        if time.monotonic() - saved > _CHECKPOINT_SECONDS or step % max(10, len(batches) // _CHECKPOINTS) == 0:
            with replacing(checkpoint) as file:
                torch.save({name: own.state_dict() for name, own in state.items()}, file)
            saved = time.monotonic()

    for side, proxy in zip(SIDES, proxies, strict=True):
        _save(proxy, base, hyper, folder / side)
    checkpoint.unlink(missing_ok=True)
    return resumed


def _base(base: str, hardware: Hardware) -> Any:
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
    return prepare_model_for_kbit_training(model, use_gradient_checkpointing=False) if hardware.cuda else model


def _adapted(network: Any, hyper: Hyperparameters, start: Path | None) -> Any:
    """A copy that shares the network's weights, with an adapter of its own."""
    model = deepcopy(network, {id(weight): weight for weight in network.parameters()})
    model.activation_checkpointing_enable({"use_reentrant": False})
    if start:
        return PeftModel.from_pretrained(model, start, is_trainable=True).train()
    set_seed(hyper.seed)  # P and N start alike.
    lora = LoraConfig(
        r=hyper.rank,
        lora_alpha=2 * hyper.rank,
        lora_dropout=hyper.dropout,
        target_modules=list(hyper.modules),
        task_type="CAUSAL_LM",
    )
    return get_peft_model(model, lora).train()


def _predict(proxy: Any, rows: Sequence[Tokens], hardware: Hardware) -> Prediction:
    """Rows are padded on the right, where no token looks, so they need no mask."""
    ids = pad_sequence([torch.tensor(one.ids[:-1]) for one in rows], True).to(proxy.device)
    labels = pad_sequence([torch.tensor(one.labels[1:]) for one in rows], True, IGNORED).to(proxy.device)
    labelled, recomputing = labels != IGNORED, hardware.recomputes(proxy.config, *ids.shape)
    for layer in proxy.modules():
        if isinstance(layer, GradientCheckpointingLayer):
            layer.gradient_checkpointing = recomputing
    # The output layer is a fifth of a small model's arithmetic, so it runs only where there is a label.
    with proxy.get_output_embeddings().register_forward_pre_hook(lambda _, given: given[0][labelled][None]):
        logits = proxy(ids, use_cache=False).logits[0]
    return Prediction(logits.float().log_softmax(-1), labels[labelled])


def _save(proxy: Any, base: str, hyper: Hyperparameters, folder: Path) -> None:
    config = proxy.peft_config["default"]
    config.base_model_name_or_path = base
    config.target_modules = list(hyper.modules)  # As a set, their order would vary.
    shutil.rmtree(folder, ignore_errors=True)
    halved = {name: one.detach().half() for name, one in proxy.named_parameters() if one.requires_grad}
    proxy.save_pretrained(str(folder), state_dict=halved, save_embedding_layers=False)
    (folder / "README.md").unlink()  # peft's blank model card
