"""A BERT encoder in numpy, for a model that its publisher gives as safetensors."""

import json
from math import prod, sqrt
from pathlib import Path

import numpy as np

from mechanician.recall.vectors import Array

HEADS = 12


class Bert:
    def __init__(self, path: Path) -> None:
        self._weights = _mapped(path)
        self._layers = sum(name.endswith("query.weight") for name in self._weights)

    def __call__(self, tokens: list[int]) -> Array:
        """A vector for each token."""
        state = (
            self._weights["embeddings.word_embeddings.weight"][tokens]
            + self._weights["embeddings.position_embeddings.weight"][: len(tokens)]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        state = self._normalised("embeddings", state)
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._attention(f"{layer}.attention.self", state)
            state = self._added(f"{layer}.attention.output", attended, state)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", state))
            state = self._added(f"{layer}.output", widened, state)
        return state

    def _attention(self, name: str, state: Array) -> Array:
        query, key, value = (
            self._linear(f"{name}.{part}", state).reshape(len(state), HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / sqrt(query.shape[-1])
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
        return np.asarray((shares @ value).swapaxes(0, 1).reshape(state.shape))

    def _added(self, name: str, change: Array, state: Array) -> Array:
        return self._normalised(name, state + self._linear(f"{name}.dense", change))

    def _linear(self, name: str, state: Array) -> Array:
        product = (self._weights[f"{name}.weight"] @ state.T).T  # faster than state @ weight.T
        return np.asarray(product + self._weights[f"{name}.bias"])

    def _normalised(self, name: str, state: Array) -> Array:
        centred = state - state.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-12)
        weight, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(scaled * weight + bias)


def _gelu(x: Array) -> Array:
    """The usual approximation, since numpy has no erf."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x))))


def _mapped(path: Path) -> dict[str, Array]:
    """Most of the file is vocabulary, of which only the rows in use are ever read."""
    data = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    if start > len(data):
        raise ValueError(f"{path} is not a safetensors file")
    return {
        name: np.frombuffer(
            data, "<f4", prod(tensor["shape"]), start + tensor["data_offsets"][0]
        ).reshape(tensor["shape"])
        for name, tensor in json.loads(data[8:start].tobytes()).items()
        if tensor.get("dtype") == "F32"
    }
