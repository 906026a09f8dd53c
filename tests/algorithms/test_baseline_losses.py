"""Each baseline against its loss, or its definition, written out on dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.bpmf import BPMF, MEAN_PRIOR_ROWS, draw_prior
from socialrec_spark.algorithms.gpmf import GPMF
from socialrec_spark.algorithms.means import ItemMean, UserMean
from socialrec_spark.algorithms.nmf import NMF
from socialrec_spark.algorithms.pmf import MEAN_ANCHOR, PMF
from socialrec_spark.algorithms.rste import RSTE
from socialrec_spark.algorithms.socialmf import SocialMF
from socialrec_spark.algorithms.somf import SoMF
from socialrec_spark.algorithms.sorec import SoRec
from socialrec_spark.algorithms.trustmf import TrustMF, of_role
from socialrec_spark.algorithms.trustsvd import TrustSVD
from socialrec_spark.core.algorithm import Round
from socialrec_spark.kernels.gaussians import RowSums, moment_table, pack
from socialrec_spark.kernels.quadratics import conjugate_gradients, keep_non_negative
from tests.algorithms.dense import Dense, assert_stationary, gradients, squares
from tests.planted_social import fitted, planted, rmse

SMALL = {"rank": 3, "reg_param": 1.0, "max_iter": 400}


@pytest.fixture(params=["user", "item"])
def dense(request):
    """The graph is directed, so that a transposed term shows."""
    dense = Dense(request.param)
    dense.data = replace(dense.data, directed=True)
    dense.graph = dense.data.graph.to_scipy(dense.data.users).toarray().astype(float)
    return dense


def factors(state):
    return state["user_vectors"][:, :-1], state["item_vectors"][:, :-1]


def shrinkage(state, p, q):
    return SMALL["reg_param"] * (squares(p - state["mean_user"]) + squares(q - state["mean_item"]))


def pmf_loss(dense, state, p, q):
    return dense.squared_error(p @ q.T) + shrinkage(state, p, q)


def friend_means(dense):
    return dense.graph / np.maximum(dense.graph.sum(axis=1, keepdims=True), 1e-9)


def link_loss(targets, p, z):
    linked, products = targets > 0, p @ z.T
    return squares(linked * (targets - products)) + linked.mean() * squares(products)


def assert_linked_model_is_stationary(dense, model, state, targets):
    def best_z(tastes):
        rows = []
        for column in targets.T:
            weights = model.social_weight * ((column > 0) + (targets > 0).mean())
            gram = tastes.T @ (weights[:, None] * tastes) + model.link_reg * np.eye(tastes.shape[1])
            rows.append(np.linalg.solve(gram, model.social_weight * column @ tastes))
        return np.array(rows)

    def loss(p, q, z):
        edges = model.social_weight * link_loss(targets, p[:, 1:], z) + model.link_reg * squares(z)
        return pmf_loss(dense, state, p, q) + edges

    p, q = factors(state)
    assert_stationary(loss, p, q, best_z(p[:, 1:]))


@pytest.mark.parametrize(("algorithm", "axis"), [(UserMean(), 1), (ItemMean(), 0)])
def test_means_fall_back_on_bias(dense, algorithm, axis):
    counts = dense.rated.sum(axis=axis, keepdims=True)
    means = (dense.rated * dense.centred).sum(axis=axis, keepdims=True) / np.maximum(counts, 1)
    expected = np.where(counts > 0, means, dense.predictions(Bias(), dense.fit(Bias())))
    np.testing.assert_allclose(dense.predictions(algorithm, dense.fit(algorithm)), expected, atol=1e-5)
    ids = np.full(3, -1, np.int32), np.arange(3, dtype=np.int32)
    pairs = ids if axis else ids[::-1]
    np.testing.assert_allclose(
        *(fitted(each, dense.data).predict(None, *pairs) for each in (algorithm, Bias()))
    )


def test_pmf(dense):
    state = dense.fit(PMF(**SMALL))
    p, q = factors(state)
    assert_stationary(lambda p, q: pmf_loss(dense, state, p, q), p, q)
    start = np.array([np.sqrt(dense.data.scale.mean), 0, 0])
    mean = (1 - MEAN_ANCHOR) * p.mean(axis=0) + MEAN_ANCHOR * start
    np.testing.assert_allclose(state["mean_user"], mean, atol=1e-5)
    np.testing.assert_allclose(dense.predictions(PMF(), state), p @ q.T - dense.data.scale.mean, atol=1e-5)


def test_nmf_is_stationary_within_its_constraint(dense):
    state = dense.fit(NMF(**SMALL | {"reg_param": 0.1, "max_iter": 1500}))

    def loss(p, q):
        return dense.squared_error(p @ q.T) + 0.1 * shrinkage(state, p, q)

    rows, gradient = np.vstack(factors(state)), np.vstack(gradients(loss, *factors(state)))
    assert rows.min() == 0
    assert np.abs(gradient[rows > 0]).max() < 0.01
    assert gradient[rows == 0].min() > -0.01


def test_non_negative_rows_agree_with_scipy():
    random = np.random.default_rng(0)
    designs, targets = random.standard_normal((40, 9, 5)), random.standard_normal((40, 9))
    grams, shifts = designs.transpose(0, 2, 1) @ designs, np.einsum("rnk,rn->rk", designs, targets)
    solved = np.linalg.solve(grams + np.eye(5), shifts[..., None])[..., 0].astype(np.float32)
    keep_non_negative(pack(grams), 1.0, shifts.astype(np.float32), solved)
    for row, design, target in zip(solved, designs, targets, strict=True):
        expected, _ = nnls(np.vstack([design, np.eye(5)]), np.append(target, np.zeros(5)))
        np.testing.assert_allclose(row, expected, atol=1e-4)


def test_conjugate_gradients_are_exact_in_as_many_steps_as_unknowns():
    random = np.random.default_rng(0)
    root, descent = random.standard_normal((8, 5)), random.standard_normal((5, 1))
    matrix = root.T @ root
    found = conjugate_gradients(matrix.__matmul__, descent, lambda x: x / np.diag(matrix)[:, None], 5)
    np.testing.assert_allclose(found, np.linalg.solve(matrix, descent), atol=1e-8)


def test_sorec(dense):
    model = SoRec(**SMALL, link_reg=1.0)
    linked = dense.graph > 0
    incoming, outgoing = linked.sum(axis=0), linked.sum(axis=1)[:, None]
    targets = dense.graph / dense.graph.max() * np.sqrt(incoming / np.maximum(incoming + outgoing, 1))
    assert_linked_model_is_stationary(dense, model, dense.fit(model), targets)


def test_trustmf(dense):
    model = TrustMF(**SMALL, link_reg=1.0)
    state, targets = dense.fit(model), dense.graph / dense.graph.max()
    truster, trustee = of_role(state, "truster"), of_role(state, "trustee")
    assert_linked_model_is_stationary(dense, model, truster, targets)
    assert_linked_model_is_stationary(dense, model, trustee, targets.T)
    stars = sum(p @ q.T for p, q in map(factors, (truster, trustee))) / 2
    np.testing.assert_allclose(dense.predictions(model, state), stars - dense.data.scale.mean, atol=1e-5)


def test_socialmf(dense):
    state = dense.fit(SocialMF(**SMALL, social_weight=2.0))

    def loss(p, q):
        gaps = (p - friend_means(dense) @ p)[dense.graph.any(axis=1)]
        return pmf_loss(dense, state, p, q) + 2 * squares(gaps)

    assert_stationary(loss, *factors(state))


def test_somf(dense):
    state = dense.fit(SoMF(**SMALL, social_weight=1.0))
    means = dense.stars.sum(axis=1, keepdims=True) / np.maximum(dense.rated.sum(axis=1, keepdims=True), 1)
    similarity = np.zeros_like(dense.graph)
    for u, v in zip(*np.nonzero(dense.graph), strict=True):
        both = dense.rated[u] & dense.rated[v]
        x, y = (dense.stars - means)[[u, v]][:, both]
        spread = np.sqrt(squares(x) * squares(y))
        pearson = x @ y / spread if both.sum() > 1 and spread > 0 else 0
        similarity[u, v] = (1 + pearson) / 2 * dense.graph[u, v] / dense.graph.max()

    def loss(p, q):
        return pmf_loss(dense, state, p, q) + (similarity * np.square(p[:, None] - p).sum(axis=2)).sum()

    assert_stationary(loss, *factors(state))


def test_rste(dense):
    model = RSTE(**SMALL, alpha=0.6)
    state = dense.fit(model)

    def stars(p, q):
        blends = np.where(dense.graph.any(axis=1)[:, None], 0.6 * p + 0.4 * friend_means(dense) @ p, p)
        return blends @ q.T

    arrays = state["user_own"][:, :-1], factors(state)[1]
    assert_stationary(lambda p, q: dense.squared_error(stars(p, q)) + shrinkage(state, p, q), *arrays)
    np.testing.assert_allclose(
        dense.predictions(model, state), stars(*arrays) - dense.data.scale.mean, atol=1e-5
    )


def test_trustsvd(dense):
    model = TrustSVD(**SMALL, implicit_reg=1.0, social_weight=0.5)
    state, linked = dense.fit(model), dense.graph > 0

    def feedback(matrix):
        return matrix / np.sqrt(np.maximum(matrix.sum(axis=1, keepdims=True), 1))

    def predict(p, q, y, w, user_bias, item_bias):
        return (p + feedback(dense.rated) @ y + feedback(linked) @ w) @ q.T + user_bias[:, None] + item_bias

    def loss(p, q, y, w, user_bias, item_bias):
        total = dense.squared_error(predict(p, q, y, w, user_bias, item_bias), dense.centred)
        for rows, uses in ((p, dense.rated.T), (q, dense.rated), (y, dense.rated), (w, linked)):
            total += (1 + model.count_reg * np.sqrt(uses.sum(axis=0))) @ np.square(rows).sum(axis=1)
        total += model.user_reg * squares(user_bias) + model.item_reg * squares(item_bias)
        return total + 0.5 * link_loss(dense.graph / dense.graph.max(), p, w)

    arrays = state["user_own"], factors(state)[1], state["item_implicit"], state["user_trusted"]
    arrays += state["user_vectors"][:, -1], state["item_vectors"][:, -1]
    assert_stationary(loss, *arrays)
    np.testing.assert_allclose(dense.predictions(model, state), predict(*arrays), atol=1e-5)


def test_gpmf_minimises_the_gated_loss_at_a_fixed_point_of_consumption(dense):
    model = GPMF(**SMALL | {"max_iter": 1000}, smoothing=0.5)
    state = dense.fit(model)
    a, c = state["user_attention"], state["item_attention"]
    picks = a[:, None] * c / (dense.rated.sum(axis=0) @ c)
    picks *= dense.rated[..., None] / picks.sum(axis=2, keepdims=True)
    for attention, counts in ((a, picks.sum(axis=1) + 0.5), (c, picks.sum(axis=0) + 0.5)):
        np.testing.assert_allclose(attention, counts / counts.sum(axis=1, keepdims=True), atol=1e-3)
    gates = model.rank * np.sqrt(a[:, None] * c)
    assert gates.std() > 0.05

    def loss(p, q, user_bias, item_bias):
        predictions = np.einsum("uik,uk,ik->ui", gates, p, q) + user_bias[:, None] + item_bias
        biases = model.bias_reg * (squares(user_bias) + squares(item_bias))
        return dense.squared_error(predictions, dense.centred) + squares(p) + squares(q) + biases

    p, q = (rows / np.sqrt(model.rank * share) for rows, share in zip(factors(state), (a, c), strict=True))
    assert_stationary(loss, p, q, state["user_vectors"][:, -1], state["item_vectors"][:, -1])


def test_bpmf_draws_rows_from_their_posterior():
    random = np.random.default_rng(0)
    items, stars = random.standard_normal((5, 2)).astype(np.float32), random.uniform(1, 5, 5)
    prior, mean = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([1.0, -1.0])
    terms = moment_table(items)
    terms[:, :3] *= stars[:, None]
    now = Round(1, {"noise_precision": np.asarray(1.5), "precision_user": prior, "mean_user": mean}, None)
    sums = RowSums(np.tile(terms.sum(axis=0), (40_000, 1)), 2)
    drawn = BPMF(rank=2).update(now, "user", slice(0, 40_000), sums)["vectors"][:, :-1]
    covariance = np.linalg.inv(prior + 1.5 * items.T @ items)
    np.testing.assert_allclose(
        drawn.mean(axis=0), covariance @ (prior @ mean + 1.5 * stars @ items), atol=0.01
    )
    np.testing.assert_allclose(np.cov(drawn.T), covariance, atol=0.01)


def test_bpmf_draws_priors_from_the_normal_wishart_posterior():
    random = np.random.default_rng(0)
    rows = random.standard_normal((12, 2)) @ [[1.0, 0.6], [0.0, 0.5]] + 1
    drawn = [draw_prior(rows, random) for _ in range(3000)]
    means, precisions = map(np.array, zip(*drawn, strict=True))
    centre, weight = rows.mean(axis=0), MEAN_PRIOR_ROWS + 12
    scatter = (
        np.eye(2) + 12 * np.cov(rows.T, bias=True) + MEAN_PRIOR_ROWS * 12 / weight * np.outer(centre, centre)
    )
    np.testing.assert_allclose(precisions.mean(axis=0), 14 * np.linalg.inv(scatter), rtol=0.04)
    np.testing.assert_allclose(means.mean(axis=0), centre * 12 / weight, atol=0.02)
    np.testing.assert_allclose(np.cov(means.T), scatter / (weight * (14 - 3)), rtol=0.15)


def test_bpmf_gains_from_averaging_its_draws():
    data, test, _ = planted()
    assert rmse(fitted(BPMF(), data), test) < rmse(fitted(BPMF(samples=1), data), test) - 0.03
