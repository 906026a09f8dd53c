import numpy as np
import pytest

from socialrec_spark.graph.embedding import EmbeddingSettings
from socialrec_spark.graph.walks import _buckets, random_walks
from tests.graph.graphs import communities, from_dense, star

# Directed, with triangles, one-way edges and unequal weights.
WEIGHTS = np.array(
    [[0, 1, 2, 0, 0], [1, 0, 3, 1, 0], [2, 1, 0, 0, 4], [0, 5, 1, 0, 1], [1, 0, 2, 1, 0]], dtype=float
)


def paths(spark, graph, partitions=None, **settings):
    walks = random_walks(spark, graph, EmbeddingSettings(**settings), partitions).toPandas()
    return list(walks.sort_values("walk")["path"])


def assert_frequencies(counts, weights):
    """Along the last axis, counts are within 4.5 standard errors of the weights' shares."""
    shares = weights / weights.sum(-1, keepdims=True)
    draws = counts.sum(-1, keepdims=True)
    assert draws.min() > 500
    assert np.all(np.abs(counts - draws * shares) <= 4.5 * np.sqrt(draws * shares * (1 - shares)))


@pytest.mark.parametrize("weights", [WEIGHTS, np.sign(WEIGHTS)], ids=["weighted", "unweighted"])
def test_deepwalk_steps_follow_the_weights(spark, weights):
    walks = np.stack(paths(spark, from_dense(weights), walks_per_user=4000, walk_length=4))
    assert walks.shape == (20_000, 4)
    assert np.array_equal(walks[:, 0], np.arange(20_000) % 5)
    # Counted by the user before, too: a step must not depend on it.
    counts = np.zeros((5, 5, 5))
    np.add.at(counts, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)
    previous, here = np.nonzero(weights)
    assert_frequencies(counts[previous, here], weights[here])


@pytest.mark.parametrize(("p", "q"), [(0.25, 4.0), (2.0, 0.5)])
def test_node2vec_steps_follow_p_and_q(spark, p, q):
    settings = {"embedding": "node2vec", "p": p, "q": q, "walks_per_user": 6000, "walk_length": 4}
    walks = np.stack(paths(spark, from_dense(WEIGHTS), **settings))
    assert walks.shape == (30_000, 4)

    first_steps = np.zeros((5, 5))
    np.add.at(first_steps, (walks[:, 0], walks[:, 1]), 1)
    assert_frequencies(first_steps, WEIGHTS)

    bias = np.where(WEIGHTS > 0, 1, 1 / q)
    np.fill_diagonal(bias, 1 / p)
    counts = np.zeros((5, 5, 5))
    np.add.at(counts, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)
    previous, here = np.nonzero(WEIGHTS)
    assert_frequencies(counts[previous, here], WEIGHTS[here] * bias[previous])


def test_buckets_hold_each_neighbour_where_the_walk_looks_for_it():
    weights, _ = communities(inside=0.9, across=0.2)
    for row, buckets in zip(weights, _buckets(from_dense(weights)).to_pylist(), strict=True):
        assert len(buckets) > 1
        assert [user in buckets[user % len(buckets)] for user in range(len(row))] == list(row > 0)


@pytest.mark.parametrize("embedding", ["deepwalk", "node2vec-bfs"])
def test_walks_depend_on_the_seed_and_not_on_the_partitions(spark, embedding):
    graph = from_dense(communities()[0])
    one, three, reseeded = (
        paths(spark, graph, partitions, embedding=embedding, walk_length=3, seed=seed)
        for partitions, seed in [(1, 0), (3, 0), (3, 1)]
    )
    assert np.array_equal(one, three)
    assert not np.array_equal(one, reseeded)


@pytest.mark.parametrize("embedding", ["deepwalk", "node2vec-dfs"])
def test_a_walk_stops_at_a_dead_end(spark, embedding):
    chain = from_dense([[0, 0, 0, 0], [0, 0, 2, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
    walks = paths(spark, chain, embedding=embedding, walks_per_user=1, walk_length=4)
    assert [list(walk) for walk in walks] == [[0], [1, 2, 0], [2, 0], [3]]


@pytest.mark.parametrize("embedding", ["deepwalk", "node2vec-dfs"])
def test_walks_on_a_star_of_100000_leaves(spark, embedding):
    walks = np.stack(paths(spark, star(100_000), embedding=embedding, walks_per_user=1, walk_length=4))
    from_leaves = walks[1:]
    assert not from_leaves[:, [1, 3]].any()
    assert len(np.unique(from_leaves[:, 2])) / 100_000 == pytest.approx(1 - 1 / np.e, abs=0.01)
