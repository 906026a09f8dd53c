"""Loss terms on the graph. The graph is on the driver, so they are evaluated there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse

from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.gaussians import RowSums, moment_table, pack, packed_size, solve_rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.row_sums import add_pairs, multiply
from socialrec_spark.kernels.sparse import Csr


def transposed_product(matrix: Csr, rows: Array) -> Array:
    """matrixᵀ @ rows, for a square matrix."""
    table = as_table(rows)
    return multiply(matrix, table, zero_table(*table.shape), transposed=True)[:, : rows.shape[1]]


def mean_over_friends(graph: Csr) -> Csr:
    """T, such that row u of T @ p is the weighted mean of p over the friends of u."""
    totals = np.repeat(sparse.row_totals(graph.indptr, graph.values), graph.lengths())
    return graph._replace(values=(graph.values / totals).astype(np.float32))


def plus_diagonal(matrix: Csr, weight: float, diagonal: Array) -> Csr:
    """weight·matrix + diag(diagonal)."""
    return sparse.from_scipy(
        weight * matrix.to_scipy(matrix.rows) + scipy.sparse.diags(diagonal.astype(np.float32))
    )


def column_totals(matrix: Csr, values: Array) -> Array:
    return np.bincount(matrix.indices, values, matrix.rows).astype(np.float32)


def strengths(graph: Csr) -> Csr:
    """The edges with their weights in (0, 1]."""
    return graph._replace(values=graph.values / graph.values.max(initial=0))


class Quadratic(NamedTuple):
    """xᵀ gram x - 2 shift·x for each row x: what a loss term says about one row, given all else."""

    gram: Array  # (rows, packed_size(D))
    shift: Array  # (rows, D)


@dataclass(frozen=True)
class Links:
    """weight·[Σ_edges (t_uv - p_u·z_v)² + ω Σ_all pairs (p_u·z_v)²], t being the values of `targets`.

    Edges alone are fitted by any constant vectors, whoever is linked. The second sum says that most pairs are
    not linked. ω gives it the edges' total weight, and it costs one D×D matrix.
    """

    targets: Csr
    weight: float

    def on_sources(self, z: Array) -> Quadratic:
        return self._quadratic(z, by_row=True)

    def on_targets(self, p: Array) -> Quadratic:
        return self._quadratic(p, by_row=False)

    def best_targets(self, p: Array, reg: float) -> Array:
        """The z that minimises this term plus reg·|z|²."""
        return solve_rows(*self.on_targets(p), reg * np.eye(p.shape[1])).mean

    def _quadratic(self, other: Array, by_row: bool) -> Quadratic:
        users, rank = other.shape
        table = moment_table(other)
        sums = zero_table(*table.shape)
        add_pairs(self.targets, table, np.zeros(users, np.float32), rank + 1, sums, by_row)
        everyone = pack(other.T @ other) * np.float32(self.targets.entries / users**2)
        gram = RowSums(sums, rank).gram[:, : packed_size(rank)] + everyone
        return Quadratic(np.float32(self.weight) * gram, np.float32(self.weight) * sums[:, :rank])
