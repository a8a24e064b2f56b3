"""A real llama.cpp server on loopback, with the smallest chat model."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec

import pytest
import requests

from audit_pipeline.enrich.pretrained import from_hub
from tests.system.servers import serving, wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def llama_server(folder):
    if not shutil.which("llama-server") or not all(map(find_spec, ["gguf", "torch"])):
        (pytest.fail if os.environ.get("ADAUDIT_SKIP_NOTHING") else pytest.skip)(
            "llama-server is not on PATH, or `make install-models` was not run"
        )
    command = ["llama-server", "--model", _as_gguf(folder / "model.gguf"), "--host", "127.0.0.1", "--threads", 1]
    with serving([*command, "--ctx-size", 4096], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as address:
        wait_for(lambda: requests.get(f"{address}/health", timeout=60).ok, "the model to load")
        yield address


def _as_gguf(target):
    """The model's makers publish it as safetensors, and llama.cpp's package has no converter."""
    import gguf
    from safetensors.torch import load_file

    names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    source = from_hub(MODEL, names)
    config, tokenizer = (json.loads((source / name).read_bytes()) for name in names[:2])
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in vocabulary])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

    renamed = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(source / names[-1]).items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring rows, and not a head's two halves.
            tensor = tensor.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(
            renamed.get_name(name, (".weight",)), (tensor.half() if tensor.ndim > 1 else tensor.float()).numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target
