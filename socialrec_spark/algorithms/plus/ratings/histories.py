"""Who rated what, whatever the ratings were, in a few dimensions.

The basis, (items, dimensions), spans the leading singular vectors of the 0/1 matrix with its rows and columns
damped by their counts. A user's history sums the basis over their items, and an item's history sums
those of its raters.
"""

import numpy as np
from scipy.linalg import solve_triangular

from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import Statistics
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.row_sums import multiply

DAMPING = 20  # added to counts, so that tiny islands of the data do not take the leading dimensions


def random_basis(items: int, dimensions: int, seed: int) -> Array:
    return draws.uniform(draws.stream(seed, "history basis"), 0, items, dimensions).astype(np.float32) - 0.5


def refine_basis(data: Dataset, basis: Array) -> Array:
    """One step of orthogonal iteration."""
    damping = _damping(data.item_counts)
    before, after = basis / damping, data.blocks.sum(_item_histories, basis)["histories"] * damping
    # The unwanted eigenvalues lie between 0 and the least wanted one. Centred on 0, they fade much faster.
    eigenvalues = np.einsum("ij,ij->j", before, after) / (np.einsum("ij,ij->j", before, before) + 1e-30)
    after -= eigenvalues.min() / 2 * before
    gram = (after.T @ after).astype(np.float64)
    # The jitter fades out the dimensions that tiny data does not have.
    gram += np.eye(len(gram)) * (1e-4 * gram.diagonal().max() + 1e-30)
    whitening = solve_triangular(np.linalg.cholesky(gram), np.eye(len(gram)), lower=True)
    return after @ whitening.T.astype(np.float32) * damping


def of_block(block: Block, basis: Array) -> tuple[Array, Array]:
    """The histories of the block's users, and its terms of the items' histories."""
    rated = block.ratings._replace(values=np.ones(block.ratings.entries, np.float32))
    dimensions = basis.shape[1]
    users = multiply(rated, as_table(basis), zero_table(rated.rows, dimensions))
    users *= _damping(rated.lengths()) ** 2
    items = multiply(rated, users, zero_table(len(basis), dimensions), transposed=True)
    return users[:, :dimensions], items[:, :dimensions]


def _item_histories(block: Block, basis: Array) -> Statistics:
    return {"histories": of_block(block, basis)[1]}


def _damping(counts: Array) -> Array:
    return 1 / np.sqrt(counts[:, None].astype(np.float32) + DAMPING)
