"""Work out the rating scale, and refuse stray values that would stretch it."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from socialrec_spark.core.dataset import MOST_LEVELS
from socialrec_spark.core.scale import Scale
from socialrec_spark.errors import InputError
from socialrec_spark.kernels.jit import Array

_MOST_VALUES = 2**16
_STRAY_SHARE = 0.05
_LEVEL_SHARE = 1e-3  # rarer values between the levels are means of repeated pairs


class Spread(NamedTuple):
    """A histogram of bounded size: exact while there are few distinct values, and rounded past that."""

    values: Array  # ascending
    counts: Array
    total: float
    low: float
    high: float

    def merge(self, other: "Spread") -> "Spread":
        histogram = _histogram(np.append(self.values, other.values), np.append(self.counts, other.counts))
        return Spread(
            *histogram, self.total + other.total, min(self.low, other.low), max(self.high, other.high)
        )


def spread_of(ratings: Array) -> Spread:
    values, counts = (np.array(part) for part in pc.value_counts(ratings).flatten())
    ends = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    return Spread(*_histogram(values, counts), float(values.astype(float) @ counts), *ends)


def _histogram(values: Array, counts: Array) -> tuple[Array, Array]:
    if len(values) > _MOST_VALUES:
        values = (values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
    distinct, position = np.unique(values, return_inverse=True)
    return distinct, np.bincount(position, counts, len(distinct)).astype(np.int64)


def scale_of(
    spread: Spread, given: tuple[float, float] | None, threshold: float | None, source: str
) -> Scale:
    if given:
        check_within(spread, *given, source)
    else:
        _refuse_strays(spread, source)
    low, high = given or (_shortest(spread.low), _shortest(spread.high))
    ratings = int(spread.counts.sum())
    is_level = spread.counts >= _LEVEL_SHARE * ratings
    is_level[[0, -1]] = True
    is_discrete = is_level.sum() <= MOST_LEVELS and spread.counts[is_level].sum() >= 0.98 * ratings
    levels = tuple(map(_shortest, spread.values[is_level])) if is_discrete else ()
    return Scale(low, high, spread.total / ratings, levels, threshold)


def scale_of_counts(spread: Spread, source: str) -> Scale:
    if spread.low < 0:
        raise InputError(
            f"{source}: counts cannot be negative, but {spread.counts[spread.values < 0].sum():,} "
            f"are, such as {spread.low:g}"
        )
    return Scale(0.0, spread.high, spread.total / int(spread.counts.sum()), given_threshold=0.0)


def check_within(spread: Spread, low: float, high: float, source: str) -> None:
    if spread.low < np.float32(low) or spread.high > np.float32(high):
        count = spread.counts[(spread.values < np.float32(low)) | (spread.values > np.float32(high))].sum()
        example = spread.low if spread.low < np.float32(low) else spread.high
        raise InputError(
            f"{source}: {max(count, 1):,} rating(s) are outside the scale of {low:g} to {high:g}, "
            f"such as {example:g}. "
            "Correct them, or train with a wider ratingScale"
        )


def _shortest(value: float) -> float:
    """0.1 and not 0.10000000149."""
    return float(str(np.float32(value)))


def _refuse_strays(spread: Spread, source: str) -> None:
    """Strays are a few values beyond a gap that is wider than the whole range of the rest."""
    values, ends = spread.values.astype(float), np.cumsum(spread.counts)
    few = max(_STRAY_SHARE * ends[-1], 1 if ends[-1] >= 5 else 0)
    first, last = np.searchsorted(ends, few, side="right"), np.searchsorted(ends, ends[-1] - few)
    while True:
        # Two or three values say little about a scale's width.
        reach = (values[last] - values[first]) * (1 if last - first >= 4 else 10) or 10 * max(
            abs(values[first]), 1
        )
        below, above = (
            np.searchsorted(values, values[first] - reach),
            np.searchsorted(values, values[last] + reach, "right") - 1,
        )
        # Grow by the nearest value first, so that the width of the true scale is known before a far one is judged.
        gaps = (
            values[first] - values[first - 1] if below < first else np.inf,
            values[last + 1] - values[last] if above > last else np.inf,
        )
        if min(gaps) == np.inf:
            break
        first, last = (first - 1, last) if gaps[0] <= gaps[1] else (first, last + 1)
    if first > 0 or last < len(values) - 1:
        count = ends[-1] - spread.counts[first : last + 1].sum()
        example = spread.high if last < len(values) - 1 else spread.low
        raise InputError(
            f"{source}: {count:,} rating(s), such as {example:g}, lie far outside the rest, which run from "
            f"{values[first]:g} to {values[last]:g}. Correct them, or set ratingScale if they are real"
        )
