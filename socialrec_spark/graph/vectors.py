"""What the methods that run on the driver share."""

import numpy as np
import psutil

from socialrec_spark.errors import InputError
from socialrec_spark.kernels.jit import Array


def unit_rows(vectors: Array) -> Array:
    """Each row scaled to length 1; a row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / np.where(lengths > 0, lengths, 1)


def require_memory(method: str, needed_bytes: int) -> None:
    total = psutil.virtual_memory().total
    if needed_bytes > total:
        raise InputError(
            f"The embedding {method} needs about {needed_bytes / 2**30:.1f} GiB for this graph and the driver's "
            f"machine has {total / 2**30:.1f} GiB. Lower dimensions or use a larger driver."
        )
