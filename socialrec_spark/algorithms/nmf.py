"""Non-negative matrix factorisation (Lee and Seung, 1999): the loss of `PMF`, with no factor below 0."""

from dataclasses import dataclass

import numpy as np

from socialrec_spark.algorithms.pmf import PMF
from socialrec_spark.core.scale import Scale
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.quadratics import keep_non_negative


@dataclass(frozen=True, kw_only=True)
class NMF(PMF):
    def starting_mean(self, scale: Scale) -> Array:
        """As far from the constraint as a mean of this length can be."""
        return np.full(self.rank, np.sqrt(scale.mean_stars / self.rank))

    def solve(self, gram: Array, shift: Array, diagonal: Array | None = None) -> Array:
        factors = super().solve(gram, shift)
        keep_non_negative(gram, self.reg_param, shift, factors)
        return factors
