"""RSTE (Ma, King and Lyu, 2009): a rating is α p_u·q_i + (1 - α) times the mean of p_v·q_i over u's friends.

That is `PMF` on the blends M p, whose penalty falls on p. A user without friends keeps their own p.
State: `user_own` is p, and `user_vectors` are the blends, so items and scoring need no graph.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from socialrec_spark.algorithms.edge_terms import mean_over_friends, plus_diagonal, transposed_product
from socialrec_spark.algorithms.pmf import with_bias
from socialrec_spark.algorithms.social_pmf import COUPLED_STEPS, SocialPMF, UserStep
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.gaussians import RowSums
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.quadratics import conjugate_gradients, times_packed
from socialrec_spark.kernels.row_sums import product
from socialrec_spark.kernels.sparse import Csr


@dataclass(frozen=True, kw_only=True)
class RSTE(SocialPMF):
    alpha: float = setting(
        0.7,
        "The share of a rating that is the user's own taste.",
        at_least=0,
        at_most=1,
        search=(0.4, 0.7, 0.9),
    )

    def start(self, data: Dataset) -> State:
        state = super().start(data)
        return state | {"user_own": state["user_vectors"].copy()}

    def means(self, data: Dataset, state: State) -> State:
        return super().means(data, state) | {"mean_user": self.learnt_mean(data.scale, state["user_own"])}

    def user_step(self, data: Dataset) -> UserStep:
        own_share = np.where(data.graph.lengths() > 0, self.alpha, 1)
        return partial(
            self.blended_users, plus_diagonal(mean_over_friends(data.graph), 1 - self.alpha, own_share)
        )

    def blended_users(self, blend: Csr, state: State, sums: RowSums) -> State:
        def hessian(rows: Array) -> Array:
            return (
                transposed_product(blend, times_packed(sums.gram, product(blend, rows)))
                + self.reg_param * rows
            )

        old = state["user_own"][:, :-1]
        shift = (
            transposed_product(blend, sums.residual_features[:, :-1]) + self.reg_param * state["mean_user"]
        )
        alone = transposed_product(blend._replace(values=blend.values**2), sums.gram)
        own = old + conjugate_gradients(
            hessian, shift - hessian(old), partial(self.solve, alone), COUPLED_STEPS
        )
        return {"own": with_bias(own), "vectors": with_bias(product(blend, own))}
