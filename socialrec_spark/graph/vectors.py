"""Arithmetic on tables of vectors."""

import numpy as np

from socialrec_spark.kernels.jit import Array


def unit_rows(vectors: Array) -> Array:
    """Each row scaled to length 1; a row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / np.where(lengths > 0, lengths, 1)
