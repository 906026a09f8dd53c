"""Samples of pairs of users. None lists all the pairs that it draws from, so hubs cost nothing extra."""

from typing import NamedTuple

import numpy as np

from socialrec_spark.core.dataset import Dataset
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr


class Sample(NamedTuple):
    """Pairs of different users who both have ratings."""

    left: Array
    right: Array
    population: int  # how many it was drawn from


def linked_pairs(data: Dataset, size: int, random: np.random.Generator) -> Sample:
    left, right, has_rated = data.graph.row_of_entries(), data.graph.indices, data.user_counts > 0
    edges = np.flatnonzero(has_rated[left] & has_rated[right] & (data.directed | (left < right)))
    drawn = edges[_draw(len(edges), size, random)]
    return Sample(left[drawn], right[drawn], len(edges))


def shuffled_pairs(linked: Sample, random: np.random.Generator) -> Sample:
    """The same users, as often, with other partners: what activity alone would give."""
    right = random.permutation(linked.right)
    differ = linked.left != right
    return Sample(linked.left[differ], right[differ], linked.population)


def random_pairs(data: Dataset, size: int, random: np.random.Generator) -> Sample:
    raters = np.flatnonzero(data.user_counts).astype(np.int32)
    return _within_rows(Csr(np.array([0, len(raters)]), raters, raters), size, random)


def pairs_through_a_friend(data: Dataset, size: int, random: np.random.Generator) -> Sample:
    """The ends of paths user - friend - user. A pair with k common friends ends k of them."""
    followers = sparse.transpose(data.graph, data.users)
    return _within_rows(sparse.keep_entries(followers, data.user_counts[followers.indices] > 0), size, random)


def _within_rows(groups: Csr, size: int, random: np.random.Generator) -> Sample:
    lengths = groups.lengths()
    firsts = sparse.offsets(lengths * (lengths - 1) // 2)
    numbers = _draw(int(firsts[-1]), size, random)
    rows = np.searchsorted(firsts, numbers, side="right") - 1
    # With a row's members in a circle, its pairs are numbered by their gap and then by their first member.
    gap, first = np.divmod(numbers - firsts[rows], lengths[rows])
    second = (first + gap + 1) % lengths[rows]
    start = groups.indptr[rows]
    return Sample(groups.indices[start + first], groups.indices[start + second], int(firsts[-1]))


def _draw(population: int, size: int, random: np.random.Generator) -> Array:
    return np.arange(population) if population <= size else random.choice(population, size, replace=False)
