"""Row sums where the other side's bias is uncertain too, and varies with its factors."""

from typing import NamedTuple

from socialrec_spark.algorithms.alternating import Terms
from socialrec_spark.core.block import Side
from socialrec_spark.kernels.gaussians import Posterior, RowSums, packed_size
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.row_sums import add_pairs
from socialrec_spark.kernels.sparse import Csr


class Sums(NamedTuple):
    plain: RowSums
    with_bias: Array  # (rows, padded rank + 1) sums of Cov(q, b)

    @staticmethod
    def zeros(rows: int, rank: int) -> "Sums":
        return Sums(RowSums.zeros(rows, rank), zero_table(rows, rank + 1))

    def settled(self) -> RowSums:
        """E[q (r - b)] = E[q] (r - E[b]) - Cov(q, b). These sums are used up."""
        rank = self.plain.rank
        self.plain.table[:, :rank] -= self.with_bias[:, :rank]
        return self.plain


class UncertainTerms(NamedTuple):
    """What each row of one side adds to the `Sums` of the rows that it is paired with."""

    plain: Terms
    with_bias: Array

    @staticmethod
    def of(rows: Posterior, user_noise: Array | None = None) -> "UncertainTerms":
        """Users come with their noise, (rows, 1).

        Noisy users count less, by their deviation and not their variance: they also use more of the scale.
        Their tastes are as much wider as their noise, so it cancels from their own means.
        """
        factors = packed_size(rows.mean.shape[1] - 1)
        covariance = rows.covariance if user_noise is None else rows.covariance * user_noise
        plain, with_bias = Terms.of(rows.mean, covariance[:, :factors]), as_table(covariance[:, factors:])
        if user_noise is not None:
            for table in (plain.moments, with_bias):
                table *= user_noise**-0.5
        return UncertainTerms(plain, with_bias)

    def add_to(self, sums: Sums, side: Side, ratings: Csr) -> Sums:
        self.plain.add_to(sums.plain, side, [ratings])
        add_pairs(ratings, self.with_bias, self.plain.biases, 0, sums.with_bias, side == "user")
        return sums
