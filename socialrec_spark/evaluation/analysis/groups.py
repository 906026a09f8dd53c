"""Counts with long tails, such as numbers of friends, in groups that widen."""

from itertools import pairwise

import numpy as np

from socialrec_spark.kernels.jit import Array

LEAST = (0, 1, 2, 3, 5, 10, 20, 50)


def group_of(counts: Array) -> Array:
    return np.searchsorted(LEAST, counts, side="right") - 1


def group_names() -> list[str]:
    closed = [str(low) if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(LEAST)]
    return [*closed, f"{LEAST[-1]}+"]
