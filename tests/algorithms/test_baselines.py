"""What every rating model must do on the in-process back end."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.bpmf import BPMF
from socialrec_spark.algorithms.erp import ERP
from socialrec_spark.algorithms.gpmf import GPMF
from socialrec_spark.algorithms.means import ItemMean, UserMean
from socialrec_spark.algorithms.merp import MERP
from socialrec_spark.algorithms.nmf import NMF
from socialrec_spark.algorithms.pmf import PMF
from socialrec_spark.algorithms.rste import RSTE
from socialrec_spark.algorithms.socialmf import SocialMF
from socialrec_spark.algorithms.somf import SoMF
from socialrec_spark.algorithms.sorec import SoRec
from socialrec_spark.algorithms.trustmf import TrustMF
from socialrec_spark.algorithms.trustsvd import TrustSVD
from socialrec_spark.core.dataset import Pairs, local_dataset
from socialrec_spark.core.loop import Run, best_round
from socialrec_spark.core.training import train
from socialrec_spark.kernels import sparse
from tests.planted_social import fitted, planted, rmse, shuffled

SOCIAL = [MERP, SoRec, RSTE, SocialMF, SoMF, TrustMF, TrustSVD]
IN_ROUNDS = [PMF, NMF, BPMF, GPMF, *SOCIAL]
MODELS = [UserMean, ItemMean, ERP, *IN_ROUNDS]
SHAPES = [{"users": 60, "items": 40}, {"users": 40, "items": 60}]


def dataset(users, items, ratings, shape, edges=((), ()), blocks=2):
    pairs = Pairs(np.asarray(users, np.int32), np.asarray(items, np.int32), np.asarray(ratings, np.float32))
    sources, targets = np.asarray(edges, np.int32)
    follows = sparse.from_entries(sources, targets, np.ones(len(sources), np.float32), (shape[0],) * 2)
    data = local_dataset(pairs, shape, follows, blocks)
    embeddings = np.random.default_rng(0).standard_normal((shape[0], 4), np.float32)
    return replace(data, embeddings=embeddings * (data.graph.lengths() > 0)[:, None])


def all_predictions(scorer, data):
    """On the data's scale, with a first row and column for the unknown ids."""
    users, items = np.indices((data.users + 1, data.items + 1), np.int32).reshape(2, -1) - np.int32(1)
    assert np.isfinite(scorer.predict(None, users, items)).all()
    return scorer.describe(None, users, items)["prediction"].reshape(data.users + 1, -1)


@pytest.mark.parametrize("model", IN_ROUNDS)
def test_planted_taste_is_learnt(model):
    data, test, _ = planted()
    assert rmse(fitted(model(), data), test) < rmse(fitted(Bias(), data), test) - 0.015


@pytest.mark.parametrize("model", [ERP, *SOCIAL])
def test_the_true_graph_beats_a_shuffled_one(model):
    data, test, cold = planted()
    true, false = fitted(model(), data), fitted(model(), shuffled(data))
    assert rmse(true, test) < rmse(false, test) - 0.005
    assert rmse(true, cold) < rmse(false, cold) - 0.005


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("model", MODELS)
def test_blocks_change_nothing_and_fits_repeat(model, shape):
    sets = (planted(**shape, blocks=blocks).data for blocks in (1, 3, 3, 70))
    one, three, again, mostly_empty = (all_predictions(fitted(model(), data), data) for data in sets)
    np.testing.assert_array_equal(three, again)
    np.testing.assert_allclose(three, one, atol=2e-3)
    np.testing.assert_allclose(mostly_empty, one, atol=2e-3)


@pytest.mark.parametrize("model", MODELS)
def test_ratings_in_percent_give_predictions_in_percent(model):
    data = planted(**SHAPES[0]).data
    (block,) = data.blocks.blocks
    users, items, stars = block.ratings.row_of_entries(), block.ratings.indices, block.ratings.values
    percent = local_dataset(Pairs(users, items, 25 * (stars - 1)), (data.users, data.items), data.follows)
    percent = replace(percent, embeddings=data.embeddings)
    expected = 25 * (all_predictions(fitted(model(), data), data) - 1)
    np.testing.assert_allclose(all_predictions(fitted(model(), percent), percent), expected, atol=0.05)


@pytest.mark.parametrize("shape", [(7, 5), (5, 7)])
@pytest.mark.parametrize("model", MODELS)
def test_one_rating_without_a_graph_and_constant_ratings(model, shape):
    users, items = np.indices((4, 4)).reshape(2, -1)
    constant = dataset(users, items, np.full(16, 4), shape, edges=([0, 4], [1, 2]))
    for data in (constant, dataset([1], [2], [4], shape)):
        scorer = fitted(model(), data)
        assert (all_predictions(scorer, data) == 4).all()


@pytest.mark.parametrize("model", MODELS)
def test_hubs_stay_finite_and_accurate(model):
    """Everyone follows user 0 and rates item 0 highly, and user 0 rates everything."""
    size = 5000
    others, hub = np.arange(1, size), np.zeros(size - 1)
    ratings = np.concatenate([4 + others % 2, 1 + others % 5])
    data = dataset(np.append(others, hub), np.append(hub, others), ratings, (size, size), (others, hub))
    predictions = fitted(model(), data).describe(None, others.astype(np.int32), hub.astype(np.int32))
    assert abs(predictions["prediction"].mean() - 4.5) < 0.1


@pytest.mark.parametrize("model", MODELS)
def test_an_unknown_id_is_served_about_as_bias_serves_it(model):
    data = planted().data
    ours, bias = (all_predictions(fitted(each, data), data) for each in (model(), Bias()))
    assert np.abs(ours[0] - bias[0]).mean() < 0.1
    assert np.abs(ours[:, 0] - bias[:, 0]).mean() < 0.1


@pytest.mark.parametrize("model", MODELS)
def test_a_pickled_scorer_ranks_by_its_predictions_and_keeps_no_data(model):
    data = planted(**SHAPES[0]).data
    pickled = pickle.dumps(fitted(model(), data))
    assert b"Dataset" not in pickled
    scorer, users = pickle.loads(pickled), np.arange(-1, data.users, dtype=np.int32)
    scores = scorer.scores(None, users)
    np.testing.assert_allclose(data.scale.restore(scores), all_predictions(scorer, data)[:, 1:], atol=1e-4)
    lists = scorer.best(None, users, 3, sparse.empty(len(users)), np.ones(data.items, bool))
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :3], atol=1e-4)


@pytest.mark.parametrize("model", IN_ROUNDS)
def test_early_stopping_refits_for_the_best_number_of_rounds(model):
    fit = train(model(validation_fraction=0.2), planted(**SHAPES[0], per_user=4).data)
    final = [record for record in fit.history if record["stage"] == "training"]
    assert len(final) == best_round(fit.history)


class Memory:
    """Checkpoints that keep the third round."""

    snapshot = None

    def load(self, stage):
        return self.snapshot

    def offer(self, stage, snapshot, is_last):
        if len(snapshot.history) == 3:
            self.snapshot = pickle.loads(pickle.dumps(snapshot))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("model", IN_ROUNDS)
def test_a_resumed_fit_ends_in_the_same_state(model, shape):
    data, memory = planted(**shape).data, Memory()
    whole, resumed = (train(model(max_iter=6), data, Run(checkpoints=memory)).state for _ in range(2))
    rows = {"user": data.users, "item": data.items}
    for name, values in whole.items():
        np.testing.assert_array_equal(resumed[name], values)
        if (side := name.split("_")[0]) in rows:
            assert len(values) == rows[side]
