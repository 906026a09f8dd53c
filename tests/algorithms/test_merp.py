from dataclasses import replace

import numpy as np
import pytest

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.erp import ERP
from socialrec_spark.algorithms.merp import MERP
from socialrec_spark.core.loop import Run
from socialrec_spark.core.training import train
from socialrec_spark.errors import InputError
from tests.algorithms.dense import Dense, assert_stationary, squares
from tests.planted_social import fitted, planted, rmse, shuffled


@pytest.mark.parametrize("cut", ["user", "item"])
def test_merp_minimises_its_loss(cut):
    dense = Dense(cut)
    merp = MERP(rank=2, social_rank=2, reg_param=1.0, social_reg=0.2, social_bias_reg=5.0, max_iter=1200)
    state = dense.fit(merp)
    f = dense.data.embeddings.astype(float)
    of_users, of_items, count = dense.rated.sum(axis=1), dense.rated.sum(axis=0), dense.rated.sum()
    moment = f.T @ (of_users[:, None] * f) / count
    size = moment + np.trace(moment) / len(moment) * np.eye(len(moment))

    def predict(users, items, theta, kernel, weights):
        biases = (users[:, -1] + f @ weights)[:, None] + items[:, -1]
        return biases + users[:, :-1] @ items[:, :-1].T + f @ kernel @ theta.T

    def loss(users, items, theta, kernel, weights):
        total = dense.squared_error(predict(users, items, theta, kernel, weights), dense.centred)
        for rows, counts, bias_reg in ((users, of_users, merp.user_reg), (items, of_items, merp.item_reg)):
            total += (merp.reg_param + merp.reg_per_rating * counts) @ np.square(rows[:, :-1]).sum(axis=1)
            total += bias_reg * squares(rows[:, -1])
        total += merp.social_reg * (squares(theta) + count * np.trace(kernel.T @ size @ kernel))
        return total + merp.social_bias_reg * weights @ size @ weights

    arrays = [
        state[name] for name in ("user_vectors", "item_vectors", "item_social", "kernel", "bias_weights")
    ]
    assert_stationary(loss, *arrays)
    np.testing.assert_allclose(dense.predictions(merp, state), predict(*arrays), atol=1e-5)


@pytest.mark.parametrize("shape", [{}, {"users": 400, "items": 450, "per_user": 100}])
def test_merp_predicts_for_users_who_have_only_friends(shape):
    data, _, cold = planted(**shape)
    assert rmse(fitted(MERP(), data), cold) < rmse(fitted(MERP(), shuffled(data)), cold) - 0.07


@pytest.mark.parametrize("algorithm", [MERP(), ERP()], ids=["MERP", "ERP"])
@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_the_scale_of_the_embeddings_changes_nothing(algorithm, factor):
    data, test, _ = planted()
    scaled = replace(data, embeddings=data.embeddings * np.float32(factor))
    given, rescaled = (
        fitted(algorithm, each).predict(None, test.users, test.items) for each in (data, scaled)
    )
    np.testing.assert_allclose(rescaled, given, atol=1e-3)


def test_merp_with_zero_embeddings_still_learns_factors():
    data, test, _ = planted()
    blank = replace(data, embeddings=np.zeros_like(data.embeddings))
    assert rmse(fitted(MERP(), blank), test) < rmse(fitted(Bias(), data), test) - 0.02


@pytest.mark.parametrize("algorithm", [MERP(), ERP()], ids=["MERP", "ERP"])
def test_missing_embeddings_are_refused(algorithm):
    with pytest.raises(InputError, match="embeddings"):
        train(algorithm, replace(planted().data, embeddings=None))


@pytest.mark.parametrize("shape", [{}, {"users": 400, "items": 450, "per_user": 100}])
def test_an_update_serves_new_users_as_well_as_a_retrain(shape):
    data, test, _ = planted(**shape)
    is_new = np.arange(data.users) % 10 == 0
    old = train(MERP(), planted(**shape, without=is_new).data).state

    def carry(fresh):
        return old | {"user_vectors": np.where(is_new[:, None], fresh["user_vectors"], old["user_vectors"])}

    updated = train(MERP(), data, Run(warm_start=carry, updating=True))
    of_new = type(test)(*(column[is_new[test.users]] for column in test))
    assert len(updated.history) == 2
    assert rmse(MERP().scorer(updated.state, data), of_new) < rmse(fitted(MERP(), data), of_new) + 0.01


@pytest.mark.parametrize("cut", ["user", "item"])
def test_erp_is_a_mean_weighted_by_similarity(cut):
    dense = Dense(cut)
    f = dense.data.embeddings
    f[3] = 0
    directions = f / np.maximum(np.linalg.norm(f, axis=1, keepdims=True), 1e-9)
    similarity = (1 + directions @ directions.T) / 2
    expected = similarity @ (dense.rated * dense.centred) / (similarity @ dense.rated)
    expected[3] = dense.predictions(Bias(), dense.fit(Bias()))[3]
    np.testing.assert_allclose(dense.predictions(ERP(), dense.fit(ERP())), expected, atol=1e-5)
