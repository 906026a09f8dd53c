from dataclasses import replace

import numpy as np
import pytest
from scipy.special import digamma, expit

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.spmf import sampling
from socialrec_spark.algorithms.spmf.local import exp_digamma
from socialrec_spark.algorithms.spmf.model import SPMF
from socialrec_spark.core.block import opposite
from socialrec_spark.core.dataset import Pairs, local_dataset
from socialrec_spark.core.training import train
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.friends import find_hits
from socialrec_spark.kernels.gaussians import unpack
from tests.algorithms import scalar_spmf
from tests.small import dense, small_dataset

UNUSUAL = SPMF(
    rank=3, c=0.9, preference_variance=0.4, bias_variance=0.7, factor_variance=1.5, alpha=0.8, max_iter=2
)


def drawn_pairs(data, seed, number):
    ratings, shift = dense(data), sampling.shift_of(seed, number, data.items)
    return [
        (user, item)
        for user, count in enumerate(data.user_counts)
        for item in (user * data.items // data.users + shift + np.arange(count)) % data.items
        if not ratings[user, item]
    ]


@pytest.mark.parametrize("graph", [True, False])
@pytest.mark.parametrize("shape", [(24, 15), (15, 24)])
def test_a_round_matches_the_scalar_equations(shape, graph):
    data = small_dataset(*shape, blocks=3, graph=graph)
    before = train(UNUSUAL, data).state
    after = train(replace(UNUSUAL, max_iter=3), data).state
    drawn = drawn_pairs(data, UNUSUAL.seed, 3)
    expected, covariance = scalar_spmf.one_round(
        UNUSUAL, before, dense(data), data.scale.mean, data.graph, drawn, 3, data.cut
    )
    for name, values in expected.items():
        assert after[name] == pytest.approx(values, rel=1e-3, abs=1e-3), name
    assert unpack(after[f"{opposite(data.cut)}_covariance"], 3) == pytest.approx(covariance, abs=1e-3)


@pytest.mark.parametrize("consumed", [True, False])
def test_predictions_and_scores_match_equations_9_and_10(consumed):
    data, model = small_dataset(), replace(UNUSUAL, assume_consumed=consumed)
    state, ratings, graph = train(model, data).state, dense(data), data.graph
    scorer, block = model.scorer(state, data), data.with_friends.blocks[0]
    eta = state["eta_counts"][:, 1] / state["eta_counts"].sum(axis=1)
    for user, item in np.ndindex(data.users, 4):
        edges = slice(graph.indptr[user], graph.indptr[user + 1])
        did, kappa = ratings[graph.indices[edges], item] > 0, state["edge_influence"][edges]
        omega = scalar_spmf.omega_of(state, user, item)
        z, _, _ = scalar_spmf.local_step(model, state, user, omega, int(consumed), None, did, kappa)
        assert scorer.predict(block, np.int32([user]), np.int32([item]))[0] == pytest.approx(z, abs=1e-3)

        precisions = (
            state["user_bias_precision"][user],
            state["item_bias_precision"][item],
            state["user_threshold_precision"][user],
        )
        variance = model.c**2 * (model.preference_variance + sum(1 / precision for precision in precisions))
        own = expit(model.c * (omega - state["user_threshold"][user]) / np.sqrt(1 + np.pi * variance / 8))
        chance = np.average([own, *eta[did.astype(int)]], weights=[state["user_influence"][user], *kappa])
        assert scorer.scores(block, np.int32([user]))[0, item] == pytest.approx(chance, abs=1e-5)


def test_exp_digamma():
    counts = np.geomspace(0.05, 1e7, 200).astype(np.float32)
    assert exp_digamma(counts) == pytest.approx(np.exp(digamma(counts.astype(float))), rel=2e-5)


def test_every_item_is_drawn_equally_often():
    data = small_dataset(6, 11)
    block = data.blocks.blocks[0]
    runs, drawn = sampling.runs_of(block, data.user_counts, 11), np.zeros((6, 11))
    for shift in range(11):
        pairs = sampling.draw_pairs(runs, shift, block.ratings)
        drawn[pairs.row_of_entries(), pairs.indices] += 1
    assert np.array_equal(drawn, data.user_counts[:, None] * (dense(data) == 0))


@pytest.mark.parametrize("density", [0.05, 0.6])  # friends' lists are scanned, or long enough to be searched
def test_hits_found_ahead_are_those_of_each_round(density):
    data = small_dataset(12, 900, blocks=2, density=density)
    for block in data.by_item.blocks:
        runs, shifts = sampling.runs_of(block, data.user_counts, data.items), np.array([7, 880])
        ahead = sampling.drawn_hits(runs, shifts, block.ratings, data.graph, block.ratings)
        for shift, hits in zip(shifts, ahead, strict=True):
            pairs = sampling.draw_pairs(runs, shift, block.ratings)
            expected = find_hits(pairs, data.graph, block.ratings, len(block.items))
            assert sorted(zip(*hits, strict=True)) == sorted(zip(*expected, strict=True))


@pytest.mark.parametrize("blocks", [2, 7, 200])
@pytest.mark.parametrize("shape", [(150, 60), (60, 150)])
def test_the_number_of_blocks_changes_only_rounding(shape, blocks):
    model = SPMF(rank=4, max_iter=18 if blocks < 200 else 3)
    one, many = (train(model, small_dataset(*shape, blocks=count)).state for count in (1, blocks))
    for name in one:
        assert many[name] == pytest.approx(one[name], rel=1e-3, abs=1e-3), name


def test_planted_factors_are_found():
    random = np.random.default_rng(0)
    users, items, rank = 2000, 1000, 4
    chosen = [random.choice(items, count, replace=False) for count in random.integers(50, 101, users)]
    rows, columns = (
        np.repeat(np.arange(users), list(map(len, chosen))).astype(np.int32),
        np.concatenate(chosen).astype(np.int32),
    )
    p, q = (random.normal(0, (0.25 / rank) ** 0.25, (count, rank)) for count in (users, items))
    biases = random.normal(0, 0.3, users)[rows] + random.normal(0, 0.3, items)[columns]
    values = np.clip(3 + biases + (p[rows] * q[columns]).sum(axis=1) + random.normal(0, 0.5, len(rows)), 1, 5)
    held = random.random(len(rows)) < 0.1
    data = local_dataset(Pairs(rows[~held], columns[~held], values[~held]), (users, items))

    def rmse(model):
        predicted = model.scorer(train(model, data).state, data).describe(None, rows[held], columns[held])
        return np.sqrt(np.mean((predicted["prediction"] - values[held]) ** 2))

    assert rmse(SPMF()) < 0.9 * rmse(Bias())


def test_a_hub_with_100_000_followers_costs_no_more_than_its_edges():
    users, items = 100_001, 5000
    random, followers = np.random.default_rng(0), np.arange(1, users, dtype=np.int32)
    rows = np.concatenate([np.zeros(items, np.int32), followers])
    columns = np.concatenate([np.arange(items), random.integers(items, size=users - 1)]).astype(np.int32)
    follows = sparse.from_entries(followers, 0 * followers, np.ones(users - 1, np.float32), (users, users))
    data = local_dataset(
        Pairs(rows, columns, random.integers(1, 6, len(rows))), (users, items), follows, blocks=4
    )
    model = SPMF(rank=2, max_iter=2)
    plans = [block.extra for block in model.planned_blocks(data, range(1, 3)).blocks]
    assert sum(len(plan.rated_hits.pairs) for plan in plans) == 2 * (users - 1)
    assert train(model, data).history[-1]["eta1"] > 0.5
