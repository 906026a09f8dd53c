"""The rating scale. Models see every scale as 1-5, less its mean, so that one set of defaults suits all."""

from dataclasses import dataclass

import numpy as np

from socialrec_spark.kernels.jit import Array


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    mean: float
    levels: tuple[float, ...] = ()  # the distinct ratings, if there are few
    given_threshold: float | None = None

    @property
    def step(self) -> float:
        """The size of one star in the data's own units."""
        return (self.high - self.low) / 4 or 1.0

    @property
    def mean_stars(self) -> float:
        return 1 + (self.mean - self.low) / self.step

    @property
    def liked_above(self) -> float:
        """The relevance threshold: the middle or the level just above it, so 3 on 1-5 and 2.5 on 0.5-4."""
        if self.given_threshold is not None:
            return self.given_threshold
        middle = (self.low + self.high) / 2 if self.high > self.low else self.low - 1
        return next(
            (level for level in self.levels if middle <= level < min(self.high, middle + self.step / 2)),
            middle,
        )

    def centre(self, ratings: Array) -> Array:
        return (ratings - np.float32(self.mean)) / np.float32(self.step)

    def restore(self, centred: Array) -> Array:
        return np.clip(centred * np.float32(self.step) + np.float32(self.mean), self.low, self.high)
