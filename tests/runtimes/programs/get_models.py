"""get_models.py FOLDER: fetches minilm.onnx and three models of transformers, and converts
SmolLM2-135M-Instruct to smollm2.gguf.

stump.gguf has only two of its layers and a few of its words, for Callgrind.
"""

import json
import re
import shutil
import struct
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def weights():
    """The model's tensors, which are stored as bfloat16."""
    data = Path(hf_hub_download(SMOLLM2, "model.safetensors")).read_bytes()
    (start,) = struct.unpack("<Q", data[:8])
    for name, entry in json.loads(data[8 : 8 + start]).items():
        if name != "__metadata__":
            begin, end = (8 + start + offset for offset in entry["data_offsets"])
            halves = np.frombuffer(data[begin:end], np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def add_vocabulary(writer, config):
    tokenizer = json.loads(Path(hf_hub_download(SMOLLM2, "tokenizer.json")).read_text("utf-8"))
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def convert(path, layers=None, words=None):
    config = json.loads(Path(hf_hub_download(SMOLLM2, "config.json")).read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("SmolLM2")
    layers = layers or config["num_hidden_layers"]
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if words:
        writer.add_tokenizer_model("no_vocab")
        writer.add_vocab_size(words)
    else:
        add_vocabulary(writer, config)

    head = config["hidden_size"] // config["num_attention_heads"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, values in weights():
        if any(int(layer) >= layers for layer in re.findall(r"layers\.(\d+)", name)):
            continue
        values = values[:words] if "embed" in name else values
        if "q_proj" in name or "k_proj" in name:  # ggml rotates neighbours, not a head's two halves
            values = (
                values.reshape(-1, 2, head // 2, values.shape[1])
                .swapaxes(1, 2)
                .reshape(values.shape)
            )
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        writer.add_tensor(
            names.get_name(name, (".weight",)), gguf.quantize(values, kind), raw_dtype=kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


folder = Path(sys.argv[1])
folder.mkdir(parents=True)
shutil.copyfile(
    hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "minilm.onnx"
)
for name in ("distilbert/distilgpt2", "openai/whisper-tiny", "google/flan-t5-small"):
    files = ["config.json", "generation_config.json", "model.safetensors"]
    snapshot_download(name, allow_patterns=files, local_dir=folder / Path(name).name)
convert(folder / "smollm2.gguf")
convert(folder / "stump.gguf", layers=2, words=4096)
