"""ggufs.py sizes|experts FILE: prints the bytes of each tensor of a GGUF file.

`experts` first writes the file: one block with eight experts, of which a token chooses two.
"""

import json
import sys

import gguf
import numpy as np

WIDTH, HIDDEN, WORDS, EXPERTS = 64, 96, 1024, 8


def write_experts(path):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_expert_count(EXPERTS)
    writer.add_expert_used_count(2)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(WORDS)
    shapes = {
        "token_embd": (WORDS, WIDTH),
        **dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), (WIDTH,)),
        **{f"blk.0.attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "output")},
        "blk.0.ffn_gate_inp": (EXPERTS, WIDTH),
        **{f"blk.0.ffn_{part}_exps": (EXPERTS, HIDDEN, WIDTH) for part in ("gate", "up")},
        "blk.0.ffn_down_exps": (EXPERTS, WIDTH, HIDDEN),
    }
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        kind = np.float16 if len(shape) == 3 else np.float32
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.1, shape).astype(kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Reader(gguf.GGUFReader):  # type: ignore[misc]
    """It skips the vocabulary, which gguf takes seconds to read."""

    def _get_field_parts(self, offset, kind):
        if kind != gguf.GGUFValueType.ARRAY or self._get(offset, np.uint32)[0] != 8:
            return super()._get_field_parts(offset, kind)
        data, end = memoryview(self.data), offset + 12
        for _ in range(self._get(offset + 4, np.uint64)[0]):
            end += 8 + int.from_bytes(data[end : end + 8], "little")
        return end - offset, [], [], []


if sys.argv[1] == "experts":
    write_experts(sys.argv[2])
print(json.dumps({tensor.name: int(tensor.n_bytes) for tensor in Reader(sys.argv[2]).tensors}))
