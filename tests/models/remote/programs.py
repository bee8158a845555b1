"""A real llama-server or Ollama on loopback, serving a Llama checkpoint."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import gguf
import httpx2
import psutil
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.servers import free_port
from tests.using import wait_for


def write_gguf(folder, path, splitting="gpt-2", dtype=torch.float32):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    ids, controls = range(len(tokenizer)), tokenizer.added_tokens_decoder
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([gguf.TokenType.CONTROL if id_ in controls else gguf.TokenType.NORMAL for id_ in ids])
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_chat_template(tokenizer.chat_template)
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and transformers a head's two halves.
            weights = weights.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(
            names.get_name(name, try_suffixes=[".weight"]),
            weights.detach().to(dtype if weights.ndim > 1 else torch.float32).numpy(),
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def llama_server(model, *flags):
    program, port = _program("llama-server", "llama", "llama.cpp"), free_port()

    def ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/health").is_success

    command = [program, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--log-disable", *flags]
    # By default its attention is in 16 bits, which changes a random model's close calls.
    command += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    with subprocess.Popen(command) as server:
        try:
            wait_for(ready, server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@contextmanager
def ollama(folder, modelfiles):
    """Yields its host, once it has made a model from each Modelfile."""
    program, host = _program("ollama", "ollama", "'ollama=*=cpu*'"), f"127.0.0.1:{free_port()}"
    variables = os.environ | {"OLLAMA_HOST": host, "HOME": str(folder), "OLLAMA_NO_CLOUD": "1"}
    variables["OLLAMA_MODELS"] = str(folder / "models")

    def ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://{host}/api/version").is_success

    with (
        (folder / "ollama.log").open("wb") as log,
        subprocess.Popen([program, "serve"], env=variables, stdout=log, stderr=log) as server,
    ):
        try:
            wait_for(ready, server)
            for name, text in modelfiles.items():
                (folder / "Modelfile").write_text(text)
                subprocess.run([program, "create", name], cwd=folder, env=variables, check=True, capture_output=True)
            yield host
        finally:
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                process.kill()


def _program(name, folder, package):
    found = shutil.which(name, path=f"{sys.prefix}/{folder}/bin{os.pathsep}{os.environ['PATH']}")
    assert found, f"This needs {name}: micromamba create -p .venv/{folder} -c conda-forge {package}"
    return found
