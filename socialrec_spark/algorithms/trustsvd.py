"""TrustSVD (Guo, Zhang and Yorke-Smith, 2015): SVD++ with friends as a second kind of implicit feedback.

    r̂ = μ + b_u + b_i + q_i·(p_u + h_u),    h_u = Σ_rated y_j / √count + Σ_friends w_v / √count

Edge (u, v) is also fitted by p_u·w_v (`Links`). Ratings meet y and w only through h, which is summed once for
each user, so a round is linear in ratings plus edges. Blocks are cut by item and solve [q, b]; the driver
does the rest.
State: `user_vectors` are [p + h, b], `user_own` is p, `user_trusted` is w, `item_implicit` is y, and
`user_history` is the first sum in h.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from socialrec_spark.algorithms.alternating import Alternating, global_pass, ridge_rows, starting_vectors
from socialrec_spark.algorithms.edge_terms import Links, strengths, transposed_product
from socialrec_spark.algorithms.pmf import with_bias
from socialrec_spark.core.algorithm import Round
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block, Side, opposite
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels.gaussians import RowSums, packed_size, solve_rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.quadratics import conjugate_gradients, times_packed
from socialrec_spark.kernels.row_sums import multiply, product

STARTING_SPREAD = 0.2
IMPLICIT_STEPS = 2  # each is two passes over the ratings


@dataclass(frozen=True, kw_only=True)
class TrustSVD(Alternating):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "required"

    max_iter: int = setting(8, "Rounds of training.", at_least=1)
    rank: int = setting(10, "Factors for each user and item.", at_least=1, at_most=256, search=(5, 10, 20))
    reg_param: float = setting(
        15.0, "The L2 penalty on each p and q.", above=0, search=(5.0, 10.0, 15.0, 25.0)
    )
    count_reg: float = setting(
        0.2,
        "Adds this times √count to a row's penalty: count^-½ for each use.",
        at_least=0,
        search=(0.0, 0.2, 1.0),
    )
    implicit_reg: float = setting(
        80.0, "The L2 penalty on each y and w.", above=0, search=(30.0, 80.0, 250.0)
    )
    user_reg: float = setting(4.0, "Shrinkage of a user's bias, in ratings.", above=0, search=(2.0, 4.0, 8.0))
    item_reg: float = setting(
        4.0, "Shrinkage of an item's bias, in ratings.", above=0, search=(2.0, 4.0, 8.0)
    )
    social_weight: float = setting(
        0.1, "What an edge weighs beside a rating.", at_least=0, search=(0.03, 0.1, 0.5, 2.0)
    )

    def start(self, data: Dataset) -> State:
        state = starting_vectors(data, self.rank, self.seed, -STARTING_SPREAD, STARTING_SPREAD)
        return state | {
            "user_own": state["user_vectors"][:, :-1].copy(),
            "user_trusted": np.zeros((data.users, self.rank), np.float32),
            "user_history": np.zeros((data.users, self.rank), np.float32),
            "item_implicit": np.zeros((data.items, self.rank), np.float32),
        }

    def blocks(self, data: Dataset) -> Blocks[Block]:
        return data.by_item

    def shared(self, state: State, data: Dataset) -> State:
        return {"user_vectors": state["user_vectors"]}

    def penalties(self, reg: float, counts: Array) -> Array:
        return (reg + self.count_reg * np.sqrt(counts)).astype(np.float32)[:, None]

    def update(self, now: Round, side: Side, rows: slice, sums: RowSums) -> State:
        return {"vectors": ridge_rows(sums, self.penalties(self.reg_param, sums.count), self.item_reg)}

    def global_step(self, data: Dataset, now: Round, sums: State) -> State:
        state = now.state | {"item_vectors": sums["item_vectors"]}
        new = self.user_side(data, state, RowSums(sums["sums"], self.rank))
        return new | global_pass("item", now.state, sums, lambda *_: {"vectors": new["user_vectors"]})

    def user_side(self, data: Dataset, state: State, sums: RowSums) -> State:
        """Move y and w, knowing that [p, b] will follow h exactly; then solve [p, b]."""
        feedback, links = Feedback(data), Links(strengths(data.graph), self.social_weight)
        on_own, on_trusted = links.on_sources(state["user_trusted"]), links.on_targets(state["user_own"])
        gram = sums.gram.copy()
        gram[:, : packed_size(self.rank)] += on_own.gram
        own_penalties = with_bias(
            self.penalties(self.reg_param, data.user_counts).repeat(self.rank, axis=1), self.user_reg
        )
        solve = partial(solve_rows, gram, prior=np.zeros((self.rank + 1,) * 2), diagonal=own_penalties)
        penalties = self.penalties(self.implicit_reg, feedback.uses)

        def left_by_own(pull: Array) -> Array:
            return (pull - times_packed(sums.gram, solve(pull).mean))[:, :-1]

        def best_own(offsets: Array) -> Array:
            pull = sums.residual_features - times_packed(sums.gram, with_bias(offsets))
            return solve(pull + with_bias(on_own.shift)).mean

        def own_terms(rows: Array) -> Array:
            """The Hessian of the terms that y and w have outside h."""
            terms = penalties * rows
            terms[data.items :] += times_packed(on_trusted.gram, rows[data.items :])
            return terms

        def hessian(rows: Array) -> Array:
            pull = times_packed(sums.gram, with_bias(feedback.offsets(rows)))
            return feedback.pulls(left_by_own(pull)) + own_terms(rows)

        rows = np.vstack([state["item_implicit"], state["user_trusted"]])
        offsets = state["user_history"] + feedback.of_friends(state["user_trusted"])
        errors = sums.residual_features - times_packed(sums.gram, best_own(offsets) + with_bias(offsets))
        descent = feedback.pulls(errors[:, :-1]) - own_terms(rows)
        descent[data.items :] += on_trusted.shift
        # Each use of a row curves the loss by about the square of one item factor.
        per_use = (
            float(data.item_counts @ np.square(state["item_vectors"][:, :-1]).mean(axis=1)) / data.ratings
        )
        curvature = penalties + per_use * feedback.uses[:, None]
        rows += conjugate_gradients(hessian, descent, lambda pull: pull / curvature, IMPLICIT_STEPS)

        implicit, trusted = np.vsplit(rows, [data.items])
        history = feedback.of_history(implicit)
        offsets = history + feedback.of_friends(trusted)
        own = best_own(offsets)
        return {
            "user_vectors": own + with_bias(offsets),
            "user_own": own[:, :-1].copy(),
            "user_trusted": trusted,
            "user_history": history,
            "item_implicit": implicit,
        }


class Feedback:
    """The linear map to h from y and w, which are stacked in that order."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.per_rating = np.maximum(data.user_counts, 1).astype(np.float32)[:, None] ** -0.5
        degrees = data.graph.lengths()
        self.friends = data.graph._replace(values=np.repeat(degrees, degrees).astype(np.float32) ** -0.5)
        followers = np.bincount(data.graph.indices, minlength=data.users)
        self.uses = np.concatenate([data.item_counts, followers]).astype(np.float32)

    def of_history(self, implicit: Array) -> Array:
        return self.per_rating * self.data.by_item.sum(partial(sum_over_ratings, "user"), implicit)["sums"]

    def of_friends(self, trusted: Array) -> Array:
        return product(self.friends, trusted)

    def offsets(self, rows: Array) -> Array:
        return self.of_history(rows[: self.data.items]) + self.of_friends(rows[self.data.items :])

    def pulls(self, on_users: Array) -> Array:
        """The transpose of `offsets`."""
        sums = self.data.by_item.sum(partial(sum_over_ratings, "item"), self.per_rating * on_users)
        return np.vstack([sums["sums"], transposed_product(self.friends, on_users)])


def sum_over_ratings(side: Side, block: Block, others: Array) -> Statistics:
    """For each row of `side`, the sum of `others` over the pairs that it is in."""
    table = as_table(others[block.span(opposite(side))])
    sums = zero_table(len(block.users if side == "user" else block.items), table.shape[1])
    rated = block.ratings._replace(values=np.ones_like(block.ratings.values))
    multiply(rated, table, sums, transposed=side == "item")
    return {"sums": block.rows(side, sums[:, : others.shape[1]].copy())}
