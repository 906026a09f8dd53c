"""Gated PMF, after Ohsawa, Obara and Osogami (2016). docs/models.md says what is reconstructed.

Consumption: a user picks a dimension k by the attention a_uk, then an item in proportion to count_i·c_ik.
Rating: μ + b_u + b_i + Σ_k g_uik p_uk q_ik, with the gate g_uik = rank·√(a_uk c_ik) and L2 terms on p and q.
State: `*_attention` are a and c, whose rows add up to 1. `*_vectors` hold p and q with their half of the gate
multiplied in, so that a gate is a penalty on one factor and the usual row solve is exact.
"""

from dataclasses import dataclass

import numpy as np

from socialrec_spark.algorithms.alternating import Alternating, ridge_rows, starting_vectors
from socialrec_spark.core.algorithm import Round
from socialrec_spark.core.block import SIDES, Block, Side
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.gaussians import RowSums
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.row_sums import multiply, pair_dots

STARTING_SPREAD = 0.2


@dataclass(frozen=True, kw_only=True)
class GPMF(Alternating):
    rank: int = setting(10, "Factors for each user and item.", at_least=1, at_most=256, search=(5, 10, 20))
    reg_param: float = setting(18.0, "The L2 penalty on factors.", above=0, search=(5.0, 10.0, 18.0, 30.0))
    bias_reg: float = setting(5.0, "Shrinkage of a bias, in ratings.", above=0, search=(2.0, 5.0, 10.0))
    smoothing: float = setting(
        5.0,
        "Ratings added to each dimension's share; more keeps gates near 1.",
        above=0,
        search=(0.5, 2.0, 5.0, 20.0),
    )

    def start(self, data: Dataset) -> State:
        state = starting_vectors(data, self.rank, self.seed, -STARTING_SPREAD, STARTING_SPREAD)
        for side in SIDES:
            key = draws.stream(self.seed, f"{side} attention")
            state[f"{side}_attention"] = shares(draws.uniform(key, 0, len(data.counts(side)), self.rank))
        return state | {"dimension_totals": dimension_totals(data, state)}

    def shared(self, state: State, data: Dataset) -> State:
        return {name: values for name, values in state.items() if name != f"{data.cut}_vectors"}

    def update(self, now: Round, side: Side, rows: slice, sums: RowSums) -> State:
        squared_gates = self.rank * now.state[f"{side}_attention"][rows]
        return {"vectors": ridge_rows(sums, self.reg_param / squared_gates, self.bias_reg)}

    def local_step(self, block: Block, now: Round) -> Statistics:
        """Also the E-step of consumption: each rating is shared out among the dimensions."""
        users = as_table(now.state["user_attention"][block.span("user")] / now.state["dimension_totals"])
        items = as_table(now.state["item_attention"][block.span("item")])
        inverse = block.ratings._replace(values=1 / pair_dots(block.ratings, users, items))
        of_users = users * multiply(inverse, items, zero_table(*users.shape))
        of_items = items * multiply(inverse, users, zero_table(*items.shape), transposed=True)
        return super().local_step(block, now) | {
            "picks_user": block.rows("user", of_users[:, : self.rank].copy()),
            "picks_item": block.rows("item", of_items[:, : self.rank].copy()),
        }

    def global_step(self, data: Dataset, now: Round, sums: State) -> State:
        attention = {f"{side}_attention": shares(sums[f"picks_{side}"] + self.smoothing) for side in SIDES}
        totals = {"dimension_totals": dimension_totals(data, attention)}
        return super().global_step(data, now, sums) | attention | totals


def shares(weights: Array) -> Array:
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def dimension_totals(data: Dataset, state: State) -> Array:
    """Σ_i count_i·c_ik, which makes each dimension a distribution over the items."""
    return (data.item_counts @ state["item_attention"]).astype(np.float32)
