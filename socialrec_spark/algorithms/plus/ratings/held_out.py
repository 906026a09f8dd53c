"""The ratings that the factors do not see at first, and what is learnt from them besides the layer."""

import numpy as np

from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.scorer import Factors
from socialrec_spark.kernels import draws

SHARE = 0.2
MOST = 120_000  # expected ratings: this bounds what reaches the driver
FORESEEN = 0.5  # the share of what the model cannot predict that a user knows when picking
STRONGEST_SELECTION = 0.5


def hold_out(data: Dataset, seed: int) -> tuple[Dataset, Pairs]:
    """The other ratings, and the held-out ones in a random order that does not depend on the blocks."""
    rest, held_out = data.split(min(SHARE, MOST / data.ratings), seed, "calibration")
    pieces = held_out.reduce(lambda pairs, _: [pairs], lambda left, right: left + right)
    pairs = Pairs(*map(np.concatenate, zip(*pieces, strict=True)))
    order = np.argsort(
        draws.uniform_for_pairs(draws.stream(seed, "calibration order"), pairs.users, pairs.items)
    )
    return rest, Pairs(*(column[order] for column in pairs))


def selection(liking: Factors, picked: Pairs, items: int, seed: int) -> float:
    """γ, if an item that someone would rate r stars is picked in proportion to exp(γr).

    That tilt lifts the mean of any part of r by γ times the part's variance. The lift can be seen for the
    predicted part, by comparing a user's picks with random items, which gives its γ. The rest of r is partly
    taste, which steers picks too, and partly chance, which cannot. Picked ratings do not show the shares.
    """
    if not len(picked.users):
        return 0.0
    drawn = (draws.uniform(draws.stream(seed, "random items"), 0, len(picked.users), 2) * items).astype(
        np.int32
    )
    first, second = (liking.at(picked.users, np.ascontiguousarray(column)) for column in drawn.T)
    lift = np.mean(liking.at(picked.users, picked.items) - (first + second) / 2, dtype=np.float64)
    variance = np.mean((first - second) ** 2, dtype=np.float64) / 2
    return float(np.clip(FORESEEN * lift / (variance + 1e-3), 0, STRONGEST_SELECTION))
