"""SocialMF (Jamali and Ester, 2010): `PMF` plus β Σ_u |p_u - mean of p over u's friends|².

The sum is over the users who have friends. Taste spreads along paths, so it reaches users with no ratings.
"""

from dataclasses import dataclass
from functools import partial

from socialrec_spark.algorithms.edge_terms import (
    column_totals,
    mean_over_friends,
    plus_diagonal,
    transposed_product,
)
from socialrec_spark.algorithms.social_pmf import SocialPMF, UserStep
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.settings import setting
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.row_sums import product


@dataclass(frozen=True, kw_only=True)
class SocialMF(SocialPMF):
    social_weight: float = setting(
        10.0, "β: the pull of a user toward the mean of their friends.", at_least=0, search=(3.0, 10.0, 30.0)
    )

    def user_step(self, data: Dataset) -> UserStep:
        gaps = plus_diagonal(mean_over_friends(data.graph), -1, data.graph.lengths() > 0)

        def coupling(rows: Array) -> Array:
            return self.social_weight * transposed_product(gaps, product(gaps, rows))

        return partial(self.coupled_users, coupling, self.social_weight * column_totals(gaps, gaps.values**2))
