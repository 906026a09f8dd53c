import pickle
from dataclasses import replace

import numpy as np
import pytest

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.plus.ratings import factors, held_out, histories, network, priors
from socialrec_spark.algorithms.plus.ratings.levels import Levels
from socialrec_spark.algorithms.plus.ratings.model import RatingModel
from socialrec_spark.algorithms.plus.ratings.sums import Sums, UncertainTerms
from socialrec_spark.core.dataset import Pairs, local_dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import Factors, with_unknown
from socialrec_spark.core.training import train
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.gaussians import Posterior, pack, unpack


class World:
    """Ratings from biases and three factors. Users come in clubs of friends, who have similar tastes."""

    def __init__(self, users=1200, items=300, each=30, stars=True):
        random = np.random.default_rng(0)
        self.shape, club = (users, items), np.arange(users) % 40
        tastes = 0.5 * random.normal(size=(40, 4))[club] + 0.2 * random.normal(size=(users, 4))
        traits = 0.55 * random.normal(size=(items, 4))
        truth = 3.3 + tastes[:, :1] + traits[:, 0] + tastes[:, 1:] @ traits[:, 1:].T
        ratings = truth + 0.5 * random.normal(size=self.shape)
        self.ratings = np.clip(np.round(ratings) if stars else ratings, 1, 5).astype(np.float32)
        self.draw, self.density = random.random(self.shape), each / items
        self.train = self.pairs(self.draw < self.density)
        self.test = self.pairs(self.draw > 1 - self.density)
        ends = np.nonzero(
            (club[:, None] == club) & (random.random((users, users)) < 0.2) & ~np.eye(users, dtype=bool)
        )
        self.follows = sparse.from_entries(*np.int32(ends), np.ones(len(ends[0]), np.float32), (users, users))

    def pairs(self, mask):
        return Pairs(*np.int32(np.nonzero(mask)), self.ratings[mask])

    def data(self, pairs=None, blocks=1):
        return local_dataset(pairs or self.train, self.shape, self.follows, blocks)


def only(pairs, mask):
    return Pairs(*(column[mask] for column in pairs))


def described(algorithm, data, pairs, state=None):
    scorer = algorithm.scorer(state or train(algorithm, data).state, data)
    return scorer.describe(None, pairs.users, pairs.items)


def rmse(algorithm, data, pairs, state=None):
    return np.sqrt(np.mean((described(algorithm, data, pairs, state)["prediction"] - pairs.ratings) ** 2))


def updated(earlier, data):
    def carry(fresh):
        return {
            name: earlier[name] if earlier[name].shape == rows.shape else rows for name, rows in fresh.items()
        }

    return train(RatingModel(), data, Run(warm_start=carry, updating=True))


@pytest.fixture(scope="module")
def world():
    return World()


@pytest.fixture(scope="module")
def state(world):
    return train(RatingModel(), world.data()).state


@pytest.mark.parametrize("side", ["user", "item"])
def test_rows_are_the_variational_posteriors(side):
    random = np.random.default_rng(1)
    dense = (random.normal(size=(7, 7)) * (random.random((7, 7)) < 0.6)).astype(np.float32)
    means, prior_means = random.normal(size=(2, 7, 4)).astype(np.float32)
    roots = 0.3 * random.normal(size=(8, 4, 4))
    *covariances, prior = roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(4)
    user_noise = random.uniform(0.5, 2, 7).astype(np.float32)
    ratings, known = sparse.from_scipy(dense), Posterior(means, pack(np.array(covariances)))
    terms = UncertainTerms.of(known, None if side == "user" else user_noise[:, None])
    sums = terms.add_to(Sums.zeros(7, 3), side, ratings).settled()
    solved = factors.solve(sums, prior_means, prior, 0.7)
    for row, values in enumerate(dense if side == "user" else dense.T):
        precision, shift = np.linalg.inv(prior), np.linalg.solve(prior, prior_means[row])
        for other in np.flatnonzero(values):
            noise = 1 if side == "user" else user_noise[other]
            weight, covariance = noise**-0.5 / 0.7, covariances[other] * noise
            x = np.append(means[other, :-1], 1)
            precision += weight * (np.outer(x, x) + np.pad(covariance[:-1, :-1], (0, 1)))
            shift += weight * (x * (values[other] - means[other, -1]) - np.append(covariance[-1, :-1], 0))
        np.testing.assert_allclose(solved.mean[row], np.linalg.solve(precision, shift), atol=1e-4)
        np.testing.assert_allclose(unpack(solved.covariance[row], 4), np.linalg.inv(precision), atol=1e-4)


def test_a_prior_is_recovered_from_rows_that_each_say_little():
    random = np.random.default_rng(2)
    traits = np.column_stack([np.ones(20_000), random.normal(size=20_000)]).astype(np.float32)
    observed = traits @ [[0.3], [-0.5]] + random.normal(size=(20_000, 1)) * np.sqrt(0.4 + 1)
    prior, counts = priors.starting_prior(2, 0), np.ones(20_000)
    for _ in range(60):
        certainty = prior.covariance[0, 0] / (prior.covariance[0, 0] + 1)
        vectors = certainty * observed + (1 - certainty) * traits @ prior.weights
        total = np.array([priors.say(counts).sum() * certainty])
        prior, _ = priors.learn(
            prior, traits, priors.Estimates(vectors, np.full((20_000, 2), certainty), total), counts
        )
    np.testing.assert_allclose(prior.weights[:, 0], [0.3, -0.5], atol=0.03)
    assert prior.covariance[0, 0] == pytest.approx(0.4, abs=0.05)


def test_the_basis_finds_the_leading_singular_vectors():
    random = np.random.default_rng(3)
    rated = random.random((200, 90)) < np.where(np.arange(200)[:, None] % 3 == np.arange(90) % 3, 0.5, 0.03)
    data = local_dataset(Pairs(*np.int32(np.nonzero(rated)), np.ones(rated.sum())), rated.shape, blocks=2)
    basis = histories.random_basis(90, 8, 0)
    for _ in range(5):
        basis = histories.refine_basis(data, basis)
    rows, columns = (np.sqrt(rated.sum(axis) + histories.DAMPING) for axis in (1, 0))
    leading = np.linalg.svd(rated / rows[:, None] / columns)[2][:3]
    np.testing.assert_allclose(np.linalg.norm(leading @ (basis * columns[:, None]), axis=1), 1, atol=0.02)


def test_the_layers_gradients_match_finite_differences():
    random, levels = np.random.default_rng(4), np.arange(-2.0, 3.0)
    layer = network.untrained(4, 2, 5, 0)
    layer = network.Network(*(0.3 * random.normal(size=part.shape) for part in layer[:3]), *layer[3:])
    inputs = network.Inputs(random.normal(size=(4, 20)), random.normal(size=(2, 5, 20)))
    shares = random.dirichlet(np.ones(5), 20).T

    def loss():
        probabilities = layer.probabilities(inputs, levels)
        mean = levels @ probabilities
        squares = (mean - levels @ shares) ** 2 + 0.7 * (mean - inputs.features[0].clip(-2, 2)) ** 2
        return np.mean(squares / 2 - (shares * np.log(probabilities)).sum(axis=0))

    for weights, gradient in zip(layer[:3], layer.gradients(inputs, levels, shares, 0.7), strict=True):
        direction, before = 1e-7 * random.normal(size=weights.shape), loss()
        weights += direction
        assert loss() - before == pytest.approx((gradient * direction).sum(), rel=1e-3)


def test_a_rating_between_levels_keeps_its_mean_and_median():
    levels, ratings = Levels(Scale(0, 100, 60)), np.float32([0, 3, 50, 77.7, 100])
    shares = levels.shares(ratings)
    np.testing.assert_allclose(levels.scale.restore(levels.mean(shares)), ratings, atol=1e-4)
    np.testing.assert_allclose(levels.median(shares), ratings, atol=1)


def test_selection_is_measured_from_what_users_pick():
    random = np.random.default_rng(5)
    liking = Factors(*(with_unknown(0.5 * random.normal(size=(rows, 3))) for rows in (40_000, 200)))
    users = np.arange(40_000, dtype=np.int32)
    for strength in (0, 0.6):
        items = (strength * liking.rows(users) + random.gumbel(size=(40_000, 200))).argmax(axis=1)
        found = held_out.selection(liking, Pairs(users, np.int32(items), users), 200, 0)
        assert found == pytest.approx(held_out.FORESEEN * strength, abs=0.03)


def test_planted_factors_are_found(world, state):
    assert rmse(RatingModel(), world.data(), world.test, state) < 0.85 * rmse(
        Bias(), world.data(), world.test
    )


def test_probabilities_and_deviations_are_calibrated(world, state):
    columns = described(RatingModel(), world.data(), world.test, state)
    probabilities, happened = columns["probabilities"], world.test.ratings[:, None] == np.arange(1, 6)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(probabilities @ np.arange(1, 6), columns["prediction"], atol=1e-4)
    gaps = np.bincount((probabilities * 10).astype(int).ravel(), (probabilities - happened).ravel())
    assert np.abs(gaps).sum() / happened.size < 0.02
    errors = (columns["prediction"] - world.test.ratings) / columns["predictionStd"]
    assert errors.std() == pytest.approx(1, abs=0.07)


def test_the_median_is_a_level_with_less_absolute_error(world, state):
    mean, median = (
        described(RatingModel(point_estimate=point), world.data(), world.test, state)["prediction"]
        for point in ("mean", "median")
    )
    assert set(median) == {1, 2, 3, 4, 5}
    assert np.abs(median - world.test.ratings).mean() < np.abs(mean - world.test.ratings).mean() - 0.02


def test_continuous_ratings():
    world = World(stars=False)
    data = world.data()
    state = train(RatingModel(), data).state
    assert not data.scale.levels
    for point in ("mean", "median"):
        assert rmse(RatingModel(point_estimate=point), data, world.test, state) < 0.8 * rmse(
            Bias(), data, world.test
        )


def test_friends_tell_about_users_with_no_ratings(world):
    data, test = (
        world.data(only(world.train, world.train.users >= 100)),
        only(world.test, world.test.users < 100),
    )
    alone = replace(data, follows=sparse.empty(data.users))
    assert rmse(RatingModel(), data, test) < 0.85 * rmse(RatingModel(), alone, test)


def test_not_assuming_consumption_undoes_selection(world):
    data = world.data(world.pairs(world.draw < world.density * np.exp(0.6 * (world.ratings - 3.5))))
    state = train(RatingModel(), data).state
    errors = [
        rmse(RatingModel(assume_consumed=assumed), data, world.test, state) for assumed in (False, True)
    ]
    assert errors[0] < errors[1] - 0.01


@pytest.mark.parametrize("shape", [(300, 80), (80, 300), (7, 9)])
def test_blocks_and_units_change_nothing(shape):
    world = World(*shape, each=min(20, shape[1] // 2))
    expected = described(RatingModel(), world.data(), world.test)
    in_blocks = described(RatingModel(), world.data(blocks=11), world.test)
    percent = world.train._replace(ratings=25 * (world.train.ratings - 1))
    in_percent = described(RatingModel(), world.data(percent), world.test)
    np.testing.assert_allclose(in_blocks["probabilities"], expected["probabilities"], atol=1e-3)
    np.testing.assert_allclose(in_percent["prediction"] / 25 + 1, expected["prediction"], atol=1e-3)
    np.testing.assert_allclose(in_percent["predictionStd"] / 25, expected["predictionStd"], atol=1e-3)


@pytest.mark.parametrize(
    "model", [RatingModel(), RatingModel(rank=0, history_rank=0), RatingModel(rank=20, history_rank=2)]
)
@pytest.mark.parametrize("kind", ["one", "tiny", "constant", "binary", "hubs"])
def test_odd_data_gives_sensible_predictions(kind, model):
    random = np.random.default_rng(6)
    rated = np.zeros((400, 300), bool)
    rated.flat[random.choice(rated.size // 2, {"one": 1, "tiny": 31}.get(kind, 1500), replace=False)] = True
    if kind == "hubs":
        rated[0], rated[:, 0] = True, True
    ratings = random.choice({"constant": [4], "binary": [0, 1]}.get(kind, [1, 2, 3, 4, 5]), rated.sum())
    data = local_dataset(Pairs(*np.int32(np.nonzero(rated)), ratings), (402, 302), blocks=3)
    asked = Pairs(*np.int32(np.meshgrid([-1, 0, 5, 401], [-1, 0, 5, 301])).reshape(2, -1), None)
    columns = described(model, data, asked)
    assert np.abs(columns["prediction"] - ratings.mean()).max() <= 0.3 * np.ptp(ratings)
    assert np.all(columns["predictionStd"] <= np.ptp(ratings) / 2 + 1e-6)
    np.testing.assert_allclose(columns["probabilities"].sum(axis=1), 1, atol=1e-5)


def test_an_update_keeps_the_layer_and_learns_new_users(world, state):
    earlier = train(RatingModel(), world.data(only(world.train, world.train.users >= 60))).state
    for name in earlier:
        if name.startswith("user_"):
            earlier[name][:60] = name == "user_noise"
    fit, test = updated(earlier, world.data()), only(world.test, world.test.users < 60)
    assert len(fit.history) == RatingModel().update_iter
    for name in earlier:
        if name.startswith(("layer_", "prior_")):
            np.testing.assert_array_equal(fit.state[name], earlier[name])
    assert (
        rmse(RatingModel(), world.data(), test, fit.state)
        < rmse(RatingModel(), world.data(), test, state) + 0.01
    )


def test_an_update_with_a_new_level_fits_afresh(world, state):
    earlier = train(RatingModel(), world.data(only(world.train, world.train.ratings != 2))).state
    np.testing.assert_array_equal(updated(earlier, world.data()).state["layer_output"], state["layer_output"])


def test_a_fit_resumes_from_any_round_of_any_stage():
    class Saved(dict):
        load = dict.get

        def offer(self, stage, snapshot):
            offered.append((stage, pickle.dumps(snapshot)))

    data, offered = World(200, 60, 15).data(), []
    expected = train(RatingModel(), data, Run(checkpoints=Saved())).state
    for stage, snapshot in offered[::3]:
        resumed = train(RatingModel(), data, Run(checkpoints=Saved({stage: pickle.loads(snapshot)}))).state
        np.testing.assert_equal(resumed, expected)


def test_early_stopping_scores_the_factors(world):
    history = train(RatingModel(validation_fraction=0.1, max_iter=3), world.data()).history
    scored = [record["validation_rmse"] for record in history if "validation_rmse" in record]
    assert len(scored) == 3
    assert scored[-1] < scored[0]
