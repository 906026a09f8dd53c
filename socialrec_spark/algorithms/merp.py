"""MERP (Zhang, Hu, Shi, Wu and Wang): factors, and a linear map from each user's graph embedding f_u.

    x̂ = μ + b_u + b_i + γ_u·γ_i + (E f_u)·θ_i + f_u·b′    (4)

The loss is (5), with the sizes of E and b′ measured as `Spread.penalties` says. Rounds take turns, so that
each costs about what one of PMF does: odd rounds fit the social terms, even rounds γ, and both the biases.
State: `*_vectors` are [γ, b], `item_social` is θ, `kernel` is Eᵀ and `bias_weights` is b′.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from socialrec_spark.algorithms.alternating import (
    Terms,
    centred_ratings,
    global_pass,
    local_pass,
    ridge_rows,
    starting_vectors,
    without_side,
)
from socialrec_spark.algorithms.embedded import Spread, embeddings_of, spread_of
from socialrec_spark.core.algorithm import Iterative, Round
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block, Side
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import Factors, FactorScorer, Scorer, dot_tables, with_unknown
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.gaussians import RowSums
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.quadratics import second_moment
from socialrec_spark.kernels.row_sums import multiply, pair_dots
from socialrec_spark.kernels.sparse import Csr

STARTING_SPREAD = 0.2
STARTING_SOCIAL_SPREAD = 0.1


@dataclass(frozen=True, kw_only=True)
class MERP(Iterative):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "optional"
    uses_embeddings: ClassVar[bool] = True

    max_iter: int = setting(16, "Rounds of training: odd ones fit the social terms, even ones γ.", at_least=1)
    rank: int = setting(10, "Length of γ.", at_least=1, at_most=256, search=(5, 10, 20))
    social_rank: int = setting(10, "Length of θ.", at_least=1, at_most=256)
    reg_param: float = setting(13.0, "λ: the L2 penalty on each γ.", above=0, search=(4.0, 8.0, 13.0, 20.0))
    reg_per_rating: float = setting(
        0.02, "What each rating of a user or item adds to its λ.", at_least=0, search=(0.0, 0.02, 0.05)
    )
    user_reg: float = setting(
        6.0, "Shrinkage of a user's bias, in ratings.", above=0, search=(3.0, 6.0, 12.0)
    )
    item_reg: float = setting(
        4.0, "Shrinkage of an item's bias, in ratings.", above=0, search=(2.0, 4.0, 8.0)
    )
    social_reg: float = setting(
        0.75, "βθ: the L2 penalty on θ. βE is this for each rating.", above=0, search=(0.3, 0.5, 0.75, 1.0)
    )
    social_bias_reg: float = setting(1000.0, "βb: the penalty on b′.", above=0, search=(100.0, 1e3, 1e4))

    def fit(self, data: Dataset, run: Run) -> State:
        embeddings, spread = embeddings_of(data), spread_of(data)
        blocks = data.training_blocks.map(attach_embeddings, embeddings).cache()
        # With b_u solved out, this is what a user's mean residual weighs in the regression for b′.
        user_weights = self.user_reg * data.user_counts / (data.user_counts + self.user_reg)
        bias_precision = second_moment(embeddings, user_weights)
        bias_precision += self.social_bias_reg * spread.penalty_matrix

        def advance(state: State, number: int) -> State:
            now = Round(number, state, data.scale)
            if number % 2 == 0:
                return state | self.fit_factors(data, blocks, now)
            sums = blocks.sum(residual_sums, now)
            state = state | self.user_biases(data, state, sums["residuals"], bias_precision)
            # θ starts at zero, where the best E would be zero too, and both would stay there.
            if state["item_social"].any():
                state["kernel"] = self.kernel_step(data, state, sums["kernel_pull"], spread)
            return state | self.fit_item_social(data, blocks, now._replace(state=state))

        scorer = partial(self.scorer, data=data)
        return run.rounds("training", self.start(data, spread), self.max_iter, advance, scorer)

    def start(self, data: Dataset, spread: Spread) -> State:
        state = starting_vectors(data, self.rank, self.seed, -STARTING_SPREAD, STARTING_SPREAD)
        state[f"{data.cut}_vectors"][:] = 0  # solved first; until then γ adds no noise to the residuals
        dimensions = len(spread.axes)
        kernel = draws.normal(draws.stream(self.seed, "kernel"), 0, dimensions, self.social_rank)
        return state | {
            "kernel": kernel * np.float32(STARTING_SOCIAL_SPREAD / np.sqrt(spread.penalties.sum() / 2)),
            "bias_weights": np.zeros(dimensions, np.float32),
            "item_social": np.zeros((data.items, self.social_rank), np.float32),
            "report_change": np.zeros(()),
        }

    def fit_factors(self, data: Dataset, blocks: Blocks[Block], now: Round) -> State:
        """Both sides' [γ, b], exactly, from what the social terms leave."""
        shared = without_side(now.state, data.cut) | {"item_social": now.state["item_social"]}
        sums = blocks.sum(self.factor_sums, now._replace(state=shared))
        return global_pass(data.cut, now.state, sums, self.update_factors)

    def factor_sums(self, block: Block, now: Round) -> Statistics:
        targets = less_products(centred_ratings(block, now), *social_tables(block, now.state))
        return local_pass(block, [targets], now.state, self.update_factors)

    def update_factors(self, side: Side, rows: slice, sums: RowSums) -> State:
        factor_reg = self.reg_param + self.reg_per_rating * sums.count[:, None]
        return {"vectors": ridge_rows(sums, factor_reg, self.user_reg if side == "user" else self.item_reg)}

    def user_biases(self, data: Dataset, state: State, residuals: Array, precision: Array) -> State:
        """b′ and every b_u in one exact solve. They explain the same thing, so taking turns would crawl."""
        embeddings, counts, vectors = embeddings_of(data), data.user_counts, state["user_vectors"].copy()
        totals = residuals + counts * (vectors[:, -1] + embeddings @ state["bias_weights"])
        left_by_bias = (totals * self.user_reg / (counts + self.user_reg)).astype(np.float32)
        weights = np.linalg.solve(precision, left_by_bias @ embeddings).astype(np.float32)
        vectors[:, -1] = (totals - counts * (embeddings @ weights)) / (counts + self.user_reg)
        return {"user_vectors": vectors, "bias_weights": weights}

    def kernel_step(self, data: Dataset, state: State, pull: Array, spread: Spread) -> Array:
        """A Newton step for E that takes the mean of f fᵀ ⊗ θθᵀ to be the product of the two means.

        θ is solved exactly afterwards, so even a step that is too long leaves no more error than θ = 0 would.
        """
        variances, axes = np.linalg.eigh(second_moment(state["item_social"], data.item_counts) / data.ratings)
        descent = pull / data.ratings - self.social_reg * spread.penalty_matrix @ state["kernel"]
        curvature = np.outer(spread.variances, variances) + self.social_reg * spread.penalties[:, None]
        step = spread.axes @ (spread.axes.T @ descent @ axes / curvature) @ axes.T
        return (state["kernel"] + step).astype(np.float32)

    def fit_item_social(self, data: Dataset, blocks: Blocks[Block], now: Round) -> State:
        """Every item's [θ, b], exactly."""
        shared = {name: values for name, values in now.state.items() if name != "item_social"}
        rows = blocks.sum(self.item_social_sums, now._replace(state=shared))["items"]
        if data.cut == "user":
            rows = self.solve_item_social(RowSums(rows, self.social_rank))
        return {
            "item_social": np.ascontiguousarray(rows[:, :-1]),
            "item_vectors": np.column_stack([now.state["item_vectors"][:, :-1], rows[:, -1]]),
        }

    def item_social_sums(self, block: Block, now: Round) -> Statistics:
        """The items' sums; or their solved rows, from a block that holds all their ratings."""
        users, items = own_vectors(block, now.state)
        targets = less_products(centred_ratings(block, now), as_table(users[:, :-1]), as_table(items[:, :-1]))
        social = social_vectors(block.extra, now.state)
        social[:, -1] += users[:, -1]
        sums = Terms.of(social).add_to(RowSums.zeros(len(block.items), self.social_rank), "item", [targets])
        return {
            "items": block.rows("item", self.solve_item_social(sums) if block.cut == "item" else sums.table)
        }

    def solve_item_social(self, sums: RowSums) -> Array:
        return ridge_rows(sums, self.social_reg, self.item_reg)

    def scorer(self, state: State, data: Dataset) -> Scorer:
        social = social_vectors(embeddings_of(data), state)
        social[:, -1] += state["user_vectors"][:, -1]
        users = np.column_stack([state["user_vectors"][:, :-1], social])
        items = np.column_stack(
            [state["item_vectors"][:, :-1], state["item_social"], state["item_vectors"][:, -1]]
        )
        return FactorScorer(data.scale, Factors(with_unknown(users), with_unknown(items)))


def attach_embeddings(block: Block, embeddings: Array) -> Block:
    return replace(block, extra=embeddings[block.span("user")].copy())


def own_vectors(block: Block, state: State) -> tuple[Array, Array]:
    return state["user_vectors"][block.span("user")], state["item_vectors"][block.span("item")]


def social_vectors(embeddings: Array, state: State) -> Array:
    """Rows of [E f, f·b′]."""
    return embeddings @ np.column_stack([state["kernel"], state["bias_weights"]])


def social_tables(block: Block, state: State) -> tuple[Array, Array]:
    """Tables whose dot product is (E f_u)·θ_i + f_u·b′."""
    items = as_table(state["item_social"][block.span("item")], np.ones(len(block.items), np.float32))
    return as_table(social_vectors(block.extra, state)), items


def less_products(ratings: Csr, users: Array, items: Array) -> Csr:
    products = pair_dots(ratings, users, items)
    return ratings._replace(values=np.subtract(ratings.values, products, out=products))


def residual_sums(block: Block, now: Round) -> Statistics:
    """With e the residual of (4): Σ e for each user, and Σ e f θᵀ."""
    users, items = social_tables(block, now.state)
    residuals = less_products(centred_ratings(block, now), users, items)
    residuals = less_products(residuals, *dot_tables(*own_vectors(block, now.state)))
    pulls = multiply(residuals, items, zero_table(*users.shape))
    rank = now.state["kernel"].shape[1]
    return {
        "residuals": block.rows("user", pulls[:, rank].copy()),
        "kernel_pull": (block.extra.T @ pulls[:, :rank]).astype(np.float64),
    }
