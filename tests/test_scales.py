import numpy as np
import pytest

from socialrec_spark.data.scales import scale_of, spread_of
from socialrec_spark.errors import InputError

STARS = [1, 2, 3, 4, 5] * 20


def scale(values, given=None):
    halves = [spread_of(np.array(half, np.float32)) for half in (values[::2], values[1::2])]
    return scale_of(halves[0].merge(halves[1]), given, None, "file")


@pytest.mark.parametrize(
    ("values", "low", "high", "liked_above"),
    [
        (STARS, 1, 5, 3),
        ([5] * 500 + [4] * 9 + [1], 1, 5, 3),
        ([5] * 500 + [1], 1, 5, 3),
        ([1] * 99 + [0], 0, 1, 0.5),
        (list(np.arange(1, 9) / 2), 0.5, 4, 2.5),
        (list(range(1, 11)), 1, 10, 6),
        ([0.1, 0.3], 0.1, 0.3, 0.2),
        ([2, 2], 2, 2, 1),
    ],
)
def test_the_scale_is_inferred(values, low, high, liked_above):
    found = scale(values)
    assert (found.low, found.high, found.liked_above) == (low, high, liked_above)
    assert found.mean == pytest.approx(np.mean(values))


@pytest.mark.parametrize("strays", [[99], [55, 99], [-99], [10], [1e9, -1e9]])
def test_strays_are_refused(strays):
    with pytest.raises(InputError, match=rf"file: {len(strays)} rating.*from 1 to 5"):
        scale(STARS + strays)


def test_a_given_scale_admits_its_range_and_no_more():
    assert scale([*STARS, 99], (0, 100)).high == 100
    with pytest.raises(InputError, match=r"20 rating.*such as 5"):
        scale(STARS, (1, 4))


@pytest.mark.parametrize("count", [1000, 200_000])
def test_continuous_ratings_have_no_levels(count):
    assert scale(np.random.default_rng(0).normal(50, 10, count)).levels == ()


def test_the_mean_of_a_repeated_pair_is_no_level():
    assert scale([*STARS * 100, 3.5]).levels == (1, 2, 3, 4, 5)
