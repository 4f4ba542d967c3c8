"""Meanings as they are stored and compared: a byte for each dimension, or only its sign."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 384
SCALE = 400  # Hardly a component of a unit vector comes near 127 / 400, so each fits one byte.

Array = NDArray[Any]


def unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))


def to_bytes(vector: Array) -> bytes:
    return (unit(vector) * SCALE).round().clip(-127, 127).astype(np.int8).tobytes()


def signs(vectors: Array) -> Array:
    """Six integers for each vector. Comparing these is much faster, and nearly as good."""
    return np.ascontiguousarray(np.packbits(vectors > 0, axis=-1)).view(np.uint64)


def distances(sign_columns: Array, other: Array) -> Array:
    """In how many signs each vector differs from another."""
    total = np.zeros(sign_columns.shape[1], np.int16)
    for column, bits in zip(sign_columns, other, strict=True):
        total += np.bitwise_count(column ^ bits)
    return total
