"""What every algorithm owes the engine, checked on the in-process back end."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import socialrec_spark
from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.pmf import PMF
from socialrec_spark.algorithms.spmf.model import SPMF
from socialrec_spark.core import block as core_block
from socialrec_spark.core.algorithm import Iterative
from socialrec_spark.core.dataset import Pairs, local_dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.threads import one_blas_thread
from socialrec_spark.core.training import train
from socialrec_spark.errors import DivergedError
from socialrec_spark.ml.names import ESTIMATORS
from tests.small import dense, small_dataset

KINDS = {name: getattr(socialrec_spark, name).model_type.algorithm_type for name in ESTIMATORS.values()}
every_algorithm = pytest.mark.parametrize("algorithm", [kind() for kind in KINDS.values()], ids=list(KINDS))
ITERATIVE = {name: kind() for name, kind in KINDS.items() if issubclass(kind, Iterative)}


def all_predictions(algorithm, data, run=None):
    """(users + 1, items + 1); the last row and column are for unknown ids."""
    scorer = algorithm.scorer(train(algorithm, data, run).state, data)
    items, rows = np.int32([*range(data.items), -1]), []
    blocks = data.with_friends.blocks
    owned = [(block, user) for block in blocks for user in block.users]
    for block, user in [*owned, (blocks[0], -1)]:
        rows.append(scorer.describe(block, np.full(len(items), user, np.int32), items)["prediction"])
    return np.array(rows)


def rescaled(data, function):
    rows, columns = (index.astype(np.int32) for index in np.nonzero(dense(data)))
    pairs = Pairs(rows, columns, function(dense(data)[rows, columns]))
    return replace(local_dataset(pairs, (data.users, data.items), data.follows), embeddings=data.embeddings)


@every_algorithm
def test_solving_users_a_few_at_a_time_changes_only_rounding(algorithm, monkeypatch):
    at_once = all_predictions(algorithm, small_dataset(blocks=2))
    monkeypatch.setattr(core_block, "_NUMBERS_AT_ONCE", 320)
    assert all_predictions(algorithm, small_dataset(blocks=2)) == pytest.approx(at_once, abs=5e-3)


def test_the_last_of_overlapping_fits_gives_the_blas_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert 1 in threads()
        assert threads() == before


@every_algorithm
@pytest.mark.parametrize("shape", [(30, 20), (20, 30)])
def test_blocks_change_only_rounding(algorithm, shape):
    one, many = (all_predictions(algorithm, small_dataset(*shape, blocks=blocks)) for blocks in (1, 40))
    assert ((one >= 1) & (one <= 5)).all()
    assert many == pytest.approx(one, abs=5e-3)


@every_algorithm
def test_percent_gives_the_same_predictions_in_percent(algorithm):
    data = small_dataset()
    in_percent = all_predictions(algorithm, rescaled(data, lambda stars: 20 * stars))
    assert in_percent / 20 == pytest.approx(all_predictions(algorithm, data), abs=5e-3)


@every_algorithm
def test_constant_ratings_are_predicted(algorithm):
    assert all_predictions(
        algorithm, rescaled(small_dataset(), lambda stars: 0 * stars + 7)
    ) == pytest.approx(7)


@pytest.mark.parametrize(
    "algorithm",
    [*(kind() for kind in KINDS.values()), SPMF(rank_by="rating"), SPMF(eta_prior="flat")],
    ids=[*KINDS, "SPMF by rating", "SPMF with a flat prior"],
)
@pytest.mark.parametrize("k", [3, 200])
def test_top_k_agrees_with_brute_force(algorithm, k):
    data = small_dataset(40, 90, density=0.1)
    scorer, block = algorithm.scorer(train(algorithm, data).state, data), data.with_friends.blocks[0]
    users, allowed = np.int32([*range(40), -1]), np.arange(90) % 7 > 0
    arguments = (block, users, k, block.rated_by(users), allowed)
    found, expected = scorer.best(*arguments), Scorer.best(scorer, *arguments)
    assert found.scores == pytest.approx(expected.scores, rel=1e-4, abs=1e-4)
    for user, listed in zip(users, found.items, strict=True):
        listed = listed[listed >= 0]
        assert len(set(listed)) == len(listed) and allowed[listed].all()
        assert user < 0 or not dense(data)[user, listed].any()


class MemoryCheckpoints:
    def __init__(self, stop_after):
        self.snapshots, self.left = {}, stop_after

    def load(self, stage):
        return self.snapshots.get(stage)

    def offer(self, stage, snapshot, is_last):
        state = {name: values.copy() for name, values in snapshot.state.items()}
        self.snapshots[stage] = type(snapshot)(state, list(snapshot.history))
        self.left -= 1
        if self.left == 0:
            raise KeyboardInterrupt


@pytest.mark.parametrize("algorithm", ITERATIVE.values(), ids=list(ITERATIVE))
def test_a_fit_resumed_after_any_round_ends_the_same(algorithm):
    algorithm = replace(algorithm, max_iter=4)
    unbroken, checkpoints = train(algorithm, small_dataset()), MemoryCheckpoints(1)
    for _ in unbroken.history:
        checkpoints.left = 1
        with pytest.raises(KeyboardInterrupt):
            train(algorithm, small_dataset(), Run(checkpoints=checkpoints))
    resumed = train(algorithm, small_dataset(), Run(checkpoints=checkpoints))
    assert resumed.state.keys() == unbroken.state.keys()
    assert all(np.array_equal(resumed.state[name], values) for name, values in unbroken.state.items())


@pytest.mark.parametrize("algorithm", ITERATIVE.values(), ids=list(ITERATIVE))
def test_early_stopping_refits_for_the_best_number_of_rounds(algorithm):
    fit = train(replace(algorithm, validation_fraction=0.2, max_iter=12, patience=2), small_dataset(60, 40))
    curve = [record["validation_rmse"] for record in fit.history if "validation_rmse" in record]
    best = int(np.argmin(curve)) + 1
    assert len(curve) == min(best + 2, 12)
    assert f"round {best} " in fit.stop_reason
    plain = train(replace(algorithm, max_iter=best), small_dataset(60, 40))
    assert all(np.array_equal(fit.state[name], values) for name, values in plain.state.items())


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_every_setting_is_documented(kind):
    assert all(field.metadata["rule"].doc for field in fields(kind))


def test_a_fit_that_goes_non_finite_stops():
    @dataclass(frozen=True, kw_only=True)
    class Exploding(PMF):
        def update(self, now, side, rows, sums):
            return {name: values * np.nan for name, values in super().update(now, side, rows, sums).items()}

    with pytest.raises(DivergedError, match="round 1"):
        train(Exploding(), small_dataset())


def test_bias_solves_its_ridge_problem():
    data, model = small_dataset(), Bias(max_iter=40)
    users, items = np.nonzero(dense(data))
    design = np.hstack([np.eye(data.users)[users], np.eye(data.items)[items]])
    penalty = np.diag([model.user_reg] * data.users + [model.item_reg] * data.items)
    expected = np.linalg.solve(
        design.T @ design + penalty, design.T @ (dense(data)[users, items] - data.scale.mean)
    )
    state = train(model, data).state
    assert np.append(state["user_vectors"], state["item_vectors"]) == pytest.approx(expected, abs=1e-4)
