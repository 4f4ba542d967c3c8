"""A made-up model of a few kilobytes, in SmolLM2's format. It runs, and writes nonsense."""

import json

import numpy as np

from mechanician.connectors.local.convert import convert

WIDTH, HEADS = 64, 2
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
# GPT-2 spells each byte as a visible character.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
TOKENS = [*SPECIAL, *map(chr, _VISIBLE), *map(chr, range(256, 324)), "ab"]


def tensors():
    random = np.random.default_rng(0)
    layer = [f"self_attn.{each}_proj" for each in "qkvo"]
    layer += [f"mlp.{each}_proj" for each in ("gate", "up", "down")]
    shapes = {f"layers.0.{name}": (WIDTH, WIDTH) for name in layer}
    shapes |= {f"layers.0.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
    shapes |= {"norm": (WIDTH,), "embed_tokens": (len(TOKENS), WIDTH)}
    return {
        f"model.{name}.weight": random.normal(0, 0.3, shape).astype("float32")
        for name, shape in shapes.items()
    }


def source_files(chat_template=CHAT_TEMPLATE):
    header, data = {}, b""
    for name, weights in tensors().items():
        halves = (weights.view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(halves)]
        header[name] = {"dtype": "BF16", "shape": weights.shape, "data_offsets": offsets}
        data += halves
    config = {
        "num_hidden_layers": 1,
        "max_position_embeddings": 2048,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_key_value_heads": HEADS,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "model": {"vocab": {token: n for n, token in enumerate(TOKENS)}, "merges": ["a b"]},
        "added_tokens": [{"content": token} for token in SPECIAL],
    }
    described = json.dumps(header).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": chat_template}).encode(),
        "model.safetensors": len(described).to_bytes(8, "little") + described + data,
    }


def write_gguf(folder, chat_template=CHAT_TEMPLATE):
    for name, content in source_files(chat_template).items():
        (folder / name).write_bytes(content)
    list(convert(folder, folder / "tiny.gguf"))
    return folder / "tiny.gguf"
