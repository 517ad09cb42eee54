"""get_release_models.py FOLDER: makes the models that only `scripts/test --release` needs.

They are whisper-tiny for CTranslate2 and for whisper.cpp, flan-t5-small and distilgpt2 for
CTranslate2, all-MiniLM-L6-v2 for sentence-transformers, three programs of ExecuTorch's, and a
spoken sentence.
"""

import json
import struct
import sys
import wave
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision
import transformers
from ctranslate2.converters import TransformersConverter
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from huggingface_hub import hf_hub_download, snapshot_download

WHISPER = "openai/whisper-tiny"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# The quick brown fox jumps over the lazy dog.
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɒks dʒˈʌmps ˌəʊvə ðə lˈeɪzi dˈɒɡ."


def speak(path):
    voice, config = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    config = json.loads(Path(config).read_text("utf-8"))
    ids = [config["phoneme_id_map"][each][0] for each in "_".join(f"^{PHONEMES}$")]
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.float32([0, 1.1, 0])}
    sound = onnxruntime.InferenceSession(voice).run(None, inputs)[0].ravel()
    times = np.arange(0, len(sound), config["audio"]["sample_rate"] / 16000)
    sound = np.interp(times, np.arange(len(sound)), sound / abs(sound).max())
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((sound * 30000).astype("<i2").tobytes())


def whisper_cpp_name(name):
    for old, new in (
        ("model.", ""),
        ("layers.", "blocks."),
        ("self_attn_layer_norm", "attn_ln"),
        ("encoder_attn_layer_norm", "cross_attn_ln"),
        ("final_layer_norm", "mlp_ln"),
        ("self_attn", "attn"),
        ("encoder_attn", "cross_attn"),
        ("q_proj", "query"),
        ("k_proj", "key"),
        ("v_proj", "value"),
        ("out_proj", "out"),
        ("fc1", "mlp.0"),
        ("fc2", "mlp.2"),
        ("embed_positions.weight", "positional_embedding"),
        ("embed_tokens", "token_embedding"),
        ("encoder.layer_norm", "encoder.ln_post"),
        ("decoder.layer_norm", "decoder.ln"),
    ):
        name = name.replace(old, new)
    return name


def whisper_words():
    """As bytes. In vocab.json, each byte that does not print has a character from U+0100 on."""
    printing = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = (byte for byte in range(256) if byte not in printing)
    byte_of = {byte: byte for byte in printing} | dict(enumerate(others, 256))
    words = json.loads(Path(hf_hub_download(WHISPER, "vocab.json")).read_text("utf-8"))
    return [bytes(byte_of[ord(each)] for each in word) for word in sorted(words, key=words.get)]


def convert_for_whisper_cpp(path):
    model = transformers.WhisperModel.from_pretrained(WHISPER)
    config = model.config
    filters = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER).mel_filters.T
    with path.open("wb") as file:

        def write(*numbers, then=b""):
            file.write(struct.pack(f"<{len(numbers)}i", *numbers) + then)

        write(int.from_bytes(b"ggml", "big"), config.vocab_size, config.max_source_positions)
        write(config.d_model, config.encoder_attention_heads, config.encoder_layers)
        write(config.max_target_positions, config.d_model, config.decoder_attention_heads)
        write(config.decoder_layers, config.num_mel_bins, True)  # with 16-bit weights
        write(*filters.shape, then=filters.astype("<f4").tobytes())
        words = whisper_words()
        write(len(words))
        for word in words:
            write(len(word), then=word)
        for name, tensor in model.state_dict().items():
            name, values = whisper_cpp_name(name), tensor.numpy()
            is_half = values.ndim > 1 and "positional" not in name
            if "conv" in name and name.endswith("bias"):
                values = values.reshape(-1, 1)
            write(values.ndim, len(name), is_half, *reversed(values.shape), then=name.encode())
            file.write(values.astype("<f2" if is_half else "<f4").tobytes())


class Embedder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, folder):
        super().__init__()
        self.bert = transformers.AutoModel.from_pretrained(folder)

    def forward(self, ids):
        return self.bert(ids).last_hidden_state


class Branches(torch.nn.Module):  # type: ignore[misc]
    """XNNPACK runs its concatenation in three parts, and a row past its table fails."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(100, 256)
        self.branches = torch.nn.ModuleList(torch.nn.Linear(256, 64) for _ in range(3))
        self.last = torch.nn.Linear(192, 8192)

    def forward(self, ids):
        rows = self.table(ids)
        return self.last(torch.cat([branch(rows) for branch in self.branches], -1)).sigmoid()


def export(path, model, example):
    graph = torch.export.export(model.eval(), (example,))
    lowered = to_edge_transform_and_lower(graph, partitioner=[XnnpackPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)


folder = Path(sys.argv[1])
folder.mkdir(parents=True)
speak(folder / "fox.wav")
TransformersConverter(WHISPER, copy_files=["tokenizer.json"]).convert(folder / "whisper-tiny")
TransformersConverter("google/flan-t5-small").convert(folder / "t5", quantization="int8")
TransformersConverter("distilbert/distilgpt2").convert(folder / "gpt2", quantization="int8")
convert_for_whisper_cpp(folder / "whisper-tiny.bin")
files = ["*.json", "vocab.txt", "model.safetensors"]
minilm = folder / "minilm"
snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files, local_dir=minilm)
torch.manual_seed(0)
export(folder / "branches.pte", Branches(), torch.zeros(1, 128, dtype=torch.long))
export(folder / "resnet18.pte", torchvision.models.resnet18(), torch.zeros(1, 3, 224, 224))
export(folder / "minilm.pte", Embedder(minilm), torch.zeros(1, 128, dtype=torch.long))
