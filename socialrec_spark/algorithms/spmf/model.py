"""Algorithm 1: stochastic variational inference, one pass over the blocks a round.

State: `*_vectors` are [u, a] and [v, b]; `user_threshold` is d; `user_influence` is κ_i0 and `edge_influence`
κ_ik; `eta_counts[l, x]` are the Beta parameters of η_l. Preferences and thresholds are less the mean rating.
docs/spmf.md lists where this departs from the printed equations.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from socialrec_spark.algorithms.alternating import centred_ratings, global_pass, local_pass, starting_vectors
from socialrec_spark.algorithms.spmf import sampling
from socialrec_spark.algorithms.spmf.local import exp_digamma, local_step
from socialrec_spark.algorithms.spmf.scorer import SPMFScorer
from socialrec_spark.algorithms.spmf.settings import SPMFSettings, user_terms
from socialrec_spark.core.algorithm import Round, RoundAlgorithm
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block, Side, opposite
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import Scorer, dot_tables
from socialrec_spark.core.shares import sum_on_own_rows
from socialrec_spark.core.statistics import Rows, State, Statistics
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.friends import Hits, find_hits
from socialrec_spark.kernels.gaussians import RowSums, packed_size, solve_rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.row_sums import pair_dots
from socialrec_spark.kernels.sparse import Csr

ROUNDS_AHEAD = 16  # the rounds whose hits are found in one scan of the friends' ratings


class Plan(NamedTuple):
    """What a block needs for a stretch of rounds."""

    edge_indptr: Array  # (users + 1,) the block's part of the graph's indptr
    runs: sampling.Runs
    rated_hits: Hits
    drawn_hits: dict[int, Hits]  # by round


@dataclass(frozen=True, kw_only=True)
class SPMF(SPMFSettings, RoundAlgorithm):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "optional"
    scoring_settings = ("assume_consumed", "rank_by")

    def fit(self, data: Dataset, run: Run) -> State:
        planned: dict[int, Blocks[Block]] = {}

        def advance(state: State, number: int) -> State:
            first = number - (number - 1) % ROUNDS_AHEAD
            if first not in planned:
                while planned:
                    planned.popitem()[1].release()
                planned[first] = self.planned_blocks(
                    data, range(first, min(first + ROUNDS_AHEAD, self.max_iter + 1))
                )
            return self.advance(data, planned[first], state, number)

        return run.rounds(
            "training", self.start(data), self.max_iter, advance, partial(self.scorer, data=data)
        )

    def planned_blocks(self, data: Dataset, rounds: range) -> Blocks[Block]:
        items = data.items

        def plan(block: Block, shared: tuple[Csr, Array]) -> Block:
            graph, user_counts = shared
            friends = sparse.slice_rows(graph, block.users)
            # A block of items holds every rater of its items already.
            theirs = block.friends_ratings or block.ratings
            runs = sampling.runs_of(block, user_counts, items)
            shifts = np.array([sampling.shift_of(self.seed, number, items) for number in rounds])
            drawn = sampling.drawn_hits(runs, shifts, block.ratings, friends, theirs)
            rated = find_hits(block.ratings, friends, theirs, len(block.items))
            edge_indptr = graph.indptr[block.users.start : block.users.stop + 1]
            extra = Plan(edge_indptr, runs, rated, dict(zip(rounds, drawn, strict=True)))
            return replace(block, friends_ratings=None, extra=extra)

        blocks = data.with_friends if data.cut == "user" and data.graph.entries else data.training_blocks
        return blocks.map(plan, (data.graph, data.user_counts)).cache()

    def start(self, data: Dataset) -> State:
        def filled(rows: int, value: float) -> Array:
            return np.full(rows, value, np.float32)

        travelling = opposite(data.cut)
        return starting_vectors(data, self.rank, self.seed, 0, 0.1) | {
            f"{travelling}_covariance": np.zeros(
                (len(data.counts(travelling)), packed_size(self.rank)), np.float32
            ),
            "user_bias_precision": filled(data.users, 1 / self.bias_variance),
            "item_bias_precision": filled(data.items, 1 / self.bias_variance),
            "user_threshold": filled(data.users, 0),
            "user_threshold_precision": filled(data.users, 1 / self.threshold_variance),
            "threshold_prior": np.zeros(()),
            "user_influence": filled(data.users, self.alpha),
            "edge_influence": filled(data.graph.entries, self.alpha),
            "eta_counts": self.eta_prior_counts(data),
        }

    def eta_prior_counts(self, data: Dataset) -> Array:
        # Half of the sampled pairs are consumed, but hardly any of all pairs are. The prior must say so.
        return np.array([[data.ratings if self.eta_prior == "rare" else 1, 1], [1, 1]], np.float64)

    def sums(self, data: Dataset, blocks: Blocks[Block], now: Round) -> State:
        return sum_on_own_rows(data, blocks, self.local_step, now)

    def local_step(self, block: Block, now: Round) -> Statistics:
        state, plan, c = now.state, block.extra, self.c
        edge_weight = exp_digamma(state["edge_influence"][plan.edge_indptr[0] : plan.edge_indptr[-1]])
        users = user_terms(
            state, block.span("user"), sparse.row_totals(plan.edge_indptr - plan.edge_indptr[0], edge_weight)
        )
        tables = dot_tables(
            state["user_vectors"][block.span("user")], state["item_vectors"][block.span("item")]
        )
        shift = sampling.shift_of(self.seed, now.number, plan.runs.ring)
        pair_sets = [
            (True, centred_ratings(block, now), plan.rated_hits),
            (False, sampling.draw_pairs(plan.runs, shift, block.ratings), plan.drawn_hits[now.number]),
        ]
        preferences = []
        per_user = np.zeros((4, len(block.users)), np.float32)
        per_edge = np.zeros(len(edge_weight), np.float32)
        eta = np.zeros((2, 2))
        for consumed, pairs, hits in pair_sets:
            given = self.evidence(state["eta_counts"], consumed, rated=consumed)
            omega = pair_dots(pairs, *tables)
            hit_weight = np.zeros(pairs.entries, np.float32)
            sparse.add_at(hit_weight, hits.pairs, edge_weight, hits.edges)
            found = local_step(
                pairs.indptr, omega, pairs.values if consumed else omega, hit_weight, users, given
            )
            preferences.append(pairs._replace(values=found.preference))
            phi, curvature, pull, inverse, hit = found.user_sums.T
            per_user[0] += phi  # (28), own
            per_user[1] += 2 * c * c * curvature  # (30)
            per_user[2] += 2 * c * c * pull - given.sign * c / 2 * phi  # (31)
            per_user[3] += given.if_missed * inverse
            of_hits = np.zeros_like(per_edge)
            sparse.add_at(of_hits, hits.edges, found.inverse_total, hits.pairs)
            per_edge += np.float32(given.if_hit - given.if_missed) * of_hits
            missed = np.maximum(users.friends_weight * inverse - hit, 0)
            eta[:, int(consumed)] = (
                given.if_missed * missed.sum(dtype=float),
                given.if_hit * hit.sum(dtype=float),
            )  # (29)
        per_edge += np.repeat(per_user[3], np.diff(plan.edge_indptr))
        return local_pass(block, preferences, state, partial(self.update, now)) | {
            "per_user": block.rows("user", np.ascontiguousarray(per_user[:3].T)),
            "per_edge": Rows(int(plan.edge_indptr[0]), per_edge * edge_weight),  # (28), friends
            "eta": eta,
        }

    def step_size(self, now: Round) -> float:
        return now.number**-self.step_decay

    def update(self, now: Round, side: Side, rows: slice, sums: RowSums) -> State:
        """One side's biases (24-27), then its factors (20-23). Factors take a full step, or they shrink to nothing."""
        old, noise_precision = now.state[f"{side}_vectors"][rows], 1 / self.preference_variance
        residual = sums.residual_features[:, -1] - np.einsum("ij,ij->i", sums.factors, old[:, :-1])
        bias, bias_precision = blend_gaussian(
            (old[:, -1], now.state[f"{side}_bias_precision"][rows]),
            shift=noise_precision * residual,
            precision=noise_precision * sums.count + 1 / self.bias_variance,
            step=self.step_size(now),
        )
        shift = noise_precision * (sums.residual_features[:, :-1] - bias[:, None] * sums.factors)
        prior = np.eye(self.rank) / self.factor_variance
        factors, covariance = solve_rows(sums.gram, shift, prior, weight=noise_precision, covariance=True)
        return {
            "vectors": np.column_stack([factors, bias]),
            "bias_precision": bias_precision,
            "covariance": covariance,
        }

    def global_step(self, data: Dataset, now: Round, sums: State) -> State:
        state, step = now.state, self.step_size(now)
        own, curvature, pull = sums["per_user"].T
        threshold, precision = blend_gaussian(
            (state["user_threshold"], state["user_threshold_precision"]),
            shift=float(state["threshold_prior"]) / self.threshold_variance + pull,  # (31)
            precision=1 / self.threshold_variance + curvature,  # (30)
            step=step,
        )
        eta_counts = blend(state["eta_counts"], self.eta_prior_counts(data) + sums["eta"], step)  # (29)
        eta = eta_counts[:, 1] / eta_counts.sum(axis=1)
        return global_pass(data.cut, state, sums, partial(self.update, now)) | {
            "user_threshold": threshold,
            "user_threshold_precision": precision,
            "threshold_prior": np.asarray(np.average(threshold, weights=precision.astype(float))),
            "user_influence": blend(state["user_influence"], self.alpha + own, step),  # (28)
            "edge_influence": blend(state["edge_influence"], self.alpha + sums["per_edge"], step),
            "eta_counts": eta_counts,
            "report_eta0": np.asarray(eta[0]),
            "report_eta1": np.asarray(eta[1]),
        }

    def scorer(self, state: State, data: Dataset) -> Scorer:
        return SPMFScorer(self, state, data)


def blend(old: Array, new: Array, step: float) -> Array:
    """Equation 32. `new` is used up."""
    new -= old
    new *= step
    new += old
    return new


def blend_gaussian(
    old: tuple[Array, Array], shift: Array, precision: Array, step: float
) -> tuple[Array, Array]:
    """Equation 32 on natural parameters, from and to (mean, precision)."""
    old_mean, old_precision = old
    precision = blend(old_precision, precision, step)
    return blend(old_mean * old_precision, shift, step) / precision, precision
