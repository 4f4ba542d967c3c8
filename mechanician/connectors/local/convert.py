"""SmolLM2 as published (bfloat16 safetensors) to 8-bit GGUF, one tensor at a time."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from mechanician.messages import JsonObject

SOURCE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def convert(folder: Path, target: Path) -> Iterator[float]:
    """Write `target` from the source files in `folder`, yielding the share that is done."""
    config, tokenizer, chat = (json.loads((folder / f).read_bytes()) for f in SOURCE_FILES[:3])
    tensors = SafetensorsLocal(folder / SOURCE_FILES[3]).tensors
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with closing(gguf.GGUFWriter(target, "llama")) as writer:
        _describe_model(writer, config)
        _describe_tokenizer(writer, tokenizer)
        writer.add_chat_template(chat["chat_template"])
        for name, tensor in tensors.items():
            kind = _stored_as(tensor)
            size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind)))
            gguf_name = names.get_name(name, try_suffixes=[".weight"]) or name
            writer.add_tensor_info(gguf_name, tensor.shape, np.dtype("float32"), size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for number, (name, tensor) in enumerate(tensors.items(), 1):
            weights = _weights(name, tensor, config)
            writer.write_tensor_data(gguf.quantize(weights, _stored_as(tensor)))
            yield number / len(tensors)


def _stored_as(tensor: LocalTensor) -> gguf.GGMLQuantizationType:
    kinds = gguf.GGMLQuantizationType
    return kinds.F32 if len(tensor.shape) == 1 else kinds.Q8_0


def _weights(name: str, tensor: LocalTensor, config: JsonObject) -> NDArray[np.float32]:
    # A bfloat16 is the upper half of a float32.
    halves = np.asarray(tensor.mmap_bytes()).view("<u2")
    weights: NDArray[np.float32] = np.left_shift(halves, 16, dtype=np.uint32).view(np.float32)
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring rows of a head; the source pairs its two halves.
        half = config["hidden_size"] // config["num_attention_heads"] // 2
        weights = weights.reshape(-1, 2, half, tensor.shape[1]).swapaxes(1, 2)
    return weights.reshape(tensor.shape)


def _describe_model(writer: gguf.GGUFWriter, config: JsonObject) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _describe_tokenizer(writer: gguf.GGUFWriter, tokenizer: JsonObject) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    added = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
