"""A real llama-server on loopback, serving a Llama checkpoint."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import gguf
import httpx
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.using import wait_for


def write_gguf(folder, path, splitting="gpt-2"):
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
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and transformers a head's two halves.
            weights = weights.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.detach().float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def llama_server(model, *flags):
    program = shutil.which("llama-server", path=f"{sys.prefix}/llama/bin{os.pathsep}{os.environ['PATH']}")
    assert program, "This needs llama-server: micromamba create -p .venv/llama -c conda-forge llama.cpp"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    command = [program, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--log-disable", *flags]
    with subprocess.Popen(command) as server:
        try:
            wait_for(ready, server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
