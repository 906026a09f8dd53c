"""Alias tables, which draw from a weighted list in constant time.

A draw picks a slot uniformly, keeps it with probability keep[slot], and otherwise takes alias[slot].
"""

import numpy as np

from socialrec_spark.kernels.jit import Array, kernel


@kernel
def alias_tables(indptr: Array, weights: Array) -> tuple[Array, Array]:
    """One table for each range of `indptr`: keep (entries,) float32 and alias (entries,), a position."""
    keep = np.ones(len(weights), np.float32)
    alias = np.arange(len(weights))
    for row in range(len(indptr) - 1):
        start, size = indptr[row], indptr[row + 1] - indptr[row]
        mass = weights[start : start + size].astype(np.float64)
        mass *= size / mass.sum()
        # Slots that are short of mass stack up from the left of `pending`, the others from the right.
        pending = np.empty(size, np.int64)
        short, ample = 0, size
        for slot in range(size):
            if mass[slot] < 1:
                pending[short] = slot
                short += 1
            else:
                ample -= 1
                pending[ample] = slot
        while short > 0 and ample < size:
            taker, giver = pending[short - 1], pending[ample]
            keep[start + taker] = mass[taker]
            alias[start + taker] = start + giver
            mass[giver] -= 1 - mass[taker]
            if mass[giver] < 1:
                pending[short - 1] = giver
                ample += 1
            else:
                short -= 1
    return keep, alias
