"""The ranking half of SPMFPlus, against slow references and planted data."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse

from socialrec_spark.algorithms.plus.model import SPMFPlus
from socialrec_spark.algorithms.plus.ranking import blend, factors, neighbours
from socialrec_spark.algorithms.plus.ranking.picks import Feedback
from socialrec_spark.algorithms.popularity import Popularity
from socialrec_spark.core.backend import LocalBlocks
from socialrec_spark.core.dataset import Pairs, local_dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.training import train
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.metrics import measure
from socialrec_spark.kernels import sparse, votes

USERS, ITEMS, CIRCLES = 600, 500, 20
FRIENDS_ONLY = 40  # the last users, all of whose ratings are held out
MODEL = SPMFPlus(taste_rank=24, max_iter=2)


@cache
def planted():
    """Training pairs, test pairs and edges. A circle shares a shelf of items, and most of its friendships."""
    random = np.random.default_rng(0)
    circle = np.arange(USERS) % CIRCLES
    appeal = random.lognormal(0, 0.8, ITEMS) * np.where(circle[:, None] == np.arange(ITEMS) % CIRCLES, 20, 1)
    chances = appeal / appeal.sum(axis=1, keepdims=True) * random.lognormal(2.4, 0.7, (USERS, 1))
    users, items = (ids.astype(np.int32) for ids in np.nonzero(random.random(chances.shape) < chances))
    stars = 3.6 + 0.6 * random.normal(size=ITEMS)[items] + 0.8 * random.normal(size=len(items))
    pairs = Pairs(users, items, np.clip(np.rint(stars), 1, 5).astype(np.float32))
    is_test = (random.random(len(users)) < 0.2) | (users >= USERS - FRIENDS_ONLY)
    edges = random.random((USERS, USERS)) < np.where(circle[:, None] == circle, 0.15, 0.002)
    np.fill_diagonal(edges, False)
    return where(pairs, ~is_test), where(pairs, is_test), sparse.from_scipy(edges)


def where(pairs, mask):
    return Pairs(*(column[mask] for column in pairs))


def dataset(pairs=None, blocks=1, graph=True):
    training, _, follows = planted()
    return local_dataset(pairs or training, (USERS, ITEMS), follows if graph else None, blocks)


def fit(data, model=MODEL, run=None):
    return model.scorer(train(model, data, run).state, data)


def best(scorer, data, users, k=10):
    block, users = data.with_friends.blocks[0], np.array(users, np.int32)
    return scorer.best(block, users, k, block.rated_by(users), np.ones(data.items, bool))


def all_scores(scorer, data):
    return np.vstack(
        [scorer.scores(block, np.array(block.users, np.int32)) for block in data.with_friends.blocks]
    )


def ndcg(scorer, data, group="all"):
    return measure(data, scorer, LocalBlocks([planted()[1]]))[group]["ndcg"]


def dense(matrix, columns):
    return matrix.to_scipy(columns).toarray()


@pytest.fixture(scope="module")
def data():
    return dataset()


@pytest.fixture(scope="module")
def state(data):
    return train(MODEL, data).state


@pytest.fixture(scope="module")
def scorer(data, state):
    return pickle.loads(pickle.dumps(MODEL.scorer(state, data)))


@pytest.fixture(scope="module")
def explained(data, scorer):
    """Every user's list as (users, items), with the reasons."""
    users = np.arange(USERS, dtype=np.int32)
    lists = best(scorer, data, users)
    return (
        np.repeat(users, 10),
        lists.items.ravel(),
        scorer.explain(data.with_friends.blocks[0], users, lists),
    )


def test_a_tally_is_the_matrix_product():
    voters, ballots = (
        sparse.from_scipy(scipy.sparse.random(*shape, density=0.2, random_state=0))
        for shape in [(9, 30), (30, 40)]
    )
    totals = votes.tally(votes.Votes(voters, ballots), 40)
    np.testing.assert_allclose(dense(totals, 40), dense(voters, 30) @ dense(ballots, 40), rtol=1e-5)


def test_a_hub_casts_a_bounded_number_of_votes_and_is_credited_with_just_those():
    items = 10 * votes.LONGEST + 7
    hub = sparse.from_scipy(np.ones((1, items)))
    totals = votes.tally(votes.Votes(sparse.from_scipy(np.ones((1, 1))), hub), items)
    assert votes.LONGEST / 2 < totals.entries <= votes.LONGEST
    credited = votes.ballot_weights(hub, np.zeros(items, np.int32), hub.indices)
    np.testing.assert_array_equal(credited, dense(totals, items)[0])
    assert votes.thinned(hub, 100).values.sum() == pytest.approx(items, rel=0.02)


def test_nearest_items_are_the_likeliest_ends_of_a_walk():
    data = dataset(blocks=3)
    found = neighbours.refresh(data, neighbours.start(ITEMS, 8), seed=0)
    picks = np.vstack([dense(block.ratings, ITEMS) > 0 for block in data.blocks.blocks])
    raters, counts = np.maximum(data.user_counts, 1.0), np.maximum(data.item_counts, 1.0)
    walks = (picks.T * raters**-neighbours.RATER_DAMPING) @ picks * counts**-neighbours.END_DAMPING
    walks *= counts[:, None] ** -neighbours.START_DAMPING
    np.fill_diagonal(walks, 0)
    exact = (counts > 1) & (counts <= neighbours.MOST_RATERS)
    near, nearness = found["item_pick_near_items"][exact], found["item_pick_nearness"][exact]
    np.testing.assert_allclose(nearness, -np.sort(-walks[exact])[:, :8], rtol=1e-4)
    np.testing.assert_allclose(nearness, np.take_along_axis(walks[exact], near, 1) * (near >= 0), rtol=1e-4)


def test_sampling_an_items_raters_keeps_the_scale_of_its_walks(data, monkeypatch):
    def strongest():
        return neighbours.refresh(data, neighbours.start(ITEMS, 4), seed=0)["item_pick_nearness"]

    exact = strongest()
    monkeypatch.setattr(neighbours, "MOST_RATERS", 30)
    hubs = data.item_counts > 40
    assert 0.9 < strongest()[hubs].sum() / exact[hubs].sum() < 1.3


def test_rounds_lower_the_loss_of_the_factors_and_users_are_solved_closely(data):
    columns = factors.Columns.of(data)
    blocks = factors.target_blocks(data, columns, Feedback(data.scale, False))
    state = factors.random_start(columns, 12, seed=0)
    for _ in range(3):
        state = factors.refine_axes(blocks, state)
    state = factors.from_axes(state, data)
    targets = dense(blocks.blocks[0], len(columns.damping))
    cell_weights, ridge = 1 + state["pick_confidence"] * (targets > 0), state["pick_shrinkage"]
    losses = []
    for _ in range(4):
        basis = factors.Basis.of(state)
        q = basis.factors.astype(float)
        gram = (q.T * cell_weights[:, None]) @ q + ridge * np.eye(q.shape[1])
        p = np.linalg.solve(gram, (targets @ q)[..., None])[..., 0]
        assert np.linalg.norm(basis.solve(blocks.blocks[0]) - p) < 0.01 * np.linalg.norm(p)
        fitted = p @ q.T
        losses.append(
            (cell_weights * fitted**2 - 2 * targets * fitted).sum() + ridge * ((p**2).sum() + (q**2).sum())
        )
        state = factors.advance(blocks, state)
    assert (np.diff(losses) < 0).all()


def test_the_blend_finds_the_optimum_that_a_general_optimiser_does():
    random = np.random.default_rng(0)
    lengths = random.integers(5, 12, 40)
    starts = sparse.offsets(lengths)
    gains = np.zeros(lengths.sum())
    gains[starts[:-1]] = random.uniform(0.5, 1, 40)
    contexts, features = (
        random.random((40, len(blend.PRIOR))),
        random.normal(size=(len(gains), blend.PRIOR.shape[1])),
    )

    def loss(flat):
        weights = flat.reshape(blend.PRIOR.shape)
        scores = np.split(
            (np.repeat(contexts @ weights, lengths, axis=0) * features).sum(axis=1), starts[1:-1]
        )
        likelihood = gains[starts[:-1]] @ [own[0] - np.logaddexp.reduce(own) for own in scores]
        return blend.PRIOR_PRECISION / 2 * np.square(weights - blend.PRIOR).sum() - likelihood

    expected = scipy.optimize.minimize(loss, blend.PRIOR.ravel().astype(float)).x
    learnt = blend.learn(blend.Examples(contexts, lengths, features, gains))
    np.testing.assert_allclose(learnt.ravel(), expected, atol=2e-3)


def test_it_ranks_far_better_than_popularity_and_the_graph_helps(data, scorer):
    alone = dataset(graph=False)
    assert ndcg(scorer, data) > 1.1 * ndcg(fit(alone), alone) > 1.5 * ndcg(fit(data, Popularity()), data)


def test_users_with_friends_and_no_ratings_get_lists_of_their_own(data, scorer):
    lists = best(scorer, data, range(USERS - FRIENDS_ONLY, USERS))
    assert len(np.unique(lists.items, axis=0)) > 0.8 * FRIENDS_ONLY
    assert ndcg(scorer, data, "0") > 1.5 * ndcg(fit(data, Popularity()), data, "0")


def test_an_unknown_user_gets_popular_items(data, scorer):
    counts = data.item_counts[best(scorer, data, [-1]).items]
    # A well-liked item can outrank a somewhat better known one.
    assert counts.min() > np.percentile(data.item_counts, 75)
    assert np.median(counts) > np.percentile(data.item_counts, 90)


def test_lists_agree_with_dense_scores(data, scorer):
    block, users = data.with_friends.blocks[0], np.arange(-1, USERS, dtype=np.int32)
    lists = best(scorer, data, users)
    expected = np.take_along_axis(scorer.scores(block, users), lists.items, 1)
    np.testing.assert_allclose(lists.scores, expected, atol=1e-4)
    exact = Scorer.best(scorer, block, users, 10, block.rated_by(users), np.ones(ITEMS, bool))
    assert (lists.items[:, :, None] == exact.items[:, None]).any(axis=2).mean() > 0.95


@pytest.mark.parametrize("k", [1, 10, 90, ITEMS + 5])
@pytest.mark.parametrize("share", [0, 0.02, 0.3, 1])
def test_lists_are_full_and_hold_only_what_may_be_shown(data, scorer, k, share):
    block, users = (
        data.with_friends.blocks[0],
        np.array([-1, data.user_counts.argmax(), 7, USERS - 1], np.int32),
    )
    allowed = np.random.default_rng(0).random(ITEMS) < share
    hidden = block.rated_by(users)
    lists = scorer.best(block, users, k, hidden, allowed)
    for items, is_open in zip(lists.items, allowed & (dense(hidden, ITEMS) == 0), strict=True):
        listed = items[items >= 0]
        assert len(set(listed)) == len(listed) == min(k, is_open.sum())
        assert is_open[listed].all()


def test_a_list_does_not_depend_on_who_else_is_asked(data, scorer):
    together = best(scorer, data, range(USERS))
    for user in (0, 123, USERS - 1):
        np.testing.assert_array_equal(best(scorer, data, [user]).items[0], together.items[user])
    assert best(scorer, data, []).items.shape == (0, 10)


def test_the_fit_repeats_and_does_not_depend_on_the_blocks(data, state, scorer):
    again = train(MODEL, dataset()).state
    assert all(np.array_equal(again[name], state[name]) for name in state)
    divided = dataset(blocks=7)
    np.testing.assert_allclose(all_scores(fit(divided), divided), all_scores(scorer, data), atol=0.02)


def test_percent_ranks_as_stars_do(data, scorer):
    pairs = planted()[0]
    percent = dataset(pairs._replace(ratings=(pairs.ratings - 1) * 25))
    np.testing.assert_allclose(all_scores(fit(percent), percent), all_scores(scorer, data), atol=0.01)


def test_shares_are_those_of_the_score(data, scorer, explained):
    users, items, reasons = explained
    tables, lifts = pickle.loads(pickle.dumps(scorer.tables)), []
    for place in blend.SIGNALS.values():
        tables.blend_weights = np.zeros_like(blend.PRIOR)
        tables.blend_weights[:, place] = scorer.tables.blend_weights[:, place]
        lifts.append(all_scores(type(scorer)(tables, scorer.ratings), data)[users, items].clip(0))
    np.testing.assert_allclose(reasons.shares, np.transpose(lifts / np.sum(lifts, axis=0)), atol=1e-4)


def test_reasons_name_only_followed_people_who_liked_the_item(data, explained):
    users, items, reasons = explained
    ratings = dense(data.blocks.blocks[0].ratings, ITEMS)
    nameable = (dense(data.follows, USERS)[users] > 0) & (data.scale.liked_above < ratings[:, items].T)
    pairs, places = np.nonzero(reasons.friends >= 0)
    assert nameable[pairs, reasons.friends[pairs, places]].all()
    np.testing.assert_array_equal((reasons.friends >= 0).sum(axis=1), nameable.sum(axis=1).clip(max=3))
    # Followers, and friends who disliked an item, were there to be named by mistake.
    assert ((dense(data.graph, USERS)[users] > 0) & (ratings[:, items].T > 0) & ~nameable).sum() > 1000


def test_reasons_name_the_own_items_that_the_score_depends_on(data, scorer, explained):
    users, items, reasons = explained
    block = data.with_friends.blocks[0]
    pairs, places = np.nonzero(reasons.items >= 0)
    assert (sparse.locate(block.ratings, users[pairs], reasons.items[pairs, places]) >= 0).all()
    agrees = []
    for user in np.flatnonzero((data.user_counts >= 5) & (data.user_counts <= 8))[:20].astype(np.int32):
        entries, without = np.arange(*block.ratings.indptr[user : user + 2]), []
        for entry in entries:
            fewer = sparse.keep_entries(block.ratings, np.arange(data.ratings) != entry)
            without.append(
                scorer.scores(replace(block, ratings=fewer), np.array([user]))[0, items[10 * user]]
            )
        agrees.append(block.ratings.indices[entries[np.argmin(without)]] == reasons.items[10 * user, 0])
    assert np.mean(agrees) >= 0.7


def test_counts_rank_without_a_rating_half(data):
    pairs = planted()[0]
    plays = dataset(pairs._replace(ratings=np.maximum(pairs.ratings - 2, 1) ** 3))
    model = replace(MODEL, implicit_prefs=True)
    state = train(model, plays).state
    scorer = model.scorer(state, plays)
    assert all("pick" in name for name in state) and not scorer.predicts_ratings
    popular = Popularity().scorer(train(Popularity(), plays).state, plays)
    scorer.scale = popular.scale = data.scale  # the test pairs are stars
    assert ndcg(scorer, plays) > 1.5 * ndcg(popular, plays)
    users, items = np.array([5, -1, 3, 5, 5], np.int32), np.array([9, 2, 4, 9, -1], np.int32)
    block = plays.with_friends.blocks[0]
    predicted = scorer.describe(block, users, items)["prediction"]
    np.testing.assert_allclose(predicted[:4], scorer.scores(block, users)[range(4), items[:4]], atol=1e-4)
    assert predicted[4] == 0
    with pytest.raises(InputError, match="implicitPrefs"):
        replace(model, validation_fraction=0.1)


@pytest.mark.parametrize("implicit_prefs", [False, True])
@pytest.mark.parametrize(("count", "constant"), [(1, True), (4, False), (31, False), (31, True), (56, True)])
def test_tiny_data_with_empty_blocks_and_unrated_items(count, constant, implicit_prefs):
    random = np.random.default_rng(count)
    users, items = np.divmod(random.permutation(56)[:count].astype(np.int32), 8)
    ratings = np.full(count, 4.0) if constant else random.integers(1, 6, count)
    follows = sparse.from_entries(np.array([7]), users[:1], np.ones(1, np.float32), (8, 8))
    data = local_dataset(Pairs(users, items, ratings), (8, 10), follows, blocks=12)
    scorer = fit(data, SPMFPlus(implicit_prefs=implicit_prefs))
    scores = all_scores(scorer, data)
    assert np.isfinite(scores).all()
    assert items[users == users[0]].tolist().count(scores[7].argmax()) == 1
    for block in data.with_friends.blocks:
        asked = np.array([*block.users, -1], np.int32)
        lists = scorer.best(block, asked, 2, block.rated_by(asked), np.ones(10, bool))
        assert (lists.items >= 0).all()
        np.testing.assert_allclose(scorer.explain(block, asked, lists).shares.sum(axis=1), 1, rtol=1e-5)


def test_an_update_keeps_the_blend_and_learns_new_items(data, scorer):
    pairs = planted()[0]
    new_items = np.argsort(-data.item_counts)[5:60:5]
    earlier = train(MODEL, dataset(where(pairs, ~np.isin(pairs.items, new_items)))).state
    run = Run(updating=True, warm_start=lambda fresh: {name: earlier[name] for name in fresh})
    state = train(MODEL, data, run).state
    np.testing.assert_array_equal(state["pick_weights"], earlier["pick_weights"])
    assert state["item_pick_factors"][new_items].any(axis=1).all()
    changed = (state["item_pick_near_items"] != earlier["item_pick_near_items"]).any(axis=1)
    assert set(np.flatnonzero(changed)) == set(new_items)
    assert ndcg(MODEL.scorer(state, data), data) > 0.9 * ndcg(scorer, data)


def test_every_stage_resumes_from_its_checkpoint(data, state):
    class FirstRounds(dict):
        load = dict.get

        def offer(self, stage, snapshot, is_last):
            self.setdefault(stage, pickle.loads(pickle.dumps(snapshot)))

    checkpoints = FirstRounds()
    train(MODEL, data, Run(checkpoints=checkpoints))
    resumed = train(MODEL, data, Run(checkpoints=checkpoints)).state
    assert all(np.array_equal(resumed[name], state[name]) for name in state if "pick" in name)


def test_early_stopping_fits_the_ranking_once(data):
    history = train(replace(MODEL, validation_fraction=0.1), data).history
    assert [record["stage"] for record in history if "blend" in record["stage"]] == ["blend"]
