"""Each kernel against plain numpy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark import cloudpickle

from socialrec_spark.core.scorer import Factors
from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.friends import batches, find_hits, friend_items
from socialrec_spark.kernels.gaussians import RowSums, moment_table, pack, solve_rows, unpack
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.row_sums import add_pairs, pair_dots
from tests.small import random_matrix

randoms = st.integers(0, 2**32).map(np.random.default_rng)
close = pytest.approx


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32)


@given(randoms, st.integers(1, 40))
def test_pair_dots(random, width):
    pairs, rows, columns = (
        random_matrix(random, 9, 7, 0.4),
        normal(random, 9, width),
        normal(random, 7, width),
    )
    expected = (rows @ columns.T)[pairs.row_of_entries(), pairs.indices]
    assert pair_dots(pairs, as_table(rows), as_table(columns)) == close(expected, abs=1e-4)


@given(randoms, st.integers(0, 20), st.booleans())
def test_row_sums_hold_residuals_and_second_moments(random, rank, by_row):
    pairs = random_matrix(random, 8, 8, 0.4)
    factors, offsets, root = normal(random, 8, rank), normal(random, 8), normal(random, 8, rank, rank)
    covariance = root @ root.transpose(0, 2, 1)
    table = moment_table(factors, pack(covariance))
    sums = RowSums(zero_table(8, table.shape[1]), rank)
    add_pairs(pairs, table, offsets, rank + 1, sums.table, by_row)

    shift, gram = np.zeros((8, rank + 1)), np.zeros((8, rank + 1, rank + 1))
    for row, column, value in zip(pairs.row_of_entries(), pairs.indices, pairs.values, strict=True):
        target, source = (row, column) if by_row else (column, row)
        features = np.append(factors[source], 1)
        shift[target] += (value - offsets[source]) * features
        gram[target] += np.outer(features, features) + np.pad(covariance[source], (0, 1))
    assert sums.residual_features == close(shift, abs=1e-3)
    assert unpack(sums.gram, rank + 1) == close(gram, abs=1e-3)
    assert sums.factors == close(gram[:, -1, :-1], abs=1e-3)
    assert sums.count == close(gram[:, -1, -1])


@given(randoms, st.integers(1, 35), st.integers(1, 20))
def test_solved_rows_match_the_inverse(random, rows, size):
    root, shift, diagonal = (
        normal(random, rows, size, size),
        normal(random, rows, size),
        random.random((rows, size)),
    )
    gram = root @ root.transpose(0, 2, 1)
    inverse = np.linalg.inv(0.5 * gram + np.eye(size) + diagonal[:, :, None] * np.eye(size))
    found = solve_rows(pack(gram), shift, np.eye(size), weight=0.5, diagonal=diagonal, covariance=True)
    assert found.mean == close(np.einsum("rij,rj->ri", inverse, shift), abs=1e-4)
    assert unpack(found.covariance, size) == close(inverse, abs=1e-4)


def test_draws_from_solved_rows_have_the_posterior_covariance():
    precision, rows = np.array([[2.0, 1.0], [1.0, 3.0]]), 40_000
    noise = draws.normal(draws.stream(0, "test"), 0, rows, 2)
    drawn = solve_rows(np.zeros((rows, 3)), np.zeros((rows, 2)), precision, noise=noise).mean
    assert np.cov(drawn.T) == close(np.linalg.inv(precision), abs=0.015)


def test_kernels_reach_workers_by_name_and_so_use_the_cache():
    assert len(cloudpickle.dumps(pair_dots)) < 100


def test_a_row_draws_the_same_values_in_any_range():
    key = draws.stream(3, "test")
    assert np.array_equal(draws.uniform(key, 0, 9, 4)[5:], draws.uniform(key, 5, 4, 4))
    assert not np.array_equal(draws.uniform(key, 0, 9, 4), draws.uniform(draws.stream(3, "test", 1), 0, 9, 4))


@given(randoms, st.sampled_from([0.02, 0.3, 0.9]))
def test_hits_are_the_friends_who_rated_the_item(random, density):
    rated, friends = random_matrix(random, 12, 150, density), random_matrix(random, 6, 12, 0.5)
    lengths = random.integers(0, 6, 6)
    items = random.choice([-1, 3, 3, *range(0, 150, 10)], lengths.sum()).astype(np.int32)
    pairs = sparse.Csr(sparse.offsets(lengths), items, np.empty(0, np.float32))
    has_rated = rated.to_scipy(150).toarray() > 0
    expected = [
        (pair, edge)
        for pair, (user, item) in enumerate(zip(pairs.row_of_entries(), items, strict=True))
        for edge in range(friends.indptr[user], friends.indptr[user + 1])
        if item >= 0 and has_rated[friends.indices[edge], item]
    ]
    assert sorted(zip(*find_hits(pairs, friends, rated, 150), strict=True)) == expected


@given(randoms)
def test_friend_items_are_a_masked_product(random):
    rated, friends = random_matrix(random, 12, 20, 0.3), random_matrix(random, 6, 12, 0.4)
    hidden, allowed = random_matrix(random, 6, 20, 0.3), random.random(20) < 0.7
    expected = friends.to_scipy(12).toarray() @ (rated.to_scipy(20).toarray() > 0)
    expected *= allowed & (hidden.to_scipy(20).toarray() == 0)
    found = friend_items(friends, rated, hidden, allowed)
    assert found.entries == np.count_nonzero(expected)
    assert found.to_scipy(20).toarray() == close(expected)


@given(randoms, st.integers(0, 20), st.integers(1, 300), st.integers(1, 12), st.booleans())
def test_search_finds_what_sorting_finds(random, rank, items, k, with_spread):
    sizes = random.lognormal(size=(items + 1, 1)).astype(np.float32)
    factors = Factors(normal(random, 21, rank + 1), normal(random, items + 1, rank + 1) * sizes)
    hidden, allowed = random_matrix(random, 20, items, 0.2), random.random(items) < 0.8
    user_spread, item_spread = (
        (1 + with_spread * random.random(20)).astype(np.float32),
        with_spread * random.random(items),
    )
    users = np.arange(20)
    scores = factors.rows(users) / np.sqrt(user_spread[:, None] + item_spread)
    scores[(hidden.to_scipy(items).toarray() > 0) | ~allowed] = -np.inf
    best = -np.sort(-np.pad(scores, ((0, 0), (0, k)), constant_values=-np.inf))[:, :k]
    found = factors.search(factors.catalogue(allowed, item_spread), users, k, hidden, user_spread)
    listed = np.where(found.items >= 0, np.take_along_axis(scores, found.items, axis=1), -np.inf)
    assert listed == close(best, rel=1e-3, abs=1e-3)
    assert found.scores == close(best, rel=1e-3, abs=1e-3)


def test_tied_items_go_by_number_and_not_by_the_length_of_their_vectors():
    items = np.column_stack([np.arange(501), np.zeros(501)]).astype(np.float32)
    factors = Factors(np.float32([[0, 0.3], [1, 0]]), items)
    found = factors.search(factors.catalogue(np.ones(500, bool)), np.arange(1), 3, sparse.empty(1))
    assert found.items.tolist() == [[0, 1, 2]]


@given(randoms)
def test_overlay_prefers_the_upper_entries(random):
    under, over = random_matrix(random, 7, 9, 0.4), random_matrix(random, 7, 9, 0.4)
    low, top = under.to_scipy(9).toarray(), over.to_scipy(9).toarray()
    assert np.array_equal(sparse.overlay(under, over).to_scipy(9).toarray(), np.where(top > 0, top, low))


@given(st.lists(st.integers(1, 50)), st.integers(1, 100))
def test_batches_cover_every_row_once(costs, budget):
    covered = [row for part in batches(np.array(costs), budget) for row in range(part.start, part.stop)]
    assert covered == list(range(len(costs)))
