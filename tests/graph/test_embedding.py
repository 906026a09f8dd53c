import subprocess
import sys

import numpy as np
import pytest

from socialrec_spark.errors import InputError
from socialrec_spark.graph.alias import alias_tables
from socialrec_spark.graph.embedding import EmbeddingSettings, embed
from socialrec_spark.graph.settings import METHODS
from tests.graph.graphs import communities, from_dense, nearest_in_own_group, star

ON_THE_DRIVER = pytest.mark.parametrize(
    "method",
    [{"embedding": "spectral"}]
    + [{"embedding": "line", "line_order": order} for order in ("first", "second", "both")],
    ids=lambda method: "-".join(method.values()),
)


def awkward_graph():
    """Planted communities, then a user who is only followed, one who only follows, and an isolated one."""
    weights, group = communities()
    weights = np.pad(weights, (0, 3))
    weights[0, -3] = weights[-2, 0] = 2
    return from_dense(weights), group


def assert_embeds_the_awkward_graph(vectors, group, dimensions):
    assert vectors.shape == (len(group) + 3, dimensions)
    assert vectors.dtype == np.float32
    assert np.isfinite(vectors).all()
    assert vectors[:-1].any(axis=1).all()
    assert not vectors[-1].any()
    assert nearest_in_own_group(vectors[: len(group)], group) > 0.95


@ON_THE_DRIVER
def test_driver_methods_separate_communities_and_repeat(method):
    graph, group = awkward_graph()
    first, again, reseeded = (
        embed(None, graph, EmbeddingSettings(dimensions=9, seed=seed, **method)) for seed in (0, 0, 1)
    )
    assert_embeds_the_awkward_graph(first, group, 9)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, reseeded)


@ON_THE_DRIVER
def test_driver_methods_follow_weights(method):
    weights, group = communities()
    everyone_linked = 100 * weights + 1 - np.eye(len(group))
    settings = EmbeddingSettings(dimensions=8, line_samples=2000, **method)
    vectors = embed(None, from_dense(everyone_linked), settings)
    assert nearest_in_own_group(vectors, group) > 0.95


@pytest.mark.parametrize("embedding", ["spectral", "line"])
@pytest.mark.parametrize(
    "graph",
    [star(100_000), from_dense([[0, 1], [0, 0]]), from_dense(np.kron(np.eye(200), [[0, 1], [1, 0]]))],
    ids=["star", "one edge", "separate pairs"],
)
def test_degenerate_graphs_give_everyone_a_vector(graph, embedding):
    vectors = embed(None, graph, EmbeddingSettings(embedding=embedding, dimensions=8, line_samples=5))
    assert np.isfinite(vectors).all()
    assert vectors.any(axis=1).all()


@pytest.mark.parametrize("embedding", METHODS)
def test_a_graph_without_edges_gives_zeros(embedding):
    vectors = embed(None, from_dense(np.zeros((3, 3))), EmbeddingSettings(embedding=embedding))
    assert np.array_equal(vectors, np.zeros((3, 64)))


@pytest.mark.parametrize("embedding", ["deepwalk", "node2vec-bfs", "node2vec-dfs"])
def test_walk_methods_separate_communities(spark, embedding):
    graph, group = awkward_graph()
    settings = EmbeddingSettings(embedding=embedding, dimensions=8, walks_per_user=40, walk_length=5)
    assert_embeds_the_awkward_graph(embed(spark, graph, settings), group, 8)


def test_parallel_word2vec_repeats_and_leaves_the_session_as_it_was(spark):
    def session_state():
        return spark.sql("SET").collect(), set(spark.sparkContext._jsc.getPersistentRDDs())

    settings_before, cached_before = session_state()
    # Enough work that the two models overlap in time.
    settings = EmbeddingSettings(dimensions=8, walks_per_user=200, walk_length=4, word2vec_shards=2)
    first, again = (embed(spark, awkward_graph()[0], settings) for _ in range(2))
    assert np.array_equal(first, again)
    settings_after, cached_after = session_state()
    assert settings_after == settings_before
    assert cached_after <= cached_before


@pytest.mark.parametrize(("leaves", "limit"), [(600_000, "numbers"), (500_000, "spark.driver.memory")])
def test_word2vec_past_the_drivers_limits_is_refused(spark, leaves, limit):
    with pytest.raises(InputError, match=f"{limit}.*spectral"):
        embed(spark, star(leaves), EmbeddingSettings(dimensions=4096))


def test_line_needs_a_dimension_for_each_order():
    with pytest.raises(InputError, match="at least 2"):
        EmbeddingSettings(embedding="line", dimensions=1)


def test_alias_tables_give_each_entry_its_share():
    indptr = np.array([0, 1, 1, 6, 1000])
    weights = np.random.default_rng(0).pareto(1.0, 1000)
    keep, alias = alias_tables(indptr, weights)
    mass = keep + np.bincount(alias, 1 - keep, 1000)
    for start, end in [(0, 1), (1, 6), (6, 1000)]:
        assert mass[start:end] == pytest.approx(weights[start:end] / weights[start:end].mean(), abs=1e-4)


def test_importing_does_not_load_spark():
    check = "import sys, socialrec_spark.graph.embedding; print('pyspark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "False"
