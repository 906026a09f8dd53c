"""Bayesian PMF (Salakhutdinov and Mnih, 2008): one Gibbs sweep a round, and predictions averaged over draws.

Each side's rows are Gaussian with a mean and precision that have a Normal-Wishart prior (mean 0, β = 2,
W = I, ν = rank). The noise precision has a Gamma(1, 1) prior.
State: `*_vectors` are the chain's position, and `*_draws` hold the latest draws side by side, the newest
first, of which the first `kept_draws` count.
"""

from dataclasses import dataclass

import numpy as np

from socialrec_spark.algorithms.pmf import ProductModel, product_scorer, with_bias
from socialrec_spark.core.algorithm import Round
from socialrec_spark.core.block import SIDES, Block, Side, opposite
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scorer import Scorer, with_unknown
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State, Statistics, whole
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.gaussians import RowSums, solve_rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table
from socialrec_spark.kernels.row_sums import pair_dots

MEAN_PRIOR_ROWS = 2.0  # β
STARTING_PRECISION = 18.0


@dataclass(frozen=True, kw_only=True)
class BPMF(ProductModel):
    max_iter: int = setting(24, "Gibbs sweeps. The first half is never averaged.", at_least=1)
    update_iter: int = setting(24, "Sweeps that `update` runs; their draws replace the old ones.", at_least=1)
    samples: int = setting(12, "The most draws that predictions average.", at_least=1, at_most=1000)

    def start(self, data: Dataset) -> State:
        state = super().start(data) | {"noise_precision": np.ones(()), "kept_draws": np.ones((), np.int64)}
        for side in SIDES:
            state[f"precision_{side}"] = STARTING_PRECISION * np.eye(self.rank)
            state[f"{side}_draws"] = np.zeros((len(data.counts(side)), self.samples * self.rank), np.float32)
            state[f"mean_draws_{side}"] = np.zeros(self.samples * self.rank, np.float32)
        return state

    def shared(self, state: State, data: Dataset) -> State:
        return {name: values for name, values in super().shared(state, data).items() if "draws" not in name}

    def update(self, now: Round, side: Side, rows: slice, sums: RowSums) -> State:
        noise_precision, precision = float(now.state["noise_precision"]), now.state[f"precision_{side}"]
        pull = (precision @ now.state[f"mean_{side}"]).astype(np.float32)
        shift = noise_precision * sums.residual_features[:, :-1] + pull
        key = draws.stream(self.seed, f"{side} draws", now.number)
        noise = draws.normal(key, rows.start, len(shift), self.rank)
        drawn = solve_rows(sums.gram, shift, precision, weight=noise_precision, noise=noise).mean
        return {"vectors": with_bias(drawn)}

    def local_step(self, block: Block, now: Round) -> Statistics:
        sums = super().local_step(block, now)
        drawn, other = whole(sums)[f"{block.cut}_vectors"], opposite(block.cut)
        tables = {block.cut: as_table(drawn), other: as_table(now.state[f"{other}_vectors"])}
        (stars,) = self.targets(block, now)
        errors = stars.values - pair_dots(stars, tables["user"], tables["item"])
        return sums | {"squared_error": float(np.square(errors).sum(dtype=np.float64))}

    def global_step(self, data: Dataset, now: Round, sums: State) -> State:
        random = np.random.default_rng(int(draws.stream(self.seed, "priors", now.number)))
        noise = {
            "noise_precision": np.asarray(
                random.gamma(1 + data.ratings / 2, 1 / (1 + sums["squared_error"] / 2))
            )
        }
        new = noise | super().global_step(data, now._replace(state=now.state | noise), sums)
        for side in SIDES:
            vectors, counts = new[f"{side}_vectors"], data.counts(side)
            mean, new[f"precision_{side}"] = draw_prior(vectors[counts > 0, :-1], random)
            new[f"mean_{side}"] = mean
            # A row with no rating is a draw from the prior, whose mean says the same without the noise.
            newest = np.where(counts[:, None] > 0, vectors[:, :-1], mean)
            for name, drawn in ((f"{side}_draws", newest), (f"mean_draws_{side}", mean)):
                new[name] = np.concatenate([drawn, now.state[name][..., : -self.rank]], axis=-1)
        return new | {"kept_draws": np.asarray(min(self.samples, (now.number + 1) // 2))}

    def scorer(self, state: State, data: Dataset) -> Scorer:
        kept = int(state["kept_draws"])
        columns = slice(0, kept * self.rank)
        users, items = (
            with_unknown(state[f"{side}_draws"][:, columns], state[f"mean_draws_{side}"][columns])
            for side in SIDES
        )
        return product_scorer(data.scale, users / np.float32(kept), items)


def draw_prior(factors: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """A mean and a precision from their Normal-Wishart posterior, given these rows."""
    rows, centre = len(factors), factors.mean(axis=0, dtype=np.float64)
    deviations = factors - centre
    rank, weight = len(centre), MEAN_PRIOR_ROWS + rows
    scatter = np.eye(rank) + deviations.T @ deviations
    scatter += MEAN_PRIOR_ROWS * rows / weight * np.outer(centre, centre)
    # Bartlett's decomposition of a Wishart draw: the precision is root @ root.T.
    triangle = np.tril(random.standard_normal((rank, rank)), -1)
    triangle += np.diag(np.sqrt(random.chisquare(rank + rows - np.arange(rank))))
    root = np.linalg.cholesky(np.linalg.inv(scatter)) @ triangle
    mean = centre * rows / weight + np.linalg.solve(root.T, random.standard_normal(rank)) / np.sqrt(weight)
    return mean.astype(np.float32), root @ root.T
