"""Random draws keyed by (seed, purpose, round, row), so that none depends on how work is divided."""

import hashlib

import numpy as np
from scipy.special import ndtri

from socialrec_spark.kernels.jit import Array, inlined, kernel


def stream(seed: int, purpose: str, round_number: int = 0) -> np.uint64:
    """The key of one family of draws."""
    digest = hashlib.blake2b(f"{seed}/{purpose}/{round_number}".encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@inlined
def mix(key: np.uint64, counter: int) -> np.uint64:
    """64 random bits: the SplitMix64 output for one position of a stream."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def unit(key: np.uint64, counter: int) -> float:
    """One draw from the open interval (0, 1)."""
    return (float(mix(key, counter) >> np.uint64(12)) + 0.5) / 2.0**52


@kernel
def uniform(key: np.uint64, first_row: int, rows: int, width: int) -> Array:
    """(rows, width) draws from (0, 1). A row gets the same values whichever range it is asked in."""
    out = np.empty((rows, width))
    for row in range(rows):
        for column in range(width):
            out[row, column] = unit(key, (first_row + row) * width + column)
    return out


def normal(key: np.uint64, first_row: int, rows: int, width: int) -> Array:
    """(rows, width) standard normal float32 draws, keyed like `uniform`."""
    return ndtri(uniform(key, first_row, rows, width)).astype(np.float32)


@kernel
def uniform_for_pairs(key: np.uint64, users: Array, items: Array) -> Array:
    """One draw from (0, 1) for each (user, item)."""
    out = np.empty(len(users))
    for pair in range(len(users)):
        out[pair] = unit(mix(key, users[pair]), items[pair])
    return out


@kernel
def hash_texts(bounds: Array, characters: Array) -> Array:
    """A 64-bit hash of each characters[bounds[i]:bounds[i + 1]]. Saved models depend on its values."""
    hashes = np.empty(len(bounds) - 1, np.uint64)
    for text in range(len(hashes)):
        bits = np.uint64(0)
        for at in range(bounds[text], bounds[text + 1]):
            bits = mix(bits, characters[at])
        hashes[text] = bits
    return hashes
