"""The levels that get a probability, and what follows from those probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socialrec_spark.core.scale import Scale
from socialrec_spark.kernels.jit import Array, kernel
from socialrec_spark.kernels.sparse import Csr

GRID = 13  # levels of a continuous scale: a third of a star apart


@dataclass(frozen=True)
class Levels:
    """Probabilities are (levels, pairs), which keeps sums over the few levels fast."""

    scale: Scale

    @cached_property
    def values(self) -> Array:
        """In the data's own units."""
        return np.array(self.scale.levels or np.linspace(self.scale.low, self.scale.high, GRID), np.float64)

    @cached_property
    def centred(self) -> Array:
        return self.scale.centre(self.values.astype(np.float32))

    def __len__(self) -> int:
        return len(self.values)

    def histograms(self, ratings: Csr, columns: int) -> tuple[Array, Array]:
        """(rows, levels) and (columns, levels) counts. A rating between two levels is shared by both."""
        return _histograms(ratings, columns, self.values.astype(np.float32))

    def shares(self, ratings: Array) -> Array:
        """Each rating as probabilities."""
        rows = Csr(np.arange(len(ratings) + 1), np.zeros(len(ratings), np.int32), ratings)
        return self.histograms(rows, 1)[0].T

    def mean(self, probabilities: Array) -> Array:
        return self.centred @ probabilities

    def deviation(self, probabilities: Array) -> Array:
        gaps = self.centred[:, None] - self.mean(probabilities)
        return np.sqrt((probabilities * gaps * gaps).sum(axis=0))

    def median(self, probabilities: Array) -> Array:
        """In the data's own units: a level, or on a continuous scale a point in the cell around one."""
        cumulative = np.cumsum(probabilities, axis=0)
        level = (cumulative[:-1] < 0.5).sum(axis=0)
        if self.scale.levels:
            return self.values[level].astype(np.float32)
        at = level, np.arange(len(level))
        excess = (cumulative[at] - 0.5) / probabilities[at]
        median = self.values[level] + (0.5 - excess) * (self.values[1] - self.values[0])
        return np.clip(median, self.scale.low, self.scale.high).astype(np.float32)


@kernel
def _histograms(ratings: Csr, columns: int, levels: Array) -> tuple[Array, Array]:
    by_row, by_column = np.zeros((len(ratings.indptr) - 1, len(levels))), np.zeros((columns, len(levels)))
    for row in range(len(by_row)):
        for entry in range(ratings.indptr[row], ratings.indptr[row + 1]):
            rating, column = ratings.values[entry], ratings.indices[entry]
            below = 0
            for level in range(1, len(levels)):
                below += rating >= levels[level]
            rest = 0.0
            if below + 1 < len(levels) and rating > levels[below]:
                rest = (rating - levels[below]) / (levels[below + 1] - levels[below])
                by_row[row, below + 1] += rest
                by_column[column, below + 1] += rest
            by_row[row, below] += 1 - rest
            by_column[column, below] += 1 - rest
    return by_row.astype(np.float32), by_column.astype(np.float32)
